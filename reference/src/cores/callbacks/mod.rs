//! Change callbacks (spec/callbacks.md).
//!
//! A [`Reporter`] decides what one group's callback is told, and when. It never runs the callback:
//! its shell does, on [`Output::Call`], and so can abandon one that takes too long.
//!
//! ```
//! use std::time::Duration;
//!
//! use lockstep_reference::callbacks::{Callbacks, Input, Mark, Output, Reporter};
//!
//! let mut callbacks = Callbacks::default();
//! callbacks.app_data = Some(|| println!("changed"));
//! let mut reporter = Reporter::new(&callbacks, Mark::Seen(None));
//!
//! let now = Duration::ZERO;
//! let read = &|| Ok(Some(b"a".to_vec()));
//! reporter.step(now, Input::BeforeMessage(&|| Ok(None)));
//! reporter.step(now, Input::AfterMessage(read));
//! reporter.step(now, Input::Committed);
//!
//! let outputs = reporter.step(now, Input::EndRound { round: 1, read });
//! assert!(matches!(outputs[..], [Output::Unlock, Output::Save(Mark::Unsure), Output::Call(..)]));
//! ```

mod reporter;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cores::intents::{Guard, Unreadable};
pub use reporter::Reporter;

/// What a host registers, once. `H` is whatever its shell can call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Callbacks<H> {
    /// Told of each change of a group's app data.
    pub app_data: Option<H>,
    /// How long one report may take (CBK-6). 10 s by default.
    pub app_data_timeout: Duration,
}

impl<H> Default for Callbacks<H> {
    fn default() -> Self {
        Self { app_data: None, app_data_timeout: Duration::from_secs(10) }
    }
}

/// What a callback is told. `None` is an absent field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The field before the message.
    pub old: Option<Vec<u8>>,
    /// The field after it. Guard any write with this.
    pub new: Option<Vec<u8>>,
    /// Changes were missed, so `new` is the present value and `old` means nothing (CBK-13).
    pub catch_up: bool,
}

impl Change {
    /// The change of one message.
    pub fn between(old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Self {
        Self { old, new, catch_up: false }
    }

    /// The guarded write with which a host answers this report, unless merging changes nothing
    /// (CBK-14). `merge` joins what the host wants with the reported value, and must be idempotent,
    /// commutative and associative.
    pub fn answer(&self, merge: impl FnOnce(Option<&[u8]>) -> Vec<u8>) -> Option<(Vec<u8>, Guard)> {
        let merged = merge(self.new.as_deref());
        let guard = match &self.new {
            Some(reported) if *reported == merged => return None,
            Some(reported) => Guard::Equals(reported.clone()),
            None => Guard::Absent,
        };
        Some((merged, guard))
    }
}

/// What the host is known to have seen last. It must outlive a crash (CBK-13).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// The last report gave this value, and returned. A new member has seen an absent field.
    Seen(Option<Vec<u8>>),
    /// The last report has not returned.
    Unsure,
}

/// Names one report, so that the late return of an abandoned one is not taken for another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId(pub u64);

/// Reads the field as it is now, and no other component (CBK-9). The reporter calls it only if it
/// needs the value.
pub type ReadField<'a> = &'a dyn Fn() -> Result<Option<Vec<u8>>, Unreadable>;

/// Something that happened to the group, or to its callback.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Input<'a> {
    /// The member has joined the group.
    Joined(ReadField<'a>),
    /// A message's transaction has begun.
    BeforeMessage(ReadField<'a>),
    /// The message has been processed, and its transaction is still open.
    AfterMessage(ReadField<'a>),
    /// The message's transaction has committed.
    Committed,
    /// Something in the round has failed. A transaction that was open has rolled back.
    Failed,
    /// A round has done its work, and still holds its locks.
    EndRound {
        /// A number of the shell's choice, for [`Output::Done`].
        round: u64,
        /// Gives the value for a catch-up.
        read: ReadField<'a>,
    },
    /// This callback has returned. The return of an abandoned one is ignored.
    Returned(CallId),
    /// Time has passed. See [`Reporter::deadline`].
    Tick,
}

/// Something that the shell must do, after the outputs before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Free the locks of the round that is ending.
    Unlock,
    /// Save this, for the next [`Reporter::new`].
    Save(Mark),
    /// Start the callback, and answer with [`Input::Returned`] when it is done.
    Call(CallId, Change),
    /// Stop waiting for that callback, and log it.
    Expired {
        /// The report that took too long.
        call: CallId,
        /// How many waiting changes were dropped with it.
        dropped: usize,
    },
    /// The round with this number may return.
    Done(u64),
}
