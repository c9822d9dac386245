//! Every branch of every step, with its requirements and its sentence.

use super::{Entry, Id, Topic};
use crate::define::Set;
use crate::events;

events! {
    Locks { publish: u8, topic: Topic } ["BKD-34"] "publish {publish} locks {topic}",
    Draws { publish: u8, entry: Entry } ["BKD-34"] "publish {publish} draws {entry}",
    Commits { publish: u8, ids: Set<Id> } [] "publish {publish} commits {ids}",
    Aborts { publish: u8 } [] "publish {publish} aborts",
    BoundaryMoves { id: Id } ["BKD-35"] "the boundary moves to {id}",
    Replicates { server: &'static str } [] "{server} catches up",
    Lost { entry: Entry } ["BKD-41"] "a failover loses {entry}",
    Pruned { entry: Entry } ["BKD-41"] "{entry} is pruned",

    Polls {} ["BKD-36"] "the tailer polls",
    HoleFilled { entry: Entry } ["BKD-36"] "a hole now has {entry}",
    ProbeCut { id: Id } ["BKD-36"] "the page is full before the hole {id}",
    HoleClosed { id: Id } ["BKD-37"] "the hole {id} is empty for good",
    HoleKept { id: Id } ["BKD-37"] "the hole {id} is still empty",
    Found { entry: Entry } ["BKD-36"] "it reads on to {entry}",
    HoleNoted { id: Id } ["BKD-37"] "{id} is a hole",
    Dispatches { ids: Set<Id> } ["BKD-24"] "the tailer dispatches {ids}",
    TailerFails {} ["BKD-32", "BKD-38"] "the tailer fails, and the stream ends",
    Resumes { mark: Id } ["BKD-38"] "the tailer starts again at {mark}",

    Reopens {} ["BKD-20"] "the client opens a new stream",
    Adds { topic: Topic, cursor: Id } ["BKD-22"] "the client adds {topic} above {cursor}",
    Removes { topic: Topic } ["BKD-23"] "the client removes {topic}",
    Registered { topic: Topic } ["BKD-22"] "{topic} is registered",
    AlreadyRegistered { topic: Topic } ["BKD-23"] "{topic} is registered already",
    Removed { topic: Topic } ["BKD-23"] "{topic} is no longer registered",
    NotRegistered { topic: Topic } ["BKD-23"] "{topic} was not registered",
    AppliedAtOnce {} ["BKD-22"] "Applied has no target",
    HeadsRead { server: &'static str } ["BKD-22"] "{server} gives the heads",
    Applied { topic: Topic, target: Id } ["BKD-22"] "Applied gives {topic} the target {target}",
    NeedsDispatched { id: Id } ["BKD-40"] "but {id} has been dispatched",
    Queued { topic: Topic, needed: Id } ["BKD-31"] "{topic} must fetch up to {needed}",
    Checked { topic: Topic } ["BKD-39"] "{topic} is found to need nothing",
    TurnsCurrent { topic: Topic } ["BKD-39"] "{topic} turns current",

    PageRead { server: &'static str, topic: Topic } ["BKD-24"] "{server} gives a page of {topic}",
    PageDropped {} ["BKD-23"] "its registration is gone, so it is dropped",
    PageEmpty {} ["BKD-40"] "it is empty",
    ToldOfPruning { topic: Topic, id: Id } ["BKD-41"] "the client is told that {topic} is pruned up to {id}",
    SentPage { ids: Set<Id> } ["BKD-24"] "the client is sent {ids}",
    SentLive { entry: Entry } ["BKD-24"] "the client is sent {entry}",
    BelowFloor { entry: Entry } ["BKD-24"] "{entry} is not above the floor, and is dropped",
    NeededRaised { entry: Entry } ["BKD-39"] "the stream now needs {entry}",
}
