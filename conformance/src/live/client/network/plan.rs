//! What a case has in store for one member's requests.

use bytes::Bytes;
use lockstep_reference::wire::v3::{self, group_message};

/// The default is a healthy node.
#[derive(Default)]
pub(in crate::live::client) struct Plan {
    pub(in crate::live::client) sends: Option<(Fate, Scope)>,
    /// So many queries of the log fail.
    pub(in crate::live::client) failing_queries: usize,
    /// The next query gets the log from its start.
    pub(in crate::live::client) rewind: bool,
    /// So many queries of the log are answered, and the reply to the next waits for the case.
    pub(in crate::live::client) holds_query_reply_after: Option<usize>,
    /// Queries see the log only up to this position.
    pub(in crate::live::client) horizon: Option<u64>,
    pub(in crate::live::client) lag: Option<Lag>,
    pub(in crate::live::client) welcomes: Option<WelcomeFault>,
    /// So many queries for welcomes fail.
    pub(in crate::live::client) failing_welcome_queries: usize,
    /// The next query for welcomes waits for the case.
    pub(in crate::live::client) holds_welcome_query: bool,
    /// The next query for welcomes gets their log from its start.
    pub(in crate::live::client) rewind_welcomes: bool,
    pub(in crate::live::client) welcome_lag: Option<Lag>,
    /// Every welcome appears to be of an unknown version.
    pub(in crate::live::client) unknown_welcomes: bool,
    /// Every query for this group fails with INTERNAL.
    pub(in crate::live::client) broken_group: Option<Bytes>,
    /// Every query for the identity of this inbox fails with UNAVAILABLE.
    pub(in crate::live::client) broken_inbox: Option<String>,
    /// Queries do not see this part of the log.
    pub(in crate::live::client) loss: Option<Loss>,
    /// Whether queries fail until the schedule says otherwise, so that no call owes a result.
    pub(in crate::live::client) has_query_outage: bool,
}

/// A replica that is behind answers so many queries, which see the log only up to `horizon`.
pub(in crate::live::client) struct Lag {
    pub(in crate::live::client) horizon: u64,
    pub(in crate::live::client) queries: usize,
}

/// Envelopes that the node has lost, as when it is restored from a backup.
#[derive(Clone, Copy, Debug)]
pub(in crate::live::client) struct Loss {
    /// The last position that it has kept.
    pub(in crate::live::client) kept: u64,
    /// The last position that it had.
    pub(in crate::live::client) had: u64,
    /// Whether it hands out the lost positions again.
    pub(in crate::live::client) reuses_positions: bool,
}

/// What happens to a request to publish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::live::client) enum Fate {
    /// It waits for the case.
    Held,
    /// Nothing is stored, and the client sees a transport error.
    RequestLost,
    /// Everything is stored, and the client sees a transport error.
    ReplyLost,
    /// Nothing is stored, and the node says so.
    Refused,
    /// The node says that all is stored, and then has lost it.
    Forgotten,
}

/// What happens to the next so many requests to send welcomes.
pub(in crate::live::client) struct WelcomeFault {
    pub(in crate::live::client) fate: WelcomeFate,
    /// At least one.
    pub(in crate::live::client) times: usize,
    /// If given, only a request with a welcome for this installation key counts.
    pub(in crate::live::client) to: Option<Bytes>,
    /// If given, only a request with one of the member's first so many welcomes counts.
    pub(in crate::live::client) among: Option<usize>,
}

/// Like [`Fate`], for a request to send welcomes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::live::client) enum WelcomeFate {
    Held,
    RequestLost,
    ReplyLost,
    Refused,
    /// The node says ok, and stores the welcomes when the case says so.
    Delayed,
}

/// The requests that meet a fate.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::live::client) enum Scope {
    Next,
    /// The next so many.
    Times(usize),
    /// The next, and every resend of it.
    NextAttempt,
    /// Those with these envelopes.
    Attempt(Vec<Bytes>),
    All,
    /// The next for this group.
    NextIn(Bytes),
    /// All for this group.
    AllIn(Bytes),
}

impl Plan {
    /// What happens to a request with these envelopes for `group`.
    pub(super) fn fate(&mut self, group: &Bytes, envelopes: Vec<Bytes>) -> Option<Fate> {
        let (fate, scope) = self.sends.clone()?;
        let scope = match scope {
            Scope::NextIn(meant) | Scope::AllIn(meant) if meant != group => return None,
            Scope::Next | Scope::NextIn(_) | Scope::Times(..=1) => None,
            Scope::Times(times) => Some(Scope::Times(times - 1)),
            Scope::NextAttempt => Some(Scope::Attempt(envelopes)),
            Scope::Attempt(doomed) if doomed != envelopes => {
                self.sends = None;
                return None;
            }
            lasting => Some(lasting),
        };
        self.sends = scope.map(|scope| (fate, scope));
        Some(fate)
    }

    /// The last position that the next query sees.
    pub(super) fn next_horizon(&mut self) -> u64 {
        let lagging = self.lag.as_mut().and_then(Lag::next_horizon);
        self.horizon.unwrap_or(u64::MAX).min(lagging.unwrap_or(u64::MAX))
    }
}

impl Lag {
    /// Counts a query, and gives its horizon if the replica answers it.
    pub(super) fn next_horizon(&mut self) -> Option<u64> {
        self.queries = self.queries.checked_sub(1)?;
        Some(self.horizon)
    }
}

impl Loss {
    /// How far the envelopes that came after the loss have moved down.
    fn shift(&self) -> u64 {
        if self.reuses_positions { self.had - self.kept } else { 0 }
    }

    pub(super) fn real_cursor(&self, cursor: u64) -> u64 {
        if cursor > self.kept { cursor.saturating_add(self.shift()) } else { cursor }
    }

    /// The logs of these cases fit in one page.
    pub(super) fn hide_in(&self, page: &mut v3::QueryGroupMessagesResponse) {
        page.messages.retain_mut(|message| {
            let Some(group_message::Version::V1(v1)) = &mut message.version else { return true };
            if v1.id <= self.had {
                return v1.id <= self.kept;
            }
            v1.id -= self.shift();
            true
        });
    }
}
