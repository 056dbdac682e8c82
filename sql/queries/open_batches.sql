-- Those that keep their customers from a decision on the given day. A past day is judged at its last instant.
SELECT batch_id
FROM uplift.batches, least(
    uplift.now(), uplift.start_of(CAST(:business_date AS date) + 1, :timezone) - interval '1 microsecond'
) AS instant
WHERE campaign = :campaign AND valid_from <= instant AND instant < valid_until
