-- IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
DO $$
BEGIN
    IF to_regnamespace('uplift') IS NULL THEN
        CREATE SCHEMA uplift;
    END IF;
END $$
