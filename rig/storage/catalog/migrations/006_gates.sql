ALTER TABLE runs ADD COLUMN meta TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN gate TEXT;

-- Each holds copies of its runs' figures, so it outlives them.
CREATE TABLE baselines (
    name     TEXT PRIMARY KEY,
    document TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
