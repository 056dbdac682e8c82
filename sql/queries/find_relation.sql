-- A name is taken as it is spelled, and failing that as Postgres folds it.
SELECT coalesce(to_regclass($1), to_regclass($2))::text
