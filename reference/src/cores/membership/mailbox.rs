//! A member's welcome log, and how far it has been read.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key_packages::KeyPackages;
use crate::cores::intents::Landmark;

/// How long a member keeps the keys of a key package that it has replaced, and a foreign welcome.
pub const GRACE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A member's welcome cursor and key packages, for all its groups. `K` names a key package.
///
/// Save it after each step, together with the welcomes that the step was told are kept (MEM-11).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mailbox<K> {
    /// Where the next read starts.
    cursor: Landmark,
    /// Where a client that may be newer starts. It stays before a welcome that this one could not
    /// understand (MEM-12). The cursor does not, since anyone can send garbage, and that must not
    /// make every read start again.
    understood: Landmark,
    key_packages: KeyPackages<K>,
}

/// What became of one entry of the welcome log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading<K> {
    /// It is a valid welcome for this key package, and is now kept.
    Kept(K),
    /// It is invalid, or a copy of one that the member has dealt with.
    Dropped,
    /// It was made for a key package whose keys the member lacks.
    KeysMissing,
    /// It is of an unknown version, which a later client may understand.
    Unknown,
    /// It has failed for the moment, such as on busy storage.
    Failed,
}

/// Something that a mailbox must act on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MailboxInput<K> {
    /// The member has started, perhaps as a newer client.
    Started,
    /// The member has tried to open an entry of the welcome log.
    Read {
        /// The entry before it in the node's answer, or the cursor from which the member asked. It
        /// is `None` after an entry so foreign that not even its position can be read.
        previous: Option<Landmark>,
        /// Its place in the log.
        landmark: Landmark,
        /// What came of that.
        reading: Reading<K>,
    },
    /// A read has come to the end of the log. Step with the time at which that read *began*. It may
    /// give [`MailboxOutput::Erase`].
    EndOfLog {
        /// The last entry, or the cursor from which the member asked if none came.
        last: Landmark,
        /// The key packages for which the kept welcomes were made.
        needed: BTreeSet<K>,
    },
    /// The node's welcome log is not the one that the member has read.
    LogLost,
    /// A group's log has shown that the member has lost state.
    StateLost,
    /// The caller wants the node to have a key package, fresh if possible. The answer is
    /// [`MailboxOutput::Upload`] or [`MailboxOutput::MakeKeyPackage`].
    Register,
    /// A sync is ending. If an upload is due, the answer is one of those of [`Register`](Self::Register).
    Synced,
    /// The member has made and saved this key package. The answer is [`MailboxOutput::Upload`].
    Made(K),
    /// The node has said ok to the upload of this key package. Any other reply leaves it due.
    Uploaded(K),
}

/// Something that the shell must do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MailboxOutput<K> {
    /// Make a key package that any number of adders can use (MEM-21), and answer with
    /// [`MailboxInput::Made`].
    MakeKeyPackage,
    /// Once the mailbox is saved, upload this key package. Answer an ok with [`MailboxInput::Uploaded`].
    Upload(K),
    /// In the same save, erase the private keys of these key packages (INT-40).
    Erase(Vec<K>),
}

impl<K: Clone + Ord> Mailbox<K> {
    /// That of a member which has read no welcome, and has no key package.
    pub fn new() -> Self {
        Self {
            cursor: Landmark::START,
            understood: Landmark::START,
            key_packages: KeyPackages::new(),
        }
    }

    /// Handles `input`. Time is a [`Duration`] since an origin that outlasts a restart.
    pub fn step(&mut self, now: Duration, input: MailboxInput<K>) -> Option<MailboxOutput<K>> {
        let mut output = None;
        match input {
            MailboxInput::Started => self.cursor = self.understood,
            MailboxInput::Read { previous, landmark, reading } => {
                self.read(previous, landmark, reading);
            }
            // A welcome that the cursor has not passed may need any of the keys (MEM-22).
            MailboxInput::EndOfLog { last, .. } if last != self.cursor => {}
            MailboxInput::EndOfLog { needed, .. } => {
                output = self.key_packages.erase_spent(now, &needed);
            }
            // Welcomes do not depend on each other, so the new log is read from its start.
            MailboxInput::LogLost => {
                self.cursor = Landmark::START;
                self.understood = Landmark::START;
                self.key_packages.doubt_upload();
            }
            MailboxInput::StateLost => self.key_packages.require_upload(),
            MailboxInput::Register => output = Some(self.key_packages.register(now)),
            MailboxInput::Synced => output = self.key_packages.due(now),
            MailboxInput::Made(package) => output = Some(self.key_packages.add(now, package)),
            MailboxInput::Uploaded(package) => self.key_packages.uploaded(now, &package),
        }
        output
    }

    /// The welcome cursor: the entry after which the next read starts.
    pub fn cursor(&self) -> Landmark {
        self.cursor
    }

    /// A cursor moves only from one entry to the next. So once it has stopped before a welcome, no
    /// later one that succeeds can carry it past (MEM-11).
    fn read(&mut self, previous: Option<Landmark>, landmark: Landmark, reading: Reading<K>) {
        match &reading {
            Reading::Failed => return,
            Reading::Kept(package) => self.key_packages.note_use(package),
            Reading::KeysMissing => self.key_packages.require_upload(),
            Reading::Dropped | Reading::Unknown => {}
        }
        if previous == Some(self.cursor) {
            self.cursor = landmark;
        }
        if previous == Some(self.understood) && reading != Reading::Unknown {
            self.understood = landmark;
        }
    }
}

impl<K: Clone + Ord> Default for Mailbox<K> {
    fn default() -> Self {
        Self::new()
    }
}
