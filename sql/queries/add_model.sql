INSERT INTO uplift.models (campaign, business_date, fingerprint, name, n_rows, summary, validation, file)
VALUES (:campaign, :business_date, :fingerprint, :name, :n_rows, :summary, :validation, :file)
RETURNING model_id, name, n_rows
