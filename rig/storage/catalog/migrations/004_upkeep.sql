ALTER TABLE runs ADD COLUMN owner TEXT;
ALTER TABLE runs ADD COLUMN segment_count INTEGER;  -- so that a lost row shows

-- CRC-32 of a row's figures. SQLite itself notices only damage to its structure.
ALTER TABLE runs ADD COLUMN checksum INTEGER;
ALTER TABLE segments ADD COLUMN checksum INTEGER;

CREATE TABLE requests (
    key    TEXT PRIMARY KEY,  -- the caller's name and its Idempotency-Key
    digest TEXT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE
);
