-- The latest on the given model, or without one the campaign's latest.
SELECT promoted, reason, rival_id, figures
FROM uplift.verdicts
WHERE campaign = :campaign AND coalesce(model_id = :model_id, true)
ORDER BY verdict_id DESC
LIMIT 1
