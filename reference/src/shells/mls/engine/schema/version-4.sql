-- What version 4 adds. Every older file holds a member with a plain identity, for which the defaults
-- are right.

-- For an installation of an XMTP inbox: that inbox, and the time that its grant states. `inbox` holds
-- the signature key.
ALTER TABLE client ADD COLUMN xmtp_inbox BLOB;
ALTER TABLE client ADD COLUMN created_ns INTEGER NOT NULL DEFAULT 0;

-- JSON: each identity log as far as it has been verified.
CREATE TABLE identity_logs (inbox BLOB PRIMARY KEY, log TEXT NOT NULL) STRICT;

-- The inbox of the member that last added this one, where that is not the key in `admission`.
ALTER TABLE groups ADD COLUMN inviter BLOB;

-- The signature key of the welcome's author, where that is not `inviter`.
ALTER TABLE invitations ADD COLUMN author BLOB;
-- JSON: what the welcome says of its members, until the identity logs have confirmed it.
ALTER TABLE invitations ADD COLUMN claims TEXT;

-- Whether `body` is an EncodedContent that is not plain text.
ALTER TABLE messages ADD COLUMN is_encoded INTEGER NOT NULL DEFAULT 0;
