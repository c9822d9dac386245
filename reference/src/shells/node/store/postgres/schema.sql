CREATE TABLE lockstep.store_version (
    lockstep_version integer NOT NULL
);

-- The newest id of each sequence.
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

-- Ciphertext does not compress.
ALTER TABLE lockstep.envelopes ALTER payload SET STORAGE EXTERNAL;

CREATE INDEX envelopes_by_topic ON lockstep.envelopes (topic_key, id);

-- One row for each envelope that was appended with a digest.
CREATE TABLE lockstep.digests (
    repeat_key bytea PRIMARY KEY
);
