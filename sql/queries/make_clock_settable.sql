-- A database that has made decisions by the real clock stays on it.
UPDATE uplift.clock SET settable = true WHERE NOT EXISTS (SELECT FROM uplift.batches)
