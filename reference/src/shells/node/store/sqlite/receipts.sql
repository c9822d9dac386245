-- Version 2. The id of each envelope of xmtp.backend.v1, which answers a repeat with the first copy's metadata.
CREATE TABLE receipts (
    repeat_key BLOB PRIMARY KEY,
    id         INTEGER NOT NULL CHECK (id > 0)
) STRICT, WITHOUT ROWID;
