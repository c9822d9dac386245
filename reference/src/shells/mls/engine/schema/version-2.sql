-- What version 2 adds. migration.rs moves the rows, and drops `intents` and `welcome_cursor`.

-- JSON: every welcome up to this landmark has been read and understood.
ALTER TABLE client ADD COLUMN welcome_landmark TEXT NOT NULL DEFAULT '{"position":0}';

-- JSON: who added this member, at which position, and who had added them.
ALTER TABLE groups ADD COLUMN admission TEXT NOT NULL DEFAULT '{}';

-- The intents that wait to be built. A group's record holds only those under way.
CREATE TABLE backlog (
    group_id BLOB NOT NULL,
    id       INTEGER NOT NULL,
    intent   TEXT NOT NULL,
    PRIMARY KEY (group_id, id)
) STRICT;

-- All that is kept of an intent in a final state.
CREATE TABLE outcomes (
    group_id BLOB NOT NULL,
    id       INTEGER NOT NULL,
    outcome  TEXT NOT NULL,
    PRIMARY KEY (group_id, id)
) STRICT;

CREATE TABLE idempotency_keys (
    group_id BLOB NOT NULL,
    key      BLOB NOT NULL, -- a digest
    request  BLOB NOT NULL, -- a digest
    outcome  TEXT NOT NULL, -- what the first call was told when it was queued
    PRIMARY KEY (group_id, key)
) STRICT;

-- Oldest first. openmls holds the private keys. Times are seconds since 1970.
CREATE TABLE key_packages (
    serial    INTEGER PRIMARY KEY,
    reference TEXT NOT NULL,
    package   BLOB NOT NULL,
    created   INTEGER NOT NULL,
    used      INTEGER NOT NULL, -- whether a welcome has come for it
    uploaded  INTEGER NOT NULL, -- whether the node is known to have it
    replaced  INTEGER           -- when the node took a newer one
) STRICT;

-- The valid welcomes that have been neither joined nor dropped, oldest first.
CREATE TABLE invitations (
    serial      INTEGER PRIMARY KEY,
    digest      BLOB NOT NULL UNIQUE,
    group_id    BLOB NOT NULL,
    inviter     BLOB NOT NULL,
    epoch       INTEGER NOT NULL,
    received    INTEGER NOT NULL,
    key_package TEXT NOT NULL,
    provenance  TEXT NOT NULL,
    welcome     BLOB NOT NULL
) STRICT;

-- The digest of every welcome that has been an invitation, so that reading it again does nothing.
CREATE TABLE seen_welcomes (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
