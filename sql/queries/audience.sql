-- A template: the store fills in the source and quoted column names.
-- Postgres cannot run a full join as a nested loop, which would take hours where it underestimates the audience.
SELECT audience.id, taken.customer_id IS NULL AS due, {features}
FROM (SELECT true AS listed, {id} AS id, {columns} FROM {source}) AS audience
FULL JOIN uplift.customers_of(ARRAY[{open_batches}]::integer[]) AS taken ON taken.customer_id = audience.id COLLATE "C"
WHERE coalesce(audience.listed, false)
