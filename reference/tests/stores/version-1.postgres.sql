-- A store of schema version 1. Every release must open it, so this file never changes.

CREATE SCHEMA lockstep;

CREATE TABLE lockstep.store_version (
    lockstep_version integer NOT NULL
);

CREATE TABLE lockstep.sequences (
    binding  smallint NOT NULL,
    sequence bigint NOT NULL CHECK (sequence BETWEEN 0 AND 4294967295),
    last_id  bigint NOT NULL CHECK (last_id > 0),
    PRIMARY KEY (binding, sequence)
);

CREATE TABLE lockstep.envelopes (
    binding   smallint NOT NULL,
    sequence  bigint NOT NULL,
    id        bigint NOT NULL CHECK (id > 0),
    topic_key bytea NOT NULL,
    topic     bytea NOT NULL,
    payload   bytea NOT NULL,
    PRIMARY KEY (binding, sequence, id)
);

ALTER TABLE lockstep.envelopes ALTER payload SET STORAGE EXTERNAL;

CREATE INDEX envelopes_by_topic ON lockstep.envelopes (topic_key, id);

CREATE TABLE lockstep.digests (
    repeat_key bytea PRIMARY KEY
);

INSERT INTO lockstep.store_version VALUES (1);

INSERT INTO lockstep.sequences VALUES (3, 0, 1), (4, 100, 2);

INSERT INTO lockstep.envelopes VALUES
    (3, 0, 1, '\xd74dc6f2b4fe50144d077d8816a25b49725614604d006c672a5bdfb28a0d5eab',
        '\x000000000000000001', '\x303a31'),
    (4, 100, 1, '\x7c2f570f06e40c6cbe54096ea3891d6eca6bac590e022eea23332639a6428c08',
        '\x000000000000000001', '\x3130303a31'),
    (4, 100, 2, '\xc3395ef3ec75d9ed53919f1b95a514a624b68efc4e0d788d0d3293888213f498',
        '\x000000000000000002', '\x3130303a32');

INSERT INTO lockstep.digests VALUES
    ('\x41c0ab8ae7ab91579660b8d68991a80c57d7f4c6c400853f41a1618c9840f9ab');
