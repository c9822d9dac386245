//! What a gate keeps about its member.

use std::collections::HashMap;

use bytes::Bytes;
use lockstep_reference::wire::{self, ContentType, v3};
use tokio::sync::oneshot;
use tonic::Status;

use super::gate::{Parked, lost};
use super::plan::{Fate, Plan};
use super::relay::Streams;
use super::welcomes::SentWelcome;
use crate::live::client::history::{Who, in_group};
use crate::live::client::timeline::{NODE, Timeline};

/// What the case has planned, and what the gate has seen.
#[derive(Default)]
pub(in crate::live::client) struct State {
    pub(in crate::live::client) who: Who,
    pub(in crate::live::client) timeline: Timeline,
    pub(in crate::live::client) plan: Plan,
    pub(in crate::live::client) streams: Streams,
    /// The request that [`Fate::Held`] has caught.
    pub(in crate::live::client) parked: Option<Parked>,
    /// Dropping it lets a held reply to a query go.
    pub(in crate::live::client) held_query_reply: Option<oneshot::Sender<()>>,
    /// The envelopes of each request to publish.
    pub(in crate::live::client) sent: Vec<Vec<Bytes>>,
    /// The highest position that it has been given by a query, or has asked to read on from.
    pub(in crate::live::client) read_up_to: u64,
    /// The groups that are judged, by whose logs the gate tells the time of a welcome.
    pub(in crate::live::client) groups: Vec<Bytes>,
    /// Queries see each of these groups only up to that position, even after the faults stop.
    pub(in crate::live::client) horizons: HashMap<Bytes, u64>,
    pub(in crate::live::client) welcomes: Vec<SentWelcome>,
    /// Each lets a held request to send or read welcomes go on. Dropping it gives a transport error.
    pub(in crate::live::client) parked_welcome_requests: Vec<oneshot::Sender<()>>,
    /// The key packages that the node has stored for the member.
    pub(in crate::live::client) uploads: Vec<v3::UploadKeyPackageRequest>,
    /// The member's crashes, and its requests that have failed.
    pub(in crate::live::client) faults: usize,
    /// Those of the faults that concern one group alone.
    faults_by_group: HashMap<Bytes, usize>,
    /// Those of the faults that were queries.
    pub(in crate::live::client) failed_queries: usize,
    /// Those of the faults that no case planned: the client stopped waiting for its reply.
    pub(in crate::live::client) timeouts: usize,
    pub(in crate::live::client) crashes: usize,
}

impl State {
    /// The faults that may have counted against an intent of `group`.
    pub(in crate::live::client) fn faults_for(&self, group: &Bytes) -> usize {
        let elsewhere = self.faults_by_group.iter().filter(|&(other, _)| other != group);
        self.faults - elsewhere.map(|(_, faults)| faults).sum::<usize>()
    }

    pub(super) fn count_fault_in(&mut self, group: &Bytes) {
        self.faults += 1;
        *self.faults_by_group.entry(group.clone()).or_default() += 1;
    }

    /// Records a request to publish, and says what happens to it.
    pub(super) fn fate(&mut self, envelopes: Vec<Bytes>) -> Option<Fate> {
        let group = group_of(&envelopes);
        let what = describe(&envelopes) + &self.name_of(&group);
        self.sent.push(envelopes.clone());
        let fate = self.plan.fate(&group, envelopes);
        if fate.is_some_and(|fate| fate != Fate::Held) {
            self.count_fault_in(&group);
        }
        self.draw_request(&what, fate);
        fate
    }

    /// What the reply to a query must wait for, if it is the one to hold.
    pub(super) fn hold_query_reply(&mut self) -> Option<oneshot::Receiver<()>> {
        let passing = self.plan.holds_query_reply_after?;
        self.plan.holds_query_reply_after = passing.checked_sub(1);
        if passing > 0 {
            return None;
        }
        let (release, released) = oneshot::channel();
        self.held_query_reply = Some(release);
        Some(released)
    }

    /// Fails a query while a count of the plan lasts.
    pub(super) fn spend(
        &mut self,
        what: &str,
        count: fn(&mut Plan) -> &mut usize,
    ) -> Result<(), Status> {
        let left = count(&mut self.plan);
        let Some(less) = left.checked_sub(1) else { return Ok(()) };
        *left = less;
        self.faults += 1;
        self.draw_request(what, Some(Fate::RequestLost));
        Err(lost())
    }

    pub(super) fn draw_request(&self, what: &str, fate: Option<Fate>) {
        let Self { who, timeline, .. } = self;
        match fate {
            None => timeline.arrow(who, NODE, format!("{what}: stored")),
            Some(Fate::Held) => timeline.arrow(who, NODE, format!("{what}: held")),
            Some(Fate::Refused) => timeline.arrow(who, NODE, format!("{what}: refused")),
            Some(Fate::Forgotten) => {
                timeline.arrow(who, NODE, format!("{what}: ok, but not stored"))
            }
            Some(Fate::RequestLost) => timeline.lost_arrow(who, NODE, format!("{what}: lost")),
            Some(Fate::ReplyLost) => {
                timeline.lost_arrow(NODE, who, format!("{what}: stored, and the reply is lost"));
            }
        }
    }

    pub(super) fn name_of(&self, group: &Bytes) -> String {
        match self.groups.iter().position(|known| known == group) {
            Some(index) => in_group(index),
            None => " in another group".into(),
        }
    }
}

/// The group that a request to publish is for. It is empty if no header can be read.
pub(super) fn group_of(envelopes: &[Bytes]) -> Bytes {
    let header = envelopes.first().and_then(|data| wire::mls_header(data).ok());
    header.map_or(Bytes::new(), |header| Bytes::copy_from_slice(header.group_id))
}

fn describe(envelopes: &[Bytes]) -> String {
    let mut kinds = Vec::new();
    let mut epoch = 0;
    for header in envelopes.iter().filter_map(|data| wire::mls_header(data).ok()) {
        epoch = header.epoch;
        kinds.push(match header.content_type {
            ContentType::Application => "message",
            ContentType::Proposal => "proposal",
            ContentType::Commit => "commit",
        });
    }
    kinds.dedup();
    format!("{} of epoch {epoch}", kinds.join(" and "))
}
