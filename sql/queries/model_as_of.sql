SELECT model_id FROM uplift.models
WHERE campaign = :campaign AND business_date <= :business_date
ORDER BY business_date DESC, model_id DESC
LIMIT 1
