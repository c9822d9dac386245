-- Version 2. The id of each envelope of xmtp.backend.v1, which answers a repeat with the first copy's metadata.
CREATE TABLE lockstep.receipts (
    repeat_key bytea PRIMARY KEY,
    id         bigint NOT NULL CHECK (id > 0)
);
