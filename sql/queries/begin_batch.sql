-- $1 is the row as JSON, so that Postgres gives each value its column's type.
INSERT INTO uplift.batches (
    campaign, business_date, channel, timezone, outcome_days, model_id, control,
    arm_names, arm_percents, arm_amounts, arm_min_baskets, arm_explore_shares,
    explore_rate, budget, planned_cost, expected_cost, number_names, label_names, totals, validation, settings
)
SELECT
    campaign, business_date, channel, timezone, outcome_days, model_id, control,
    arm_names, arm_percents, arm_amounts, arm_min_baskets, arm_explore_shares,
    explore_rate, budget, planned_cost, expected_cost, number_names, label_names, totals, validation, settings
FROM jsonb_populate_record(NULL::uplift.batches, $1::text::jsonb)
RETURNING batch_id
