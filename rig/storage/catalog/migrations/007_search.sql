-- A narrow copy of what a search reads, as building it for each run and each search is slow.
CREATE VIEW run_texts AS SELECT
    id AS run_id,
    lower(
        name || ' ' || state || ' ' || kind || ' '
        || (SELECT ifnull(group_concat(value, ' '), '') FROM json_each(tags)) || ' '
        || (SELECT ifnull(group_concat(value, ' '), '') FROM json_each(meta)) || ' '
        || (SELECT ifnull(group_concat(DISTINCT json_extract(value, '$.drive')), '')
            FROM json_each(entered)) || ' '
        || ifnull(json_extract(drive, '$.model'), '') || ' '
        || ifnull(json_extract(drive, '$.serial'), '') || ' '
        || ifnull((SELECT json_extract(document, '$.name') || ' '
                          || (SELECT ifnull(group_concat(value, ' '), '')
                              FROM json_each(document, '$.tags'))
                   FROM drives JOIN drive_runs ON drives.id = drive_id
                   WHERE drive_runs.run_id = runs.id), '')
    ) AS text
FROM runs;

CREATE TABLE searched (
    run_number INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE,
    made_at TEXT NOT NULL,
    text TEXT NOT NULL,
    is_ascii INTEGER GENERATED ALWAYS AS (length(text) = length(CAST(text AS BLOB))) STORED
);
INSERT INTO searched SELECT number, id, created_at, text FROM runs JOIN run_texts ON run_id = id;

CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    DELETE FROM searched WHERE run_number = new.number OR run_id = new.id;
    INSERT INTO searched
    SELECT new.number, new.id, new.created_at, text FROM run_texts WHERE run_id = new.id;
END;

CREATE TRIGGER run_changed AFTER UPDATE OF name, state, tags, meta, entered, drive ON runs BEGIN
    UPDATE searched SET text = (SELECT text FROM run_texts WHERE run_id = new.id)
    WHERE run_id = new.id;
END;

-- Touching a run's name renews its text.
CREATE TRIGGER drive_changed AFTER UPDATE ON drives BEGIN
    UPDATE runs SET name = name WHERE id IN (SELECT run_id FROM drive_runs WHERE drive_id = new.id);
END;

CREATE TRIGGER drive_given AFTER INSERT ON drive_runs BEGIN
    UPDATE runs SET name = name WHERE id = new.run_id;
END;

CREATE TRIGGER drive_swapped AFTER UPDATE ON drive_runs BEGIN
    UPDATE runs SET name = name WHERE id = new.run_id;
END;

CREATE TRIGGER drive_taken AFTER DELETE ON drive_runs BEGIN
    UPDATE runs SET name = name WHERE id = old.run_id;
END;
