CREATE TABLE runs (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    kind       TEXT NOT NULL,
    state      TEXT NOT NULL,
    error      TEXT,
    simulated  INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    started_at TEXT,
    ended_at   TEXT,
    period_s   REAL,
    samples    INTEGER NOT NULL,
    attempt    INTEGER NOT NULL,
    verdict    TEXT,
    -- The rest are JSON, as in the run document.
    progress   TEXT,
    warnings   TEXT,
    harmless   TEXT,
    results    TEXT,
    checks     TEXT,
    steps_done TEXT,
    drive_fault TEXT,
    unsupported TEXT,
    log        TEXT,
    marks      TEXT,
    sources    TEXT,
    drive      TEXT,
    bench      TEXT,
    sequence   TEXT,
    software   TEXT,
    system     TEXT
);

CREATE INDEX runs_by_state ON runs (state);

CREATE TABLE segments (
    run_id   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    id       TEXT NOT NULL UNIQUE,
    name     TEXT NOT NULL,
    test_key TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (run_id, position)
);

CREATE INDEX segments_by_test ON segments (test_key);
