SELECT model_id FROM uplift.serving_models WHERE campaign = :campaign
