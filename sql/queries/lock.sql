-- Held until the transaction ends, which may idle for as long as the step computes.
SELECT
    set_config('idle_in_transaction_session_timeout', '0', true),
    pg_advisory_xact_lock(hashtextextended(:name, 0))
