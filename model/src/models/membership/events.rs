//! Every branch of every step, with its requirements and its sentence.

use super::{IntentId, MemberId, Package, Position, Request, Standing, WelcomeId};
use crate::events;
use crate::models::intents::{self, Kind};

events! {
    Queue { event: intents::Event } [] "{event}",
    Called { member: MemberId, request: Request, intent: IntentId } ["INT-2"]
        "{member} is asked to {request} ({intent})",
    CallRefused { standing: Standing } ["MEM-18", "MEM-19"]
        "the member is {standing}, so the call is refused",
    Applied { intent: IntentId } ["MEM-7", "MEM-9"] "{intent} is reported as applied",
    Failed { intent: IntentId } ["MEM-19"] "{intent} is reported as failed",
    Abandoned { intent: IntentId } ["MEM-24", "MEM-26"] "{intent} is abandoned",
    RequestLost { member: MemberId } [] "{member}'s request is lost",
    ReplyLost { member: MemberId } [] "the reply to {member} is lost",

    WelcomePrepared { newcomer: MemberId, package: Package } ["MEM-5"]
        "its welcome is made for {newcomer}'s {package}",
    WelcomeOwed { newcomer: MemberId } ["MEM-5", "MEM-10"] "{newcomer} is owed a welcome",
    SendsWelcome { member: MemberId, newcomer: MemberId } ["MEM-2", "MEM-6"]
        "{member} sends {newcomer}'s welcome",
    WelcomeStored { welcome: WelcomeId } [] "it is stored as {welcome}",
    StillOwed {} ["MEM-6"] "the welcome is still owed",
    WelcomeWithheld { member: MemberId, newcomer: MemberId } ["MEM-8"]
        "{member} is not active, and does not send {newcomer}'s welcome",

    Reads { member: MemberId, at: Position } ["INT-12"] "{member} reads {at}",
    NoKeys {} ["MEM-3"] "it is of no epoch of this stay, and is skipped",
    SenderHasGone { sender: MemberId } ["MEM-20"]
        "{sender} was removed after building this message, so it is skipped",
    Removed { member: MemberId } ["MEM-18"] "{member} is removed, and stops",
    RemovalOverlooked {} ["MEM-18"] "this removal is skipped",
    NoRecord { kind: Kind } ["MEM-23", "MEM-26"] "this own {kind} matches no attempt",
    KeyWasSpent { intent: IntentId } ["MEM-27"]
        "this own message may have the key of a lost one, so {intent} is ToPublish",
    Renews { member: MemberId, intent: IntentId } ["MEM-27"]
        "{member} has lost keys of this epoch, and puts a key update first ({intent})",
    Suspects {} ["MEM-23"] "it claims a later epoch",
    Forked { member: MemberId } ["MEM-23", "MEM-24"] "{member} reports a fork, and stops",

    ReadsWelcomes { member: MemberId } ["MEM-11"] "{member} reads the welcome log",
    WelcomeFails { welcome: WelcomeId } ["MEM-11"] "{welcome} fails for the moment",
    WelcomeInvalid { welcome: WelcomeId } ["MEM-11"] "{welcome} is invalid",
    WelcomeLocked { welcome: WelcomeId, package: Package } ["MEM-25"]
        "{welcome} is for {package}, whose keys are gone",
    WelcomeKept { welcome: WelcomeId } ["MEM-11", "MEM-21"] "{welcome} is kept",

    Decides { member: MemberId } [] "{member} looks at the kept welcomes",
    WelcomeOld { welcome: WelcomeId } ["MEM-13"] "{welcome} counts as old, and is dropped",
    WelcomeUnproven { welcome: WelcomeId } ["MEM-17"]
        "nothing shows that {welcome} continues this group",
    WelcomeEarly { welcome: WelcomeId } ["MEM-15"] "{welcome} waits for a removal",
    AnchorMissing { welcome: WelcomeId } ["MEM-17"]
        "a replica that lags does not show the anchor of {welcome}",
    WelcomeDropped { welcome: WelcomeId } ["MEM-15"] "{welcome} is dropped",
    Joins { welcome: WelcomeId, epoch: u8, cursor: Position } ["MEM-1", "MEM-4", "MEM-10"]
        "{welcome} begins a first stay in epoch {epoch}, with the cursor at {cursor}",
    Rejoins { welcome: WelcomeId, epoch: u8, cursor: Position } ["MEM-1", "MEM-10", "MEM-14"]
        "{welcome} replaces the state by that of epoch {epoch}, with the cursor at {cursor}",
    MessagesErased {} ["MEM-14"] "the earlier messages are erased",

    NewPackage { member: MemberId, package: Package } [] "{member} makes {package}",
    Uploads { member: MemberId, package: Package } [] "{member} uploads {package}",
    UploadDue {} ["MEM-25"] "the key package must be uploaded again",
    GracePasses { member: MemberId } ["MEM-22"] "{member}'s time for late welcomes passes",
    PackageSpent { package: Package } ["MEM-22"] "no further welcome is expected for {package}",
    KeysNeeded { package: Package } ["MEM-22"] "a kept welcome needs {package}",
    KeysErased { package: Package } ["MEM-22", "INT-40"] "the keys of {package} are erased",

    Crashed { member: MemberId } ["MEM-6"] "{member} crashes and restarts",
    OwedWelcomesLost {} ["MEM-6"] "the owed welcomes were not saved",
    KeptWelcomesLost {} ["MEM-15"] "the kept welcomes were not saved",
    BackedUp { member: MemberId } [] "{member}'s file is copied",
    Restored { member: MemberId } [] "{member}'s file is replaced by the copy",

    GarbageStored { welcome: WelcomeId } [] "the intruder's garbage is stored as {welcome}",
    JunkStored { at: Position, epoch: u8 } []
        "the intruder's junk is stored as {at}, and claims to be a commit for epoch {epoch}",
    OutsiderForges { welcome: WelcomeId } []
        "an outsider's {welcome}, to another group of this id, names it as its anchor",
    InsiderForges { welcome: WelcomeId } []
        "Bob's {welcome}, to another group of this id, names it as its anchor",
}

impl Event {
    /// A branch that the member's queue took, by the rules of the `intents` model.
    pub(super) fn of_queue(event: intents::Event) -> Self {
        Self::Queue { event }
    }
}
