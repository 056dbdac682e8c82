SELECT coalesce(sum(expected_cost ORDER BY business_date), 0)
FROM uplift.batches
WHERE campaign = :campaign AND state = 'released' AND business_date < :business_date
