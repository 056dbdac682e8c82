SELECT model_id, name, n_rows FROM uplift.models WHERE campaign = :campaign AND fingerprint = :fingerprint
