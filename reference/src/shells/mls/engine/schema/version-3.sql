-- What version 3 adds. migration.rs fills `mailbox`, and drops `key_packages` and `welcome_landmark`.

-- JSON: the welcome cursor, and the key packages whose private keys openmls holds.
ALTER TABLE client ADD COLUMN mailbox TEXT NOT NULL DEFAULT '';

-- The key package that is to be uploaded next. The mailbox does not know it yet.
ALTER TABLE client ADD COLUMN spare_key_package TEXT;

-- JSON: who has a leaf in the welcome's epoch.
ALTER TABLE invitations ADD COLUMN members TEXT NOT NULL DEFAULT '[]';
CREATE INDEX invitations_by_group ON invitations (group_id);

-- The digest of every own envelope that has been read, so that a copy of it is not taken for a fork.
CREATE TABLE echoes (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
