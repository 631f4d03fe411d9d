ALTER TABLE runs ADD COLUMN entered TEXT NOT NULL DEFAULT '[]';

CREATE TABLE drives (
    id       TEXT PRIMARY KEY,
    identity TEXT UNIQUE,  -- its model and serial number, if it gave them
    document TEXT NOT NULL
);

CREATE TABLE drive_runs (
    run_id   TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    drive_id TEXT NOT NULL REFERENCES drives (id)
);

CREATE INDEX runs_by_drive ON drive_runs (drive_id);
