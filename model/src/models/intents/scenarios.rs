//! The bounds that each of the two models is searched within.

use super::Call::{Forbidden, Message, Nothing, Restore, Rotate, Swap, Update, Write};
use super::{Bounds, Call, Intents, PeerMove, Rejection};
use crate::define::Definition;

/// Two members of a legacy group make these calls, with two faults.
fn pair(calls: &[Call]) -> Bounds {
    Bounds {
        members: 2,
        intents: calls.len() as u8,
        calls: calls.into(),
        faults: 2,
        attempts: 2,
        window: 1,
        migrated: false,
        absent: false,
        peer: Vec::new(),
        late: false,
        rejection: Rejection::Whole,
    }
}

/// As much as the state can hold.
fn crowd(calls: &[Call]) -> Bounds {
    let peer = vec![PeerMove::Propose, PeerMove::Sweep, PeerMove::Message, PeerMove::Sweep];
    Bounds { members: 4, faults: 6, attempts: 3, window: 2, migrated: true, peer, ..pair(calls) }
}

pub(super) fn of_intents(definition: Definition<Intents>) -> Definition<Intents> {
    definition
        .scenario(
            "race",
            "Two commits race for an epoch, with a message queued behind one",
            pair(&[Write, Write, Message]),
        )
        .scenario(
            "proposals",
            "Two writes race as proposal and commit, in batches that can split",
            Bounds { migrated: true, ..pair(&[Write, Write]) },
        )
        .scenario(
            "window",
            "Two commits age a message to the edge of the window and past it",
            Bounds { faults: 1, attempts: 1, ..pair(&[Rotate, Message, Rotate]) },
        )
        .scenario(
            "peer",
            "A shipped member proposes, and sweeps a pending write",
            Bounds {
                faults: 1,
                migrated: true,
                peer: vec![PeerMove::Propose, PeerMove::Sweep],
                ..pair(&[Write, Rotate])
            },
        )
        .scenario(
            "rejects",
            "An empty change, an invalid commit, a malformed envelope and a repeated message",
            Bounds {
                faults: 1,
                peer: vec![PeerMove::Garbage, PeerMove::Message, PeerMove::Repeat],
                ..pair(&[Nothing, Forbidden, Rotate])
            },
        )
        .scenario(
            "three",
            "Three members race",
            Bounds { members: 3, faults: 0, ..pair(&[Write, Rotate, Message]) },
        )
        .scenario(
            "order",
            "A member sends two messages while two commits age them",
            Bounds { faults: 0, peer: vec![PeerMove::Sweep], ..pair(&[Message, Rotate, Message]) },
        )
        .scenario(
            "long-window",
            "The same with a window of two, and three commits",
            Bounds {
                faults: 0,
                window: 2,
                peer: vec![PeerMove::Sweep; 3],
                ..pair(&[Message, Nothing, Message])
            },
        )
        .scenario(
            "resend",
            "A member sends two messages through two faults",
            pair(&[Message, Nothing, Message]),
        )
        .scenario(
            "repeat",
            "A member's message comes between two attempts of a shipped member's",
            Bounds {
                faults: 1,
                peer: vec![PeerMove::Message, PeerMove::Repeat],
                ..pair(&[Message])
            },
        )
        .scenario(
            "stale",
            "A shipped member's commit references a proposal of a past epoch",
            Bounds {
                faults: 0,
                migrated: true,
                peer: vec![PeerMove::SweepStale],
                ..pair(&[Write, Rotate])
            },
        )
        .scenario(
            "invalid",
            "An invalid commit comes between a proposal and the commit that sweeps it",
            Bounds {
                faults: 0,
                migrated: true,
                peer: vec![PeerMove::Sweep],
                ..pair(&[Write, Forbidden])
            },
        )
        .scenario(
            "queue",
            "A member queues three intents, of which the first and the last are messages",
            Bounds {
                faults: 0,
                peer: vec![PeerMove::Sweep, PeerMove::Sweep],
                ..pair(&[Message, Nothing, Nothing, Nothing, Message])
            },
        )
        .scenario(
            "guarded",
            "Two guarded first writes are refused and superseded",
            Bounds { faults: 1, migrated: true, absent: true, ..pair(&[Swap, Update]) },
        )
        .scenario(
            "restore",
            "A write of the value that the field holds already, and a write that puts it back",
            Bounds { faults: 0, ..pair(&[Restore, Swap, Restore]) },
        )
        .scenario(
            "late",
            "A write reaches the node after its sender has stopped waiting for it",
            Bounds {
                attempts: 1,
                migrated: true,
                late: true,
                peer: vec![PeerMove::Sweep],
                ..pair(&[Write])
            },
        )
        .deep_scenario(
            "deep-race",
            "Three members, three intents and three faults",
            Bounds { members: 3, faults: 3, ..pair(&[Write, Write, Message]) },
        )
        .deep_scenario(
            "deep-queue",
            "Three members, four intents and three faults",
            Bounds { members: 3, faults: 3, ..pair(&[Write, Write, Message, Rotate]) },
        )
        .deep_scenario(
            "deep-proposals",
            "Two of three members write by proposal, and a shipped member sweeps",
            Bounds {
                members: 3,
                migrated: true,
                peer: vec![PeerMove::Sweep],
                ..pair(&[Write, Write])
            },
        )
        .deep_scenario(
            "deep-order",
            "A member sends two messages while three commits age them, with two faults",
            Bounds { peer: vec![PeerMove::Sweep; 2], ..pair(&[Message, Rotate, Message]) },
        )
        .wide_scenario(
            "wide",
            "Four members, six intents, six faults and a busy peer",
            crowd(&[Write, Message, Rotate, Write, Message, Write]),
        )
}

pub(super) fn of_guard(definition: Definition<Intents>) -> Definition<Intents> {
    definition
        .scenario(
            "swap",
            "Two guarded writes race, with an unguarded one queued behind one",
            pair(&[Swap, Update, Write]),
        )
        .scenario(
            "absent",
            "Two first writes race",
            Bounds { absent: true, ..pair(&[Update, Update]) },
        )
        .scenario(
            "aba",
            "One member changes the field and changes it back while another writes",
            Bounds { faults: 0, ..pair(&[Swap, Swap, Restore]) },
        )
        .scenario(
            "migrated",
            "Two guarded writes race in a group where writes can be proposals",
            Bounds { faults: 1, migrated: true, ..pair(&[Swap, Swap]) },
        )
        .scenario(
            "unguarded",
            "Two unguarded writes race as proposals, with a guarded one queued behind one",
            Bounds { faults: 0, migrated: true, ..pair(&[Write, Write, Swap]) },
        )
        .scenario(
            "peer",
            "A shipped member proposes and sweeps, beside a guarded write and an unguarded one",
            Bounds {
                faults: 0,
                migrated: true,
                peer: vec![PeerMove::Propose, PeerMove::Sweep],
                ..pair(&[Restore, Write])
            },
        )
        .scenario(
            "messages",
            "A member sends two messages while a shipped member's commits age them",
            Bounds {
                faults: 0,
                peer: vec![PeerMove::Sweep; 2],
                ..pair(&[Message, Nothing, Message])
            },
        )
        .scenario(
            "proposals",
            "Two unguarded writes race as proposals, in a batch that can split",
            Bounds { faults: 1, migrated: true, ..pair(&[Write, Write]) },
        )
        .scenario(
            "window",
            "Two commits age a message whose first failure is its last",
            Bounds { faults: 1, attempts: 1, ..pair(&[Swap, Message, Rotate]) },
        )
        .scenario(
            "garbage",
            "A guarded write follows a malformed envelope",
            Bounds { faults: 1, peer: vec![PeerMove::Garbage], ..pair(&[Swap]) },
        )
        .deep_scenario(
            "deep-swap",
            "Three members, three writes and three faults",
            Bounds { members: 3, faults: 3, migrated: true, ..pair(&[Swap, Swap, Update]) },
        )
        .wide_scenario(
            "wide",
            "Four members, six writes, six faults and a busy peer",
            crowd(&[Swap, Update, Write, Swap, Restore, Swap]),
        )
}
