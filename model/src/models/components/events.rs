//! Every branch of every step, with its requirements and its sentence.

use super::{Client, Proposal};
use crate::define::MemberId;
use crate::events;

events! {
    Proposes { proposal: Proposal } [] "the batch gains a proposal: {proposal}",
    SendsSeparately {} ["REG-35"] "Alice publishes the proposals, and a commit that references them",
    SendsByValue {} ["REG-35"] "Alice sends the proposals inside the commit only",
    SendsUnchecked {} ["REG-36"] "Alice sends a commit that she would not accept herself",
    SendsUncheckedSeparately {} ["REG-36"] "Alice publishes the proposals, and a commit of them that she would not accept herself",
    Holds { member: MemberId } ["REG-18"] "{member} holds every proposal on arrival",
    Refuses { member: MemberId, proposal: Proposal } ["REG-18"] "{member} refuses on arrival that {proposal}",

    Judges { member: MemberId, client: Client } ["REG-21"] "{member}'s {client} client judges the commit",
    LooksAhead {} ["REG-33"] "it looks ahead to the new entry",
    Accepts {} ["REG-22"] "the commit is accepted",
    PausesAtStoredFloor {} ["REG-19"] "the floor is above it, so it pauses",
    PausesAtNewFloor {} ["REG-25"] "the commit raises the floor above it, so it pauses",
    LacksProposal {} ["REG-20"] "a referenced proposal is not held, so the commit is rejected",
    AwaitsProposal {} ["REG-20"] "a referenced proposal is not held, so it fetches it again",
    RegisteredAlready {} ["REG-3", "REG-17"] "X has an entry already, so the commit is rejected",
    NothingToUnregister {} ["REG-3", "REG-17"] "X has no entry to delete, so the commit is rejected",
    UnknownComponent {} ["REG-6", "REG-26"] "X has no type, so the commit is rejected",
    WriteBeforeRegister {} ["REG-34"] "X is written before it is registered, so the commit is rejected",
    NotPermitted {} ["REG-14", "REG-16"] "a proposal is not permitted, so the commit is rejected",
}
