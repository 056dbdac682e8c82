INSERT INTO uplift.models (campaign, business_date, fingerprint, name, n_rows, summary, validation, file, seen_columns, seen)
VALUES (:campaign, :business_date, :fingerprint, :name, :n_rows, :summary, :validation, :file, :seen_columns, :seen)
RETURNING model_id, name, n_rows
