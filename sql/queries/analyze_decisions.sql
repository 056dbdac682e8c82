-- Readers of the views should not wait for autovacuum to get index look-ups.
ANALYZE (SKIP_LOCKED) uplift.batches (batch_id, campaign, channel, valid_from, valid_until), uplift.decisions (batch_id, customer_id)
