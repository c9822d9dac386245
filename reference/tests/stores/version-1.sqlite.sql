-- A store of schema version 1. Every release must open it, so this file never changes.

PRAGMA application_id = 1282102132;
PRAGMA user_version = 1;

CREATE TABLE sequences (
    binding  INTEGER NOT NULL,
    sequence INTEGER NOT NULL CHECK (sequence BETWEEN 0 AND 4294967295),
    last_id  INTEGER NOT NULL CHECK (last_id > 0),
    PRIMARY KEY (binding, sequence)
) STRICT, WITHOUT ROWID;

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

CREATE TABLE digests (
    repeat_key BLOB PRIMARY KEY
) STRICT, WITHOUT ROWID;

INSERT INTO sequences VALUES (3, 0, 1), (4, 100, 2);

INSERT INTO envelopes VALUES
    (3, 0, 1, x'd74dc6f2b4fe50144d077d8816a25b49725614604d006c672a5bdfb28a0d5eab',
        x'000000000000000001', x'303a31'),
    (4, 100, 1, x'7c2f570f06e40c6cbe54096ea3891d6eca6bac590e022eea23332639a6428c08',
        x'000000000000000001', x'3130303a31'),
    (4, 100, 2, x'c3395ef3ec75d9ed53919f1b95a514a624b68efc4e0d788d0d3293888213f498',
        x'000000000000000002', x'3130303a32');

INSERT INTO digests VALUES
    (x'41c0ab8ae7ab91579660b8d68991a80c57d7f4c6c400853f41a1618c9840f9ab');
