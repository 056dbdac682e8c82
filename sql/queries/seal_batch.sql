-- A run that midnight has overtaken becomes a shadow, like any other for a past day.
UPDATE uplift.batches
SET state = CASE WHEN $2 AND business_date = uplift.today(timezone) THEN 'released' ELSE 'shadow' END
WHERE batch_id = $1
