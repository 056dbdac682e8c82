INSERT INTO uplift.promotions (campaign, model_id)
SELECT :campaign, :model_id
WHERE NOT EXISTS (SELECT FROM uplift.serving_models WHERE campaign = :campaign AND model_id = :model_id)
