-- Time ---------------------------------------------------------------------------------------------------------------

CREATE TABLE uplift.clock (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    settable boolean NOT NULL DEFAULT false,
    set_to timestamptz,
    CONSTRAINT only_a_test_clock_is_set CHECK (settable OR set_to IS NULL)
);
INSERT INTO uplift.clock DEFAULT VALUES;

-- Runs as its owner, so that a reader of the offer views needs no right to the table.
CREATE FUNCTION uplift.now() RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce((SELECT set_to FROM uplift.clock), statement_timestamp())
$$;

-- These two set the zone for the call, because AT TIME ZONE reads names such as CET as an offset without summer time.
CREATE FUNCTION uplift.today(zone text) RETURNS date LANGUAGE plpgsql STABLE SET timezone = 'UTC' AS $$
BEGIN
    PERFORM set_config('timezone', zone, true);
    RETURN uplift.now()::date;
END $$;

CREATE FUNCTION uplift.start_of(day date, zone text) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET timezone = 'UTC' AS $$
BEGIN
    PERFORM set_config('timezone', zone, true);
    RETURN day::timestamptz;
END $$;

-- The key behind every draw and code ---------------------------------------------------------------------------------

CREATE TABLE uplift.draw_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key bytea NOT NULL CHECK (length(key) = 32)
);
-- gen_random_uuid is the one strong source of randomness that needs no extension.
INSERT INTO uplift.draw_key (key)
VALUES (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

-- Models -------------------------------------------------------------------------------------------------------------

CREATE TABLE uplift.models (
    model_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign text NOT NULL,
    business_date date NOT NULL,
    trained_at timestamptz NOT NULL DEFAULT uplift.now(),
    fingerprint text NOT NULL,  -- of the history, the settings that shape a fit, and the package's version
    name text NOT NULL,
    n_rows bigint NOT NULL,
    summary jsonb NOT NULL,
    validation jsonb NOT NULL,
    file bytea NOT NULL,
    seen_columns text[] NOT NULL DEFAULT '{}',  -- the history's id and cluster columns
    seen bytea NOT NULL DEFAULT '',  -- four bytes of a keyed hash for each value in them
    UNIQUE (campaign, fingerprint)
);
ALTER TABLE uplift.models ALTER file SET STORAGE EXTERNAL, ALTER seen SET STORAGE EXTERNAL;  -- neither compresses

-- Whether a model was let serve, and why.
CREATE TABLE uplift.verdicts (
    verdict_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign text NOT NULL,
    model_id integer NOT NULL REFERENCES uplift.models,
    rival_id integer REFERENCES uplift.models,  -- the serving model, if the two were compared
    judged_at timestamptz NOT NULL DEFAULT uplift.now(),
    promoted boolean NOT NULL,
    reason text NOT NULL,
    figures jsonb NOT NULL
);

-- A campaign's latest promotion names the model that serves it.
CREATE TABLE uplift.promotions (
    promotion_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign text NOT NULL,
    model_id integer NOT NULL REFERENCES uplift.models,
    promoted_at timestamptz NOT NULL DEFAULT uplift.now()
);

CREATE VIEW uplift.serving_models AS
SELECT DISTINCT ON (campaign) campaign, model_id, promoted_at
FROM uplift.promotions
ORDER BY campaign, promotion_id DESC;

-- Batches and their decisions ----------------------------------------------------------------------------------------

-- What a day's decisions share is held here once. Arrays named for arms run in the order of `arm_names`.
CREATE TABLE uplift.batches (
    batch_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign text NOT NULL,
    business_date date NOT NULL,
    state text NOT NULL DEFAULT 'building' CHECK (state IN ('building', 'released', 'shadow')),
    created_at timestamptz NOT NULL DEFAULT uplift.now(),
    valid_from timestamptz,
    valid_until timestamptz,
    channel text NOT NULL CHECK (channel IN ('newsletter', 'ecoupon')),
    timezone text NOT NULL,
    outcome_days integer NOT NULL CHECK (outcome_days > 0),
    model_id integer NOT NULL REFERENCES uplift.models,
    control smallint NOT NULL,
    arm_names text[] NOT NULL,
    arm_percents numeric[] NOT NULL,
    arm_amounts numeric[] NOT NULL,
    arm_min_baskets numeric[] NOT NULL,
    arm_explore_shares float8[] NOT NULL,
    explore_rate float8 NOT NULL CHECK (explore_rate BETWEEN 0 AND 1),
    budget float8,
    planned_cost float8 NOT NULL,  -- expected before the draw, which is what the budget limits
    expected_cost float8 NOT NULL,  -- of the arms that were drawn
    number_names text[] NOT NULL,
    label_names text[] NOT NULL,
    totals jsonb NOT NULL,
    validation jsonb NOT NULL,
    settings jsonb NOT NULL,
    CONSTRAINT only_released_batches_are_valid
        CHECK (num_nonnulls(valid_from, valid_until) = CASE state WHEN 'released' THEN 2 ELSE 0 END),
    CONSTRAINT one_batch_per_campaign_and_day UNIQUE (campaign, business_date)
);
CREATE INDEX batches_by_end ON uplift.batches (valid_until);

CREATE TYPE uplift.cohort AS ENUM ('model', 'explore', 'holdout');

-- No foreign key, which would cost a look-up per row: `fill_only_the_open_batch` does its work.
CREATE TABLE uplift.decisions (
    batch_id integer NOT NULL,
    cohort uplift.cohort NOT NULL,
    arm smallint NOT NULL,  -- a position in the batch's `arm_names`
    model_arm smallint,  -- the model's choice, from which every arm's probability follows; null in the holdout
    expected_gain real NOT NULL,
    expected_cost real NOT NULL,
    customer_id text COLLATE "C" NOT NULL,
    code text COLLATE "C",
    numbers float8[] NOT NULL,  -- the features, named by the batch's `number_names` and `label_names`
    labels text[] NOT NULL,
    -- The batch comes first so that a day's inserts touch only that day's pages of the index.
    CONSTRAINT one_decision_per_batch_and_customer PRIMARY KEY (batch_id, customer_id)
);
-- Codes begin with their day, to the same effect.
CREATE UNIQUE INDEX decisions_by_code ON uplift.decisions (code) WHERE code IS NOT NULL;

-- Reads by index whatever the statistics say, so that its time depends on these batches and not on the table's age.
CREATE FUNCTION uplift.customers_of(batch_ids integer[]) RETURNS TABLE (customer_id text)
LANGUAGE sql STABLE ROWS 100000 SET enable_seqscan = off SET jit = off AS $$
    SELECT d.customer_id FROM uplift.decisions d WHERE d.batch_id = ANY (batch_ids)
$$;

-- Guards -------------------------------------------------------------------------------------------------------------
-- A batch is begun, filled and sealed in one transaction. After that neither it nor its rows can change.

CREATE FUNCTION uplift.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = format('%s on uplift.%s: %s', TG_OP, TG_TABLE_NAME, TG_ARGV[0]);
END $$;

CREATE TRIGGER keep_the_key BEFORE UPDATE OR DELETE OR TRUNCATE ON uplift.draw_key
EXECUTE FUNCTION uplift.refuse('another key would redraw the holdout');

CREATE TRIGGER keep_batches BEFORE DELETE OR TRUNCATE ON uplift.batches
EXECUTE FUNCTION uplift.refuse('a sealed batch never changes');

CREATE TRIGGER keep_sealed_batches BEFORE UPDATE ON uplift.batches FOR EACH ROW WHEN (OLD.state <> 'building')
EXECUTE FUNCTION uplift.refuse('a sealed batch never changes');

CREATE TRIGGER begin_by_building BEFORE INSERT ON uplift.batches FOR EACH ROW WHEN (NEW.state <> 'building')
EXECUTE FUNCTION uplift.refuse('a batch begins in the state building');

CREATE TRIGGER keep_decisions BEFORE UPDATE OR DELETE OR TRUNCATE ON uplift.decisions
EXECUTE FUNCTION uplift.refuse('a sealed batch never changes');

CREATE FUNCTION uplift.require_sealed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM uplift.batches WHERE batch_id = NEW.batch_id AND state <> 'building') THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'a batch must be sealed by the transaction that began it';
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER seal_before_commit AFTER INSERT ON uplift.batches DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION uplift.require_sealed();

-- No transaction can see another's building batch, so the one that is visible is its own.
CREATE FUNCTION uplift.note_open_batch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('uplift.open_batch', coalesce(max(batch_id)::text, ''), true)
    FROM uplift.batches WHERE state = 'building';
    RETURN NULL;
END $$;

CREATE TRIGGER note_open_batch BEFORE INSERT ON uplift.decisions EXECUTE FUNCTION uplift.note_open_batch();

-- A good row costs one comparison: the trigger is not called for it, and COPY keeps inserting in bulk.
CREATE TRIGGER fill_only_the_open_batch AFTER INSERT ON uplift.decisions
FOR EACH ROW WHEN (NEW.batch_id::text IS DISTINCT FROM current_setting('uplift.open_batch', true))
EXECUTE FUNCTION uplift.refuse('a sealed batch never changes');

-- A batch's episodes share their window, so one grouping per release finds every overlap.
CREATE FUNCTION uplift.open_episodes() RETURNS trigger LANGUAGE plpgsql SET work_mem = '128MB' AS $$
DECLARE
    overlapping integer[];
BEGIN
    -- An older snapshot would miss a release that committed while this one waited for the lock.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE invalid_transaction_state USING MESSAGE = 'a batch is released at the isolation level READ COMMITTED';
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('uplift release', 0));

    IF NEW.business_date <> uplift.today(NEW.timezone) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'only today''s batch can be released';
    END IF;
    NEW.valid_from := uplift.now();
    NEW.valid_until := uplift.start_of(NEW.business_date + NEW.outcome_days, NEW.timezone);

    overlapping := ARRAY(
        SELECT batch_id FROM uplift.batches
        WHERE campaign = NEW.campaign AND valid_until > NEW.valid_from AND valid_from < NEW.valid_until
    );
    IF overlapping <> '{}' AND EXISTS (SELECT FROM uplift.customers_of(ARRAY[NEW.batch_id])) THEN
        PERFORM FROM uplift.customers_of(overlapping || NEW.batch_id)
        GROUP BY customer_id COLLATE "C" HAVING count(*) > 1;
        IF FOUND THEN
            RAISE exclusion_violation USING MESSAGE = 'a customer of this batch would have two overlapping episodes';
        END IF;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER open_episodes BEFORE UPDATE ON uplift.batches
FOR EACH ROW WHEN (OLD.state = 'building' AND NEW.state = 'released') EXECUTE FUNCTION uplift.open_episodes();

-- What others read ---------------------------------------------------------------------------------------------------

CREATE FUNCTION uplift.arm_probability(arm integer, model_arm integer, explore_rate float8, explore_shares float8[])
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (1 - explore_rate) * (arm = model_arm)::integer + explore_rate * explore_shares[arm]
$$;

CREATE VIEW uplift.assignments AS
SELECT
    b.campaign,
    b.business_date,
    d.customer_id,
    b.arm_names[d.arm] AS arm,
    uplift.arm_probability(d.arm, d.model_arm, b.explore_rate, b.arm_explore_shares) AS probability,
    d.cohort::text AS cohort,
    b.state = 'released' AS released,
    (
        SELECT jsonb_object_agg(name, uplift.arm_probability(place::integer, d.model_arm, b.explore_rate, b.arm_explore_shares))
        FROM unnest(b.arm_names) WITH ORDINALITY AS arms (name, place)
        WHERE d.model_arm IS NOT NULL
    ) AS probabilities,
    (SELECT coalesce(jsonb_object_agg(name, value), '{}') FROM unnest(b.number_names, d.numbers) AS f (name, value))
        || jsonb_object(b.label_names, d.labels) AS features,
    b.arm_names[d.model_arm] AS model_arm,
    d.expected_gain,
    d.expected_cost,
    d.code,
    b.valid_from,
    b.valid_until,
    b.batch_id,
    b.model_id
FROM uplift.batches b
JOIN uplift.decisions d USING (batch_id);

CREATE VIEW uplift.current_offers AS
SELECT
    b.campaign,
    d.customer_id,
    CASE WHEN d.arm = b.control THEN 'none' ELSE b.arm_names[d.arm] END AS offer,
    b.arm_percents[d.arm] AS percent,
    b.arm_amounts[d.arm] AS amount,
    b.arm_min_baskets[d.arm] AS min_basket,
    d.code,
    b.valid_from,
    b.valid_until,
    b.channel
FROM uplift.batches b
JOIN uplift.decisions d USING (batch_id)
WHERE b.valid_from <= (SELECT uplift.now()) AND b.valid_until > (SELECT uplift.now());

CREATE VIEW uplift.newsletter_offers AS
SELECT campaign, customer_id, offer, percent, amount, min_basket, code, valid_from, valid_until
FROM uplift.current_offers
WHERE channel = 'newsletter';

CREATE VIEW uplift.ecoupon_offers AS
SELECT campaign, customer_id, offer, percent, amount, min_basket, code, valid_from, valid_until
FROM uplift.current_offers
WHERE channel = 'ecoupon' AND offer <> 'none';
