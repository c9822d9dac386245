//! Every branch of every step, with its requirements and its sentence.

use super::{Change, IntentId, Kind, MemberId, Position, Value};
use crate::define::Set;
use crate::events;

events! {
    Called { member: MemberId, change: Change, intent: IntentId } ["INT-2"]
        "{member} is asked for {change} ({intent})",
    Expects { value: Value } ["GRD-1"] "the caller expects {value}",
    ExpectsAbsent {} ["GRD-12"] "the caller expects the field to be absent",
    CallSuperseded { found: Value } ["GRD-2"] "the field holds {found}, so the call is refused",
    CallUnreadable {} ["GRD-13"] "the field cannot be read, so the call is refused",

    Publishes { member: MemberId } ["INT-3"] "{member} publishes",
    Resent { intent: IntentId } ["INT-21"] "{intent} is sent again, byte for byte",
    SecondPublisher { intent: IntentId } ["INT-18"] "a second publisher takes up {intent}",
    Waits { intent: IntentId } ["INT-23"] "the queue waits for the commit of {intent}",
    KeepsOrder { intent: IntentId } ["INT-33"]
        "the queue waits for {intent}, a message of an earlier epoch",
    GuardPasses { found: Value } ["GRD-3"] "the guard finds {found} and passes",
    GuardFails { found: Value } ["GRD-3"] "the guard finds {found}",
    GuardUnreadable {} ["GRD-13"] "the guard cannot read the field",
    Superseded { intent: IntentId } ["GRD-5", "GRD-6", "GRD-7", "GRD-8"] "{intent} is Superseded",
    BuildFails {} ["INT-14"] "the build fails",
    NothingToDo { intent: IntentId } ["INT-17"] "{intent} has nothing to send and is Processed",
    SentMessage { intent: IntentId, epoch: u8 } ["INT-4"]
        "{intent} leaves as a message in epoch {epoch}",
    SentCommit { intent: IntentId, epoch: u8 } ["INT-4"]
        "{intent} leaves as a commit for epoch {epoch}",
    SentProposalAndCommit { intent: IntentId, epoch: u8 } ["INT-4", "INT-20"]
        "{intent} leaves as a proposal and a commit for epoch {epoch}",

    Stored { sender: MemberId, kind: Kind, at: Position } [] "{sender}'s {kind} is stored as {at}",
    Sweeps { references: Set<Position> } ["INT-8"] "it references {references}",
    StoredBefore { sender: MemberId, kind: Kind } ["INT-10"] "the node already has {sender}'s {kind}",
    Acknowledged { member: MemberId } [] "{member}'s request is acknowledged",
    Refused { member: MemberId } ["INT-14"] "the node refuses {member}'s request",
    RequestLost { member: MemberId } ["INT-16"] "{member}'s request is lost",
    BatchSplit { member: MemberId } ["INT-11"] "the rest of {member}'s request is lost",
    ReplyLost { member: MemberId } ["INT-5"] "the reply to {member} is lost",
    AttemptKept { intent: IntentId } ["INT-21"] "{intent} keeps its attempt",
    RefusalDoubted { intent: IntentId } ["INT-22"]
        "some of {intent} may be stored all the same, so it keeps its attempt",
    AttemptErased {} ["INT-21"] "the attempt is erased",
    Failure { intent: IntentId } ["INT-14"] "{intent} counts a failure and is ToPublish",
    LastFailure { intent: IntentId } ["INT-14"] "{intent} has no attempt left and ends in Error",

    Reads { member: MemberId, at: Position } ["INT-12"] "{member} reads {at}",
    Stalls { member: MemberId, at: Position } ["INT-12"]
        "{member} cannot read {at}, and stays before it",
    Unreadable {} ["INT-12"] "it is malformed and is skipped",
    Unrecognised { kind: Kind } ["INT-12"] "this own {kind} matches no attempt and is skipped",
    ProposalHeld {} ["INT-8", "INT-20"] "the proposal is held",
    OwnProposalHeld {} ["INT-24"] "this own proposal is held",
    OwnProposalDropped {} ["INT-24"] "this own proposal is not kept",
    StaleProposal {} ["INT-8"] "the proposal is for another epoch and is skipped",
    StaleCommit {} ["INT-8"] "the commit is for another epoch and is skipped",
    InvalidCommit {} ["INT-8"] "the commit is invalid and is skipped",
    MissingProposal {} ["INT-8"] "the commit references a proposal that is not held, and is skipped",
    CommitApplied { sender: MemberId } ["INT-8"] "{sender}'s commit is applied",
    SweptWrite { intent: IntentId } ["INT-25"] "it carried {intent}, which is Committed",
    RaceLost { intent: IntentId } ["INT-7"] "this own commit lost its epoch, so {intent} is ToPublish",
    OwnCommitInvalid { intent: IntentId } ["INT-19"]
        "this own commit is invalid, so {intent} ends in Error",
    OwnCommitApplied { intent: IntentId } ["INT-6"]
        "this own commit is applied, and {intent} is Committed",
    Shown { sender: MemberId } ["INT-9"] "{sender}'s message is shown",
    ShownBefore {} ["INT-10"] "that message was shown before",
    NoKeys {} ["INT-9"] "the keys for that message are not at hand",
    MessageDelivered { intent: IntentId } ["INT-9"] "this own message makes {intent} Committed",
    MessageJustInTime { intent: IntentId } ["INT-27"]
        "this own message is just inside the window, and {intent} is Committed",
    MessageTooOld { intent: IntentId } ["INT-9"]
        "this own message counts as too old, so {intent} is ToPublish",

    Streamed { member: MemberId, kind: Kind, at: Position } ["INT-13"]
        "a stream brings {member} the {kind} {at} early, to no effect",
    StreamedMessage { member: MemberId, at: Position } ["INT-13", "INT-28"]
        "a stream brings {member} the message {at} early",
    CursorJumps { at: Position } ["INT-13"] "the cursor jumps to {at}",
    FollowedUp { member: MemberId, intent: IntentId } ["INT-15"]
        "{member} finishes {intent}, which is Processed",
    Crashed { member: MemberId } ["INT-2"] "{member} crashes and restarts",
    CrashedSending { member: MemberId } ["INT-4"] "{member} crashes during the request, and restarts",
    IntentLost { intent: IntentId } ["INT-2"] "{intent} was not saved",
    BytesLost { intent: IntentId } ["INT-21"] "the bytes of {intent} were not saved",

    ArrivesLate { member: MemberId } ["INT-21"] "an earlier request of {member} reaches the node",
    QueryFinds { member: MemberId } ["INT-22"]
        "{member}'s request ends with OUT_OF_RANGE, and a query finds the attempt",
    QueryMisses { member: MemberId } ["INT-22"]
        "{member}'s request ends with OUT_OF_RANGE, and a query does not find the attempt",
    Evicted {} ["INT-8"] "the proposals that it carried are evicted",
    AttemptSetAside {} ["INT-21"] "the attempt is remembered, and will not be sent again",
    ResendDropped { sender: MemberId, kind: Kind } ["INT-21"]
        "the node takes {sender}'s {kind} for a repeat, and drops it",
    Missed { member: MemberId, at: Position } ["INT-12"] "{member}'s read leaves out {at}",
    TornStep { member: MemberId, at: Position } ["INT-12"]
        "{member} saves the cursor at {at}, and crashes before saving its effect",
}
