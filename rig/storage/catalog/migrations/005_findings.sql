-- Null in older rows, whose findings come from their warnings whenever they are read.
ALTER TABLE runs ADD COLUMN findings TEXT;
