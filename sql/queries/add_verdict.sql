-- One statement, so that a verdict and its promotion are never parted.
WITH verdict AS (
    INSERT INTO uplift.verdicts (campaign, model_id, rival_id, promoted, reason, figures)
    VALUES (:campaign, :model_id, :rival_id, :promoted, :reason, :figures)
    RETURNING campaign, model_id, promoted
)
INSERT INTO uplift.promotions (campaign, model_id)
SELECT campaign, model_id FROM verdict WHERE promoted
