-- Version 1. A new file starts here, and takes the same migrations as an old one.
-- openmls keeps its own tables beside these.
CREATE TABLE client (
    inbox          BLOB NOT NULL,
    welcome_cursor INTEGER NOT NULL
) STRICT;

CREATE TABLE groups (
    id     BLOB PRIMARY KEY,
    record TEXT NOT NULL, -- JSON: the intent queue with its cursor, held proposals, welcomes to send
    mark   TEXT NOT NULL  -- JSON: what the change callback saw last
) STRICT;

-- Intents in a final state.
CREATE TABLE intents (
    group_id BLOB NOT NULL,
    id       INTEGER NOT NULL,
    intent   TEXT NOT NULL,
    PRIMARY KEY (group_id, id)
) STRICT;

CREATE TABLE messages (
    serial   INTEGER PRIMARY KEY,
    group_id BLOB NOT NULL,
    sender   BLOB NOT NULL,
    key      BLOB NOT NULL,
    body     BLOB NOT NULL,
    UNIQUE (group_id, sender, key)
) STRICT;
