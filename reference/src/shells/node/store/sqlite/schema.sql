-- The newest id of each sequence.
CREATE TABLE sequences (
    binding  INTEGER NOT NULL,
    sequence INTEGER NOT NULL CHECK (sequence BETWEEN 0 AND 4294967295),
    last_id  INTEGER NOT NULL CHECK (last_id > 0),
    PRIMARY KEY (binding, sequence)
) STRICT, WITHOUT ROWID;

-- The payload comes last, so that a walk need not read it.
CREATE TABLE envelopes (
    binding   INTEGER NOT NULL,
    sequence  INTEGER NOT NULL,
    id        INTEGER NOT NULL CHECK (id > 0),
    topic_key BLOB NOT NULL,
    topic     BLOB NOT NULL,
    payload   BLOB NOT NULL,
    PRIMARY KEY (binding, sequence, id)
) STRICT;

CREATE INDEX envelopes_by_topic ON envelopes (topic_key, id);

-- One row for each envelope that was appended with a digest.
CREATE TABLE digests (
    repeat_key BLOB PRIMARY KEY
) STRICT, WITHOUT ROWID;
