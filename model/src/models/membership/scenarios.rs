//! The bounds that the model is searched within, and how they depend on each other.

use super::{ALICE, BOB, Bounds, CAROL, Call, DAVE, Forgery, MemberId, Membership, Request};
use crate::define::{Definition, Fitting};
use crate::models::intents;

fn sends(caller: MemberId) -> Call {
    Call { caller, request: Request::Message }
}

fn rotates(caller: MemberId) -> Call {
    Call { caller, request: Request::Rotate }
}

fn adds(caller: MemberId, member: MemberId) -> Call {
    Call { caller, request: Request::Add(member) }
}

fn removes(caller: MemberId, member: MemberId) -> Call {
    Call { caller, request: Request::Remove(member) }
}

/// Carol is removed and added by Alice, has a message to read, and is removed and added by Bob.
fn twice() -> [Call; 5] {
    [removes(ALICE, CAROL), adds(ALICE, CAROL), sends(ALICE), removes(BOB, CAROL), adds(BOB, CAROL)]
}

/// Alice, Bob and Carol are in the group, and make these calls, with two faults.
fn trio(calls: &[Call]) -> Bounds {
    Bounds {
        founders: 3,
        calls: calls.into(),
        overlap: 2,
        faults: 2,
        window: 3,
        packages: 0,
        restore: false,
        intruder: Vec::new(),
    }
}

/// The same, but Carol has yet to be added.
fn pair(calls: &[Call]) -> Bounds {
    Bounds { founders: 2, ..trio(calls) }
}

/// The copy may be made and put back at any two moments, which leaves no room for much else.
fn restored(calls: &[Call]) -> Bounds {
    Bounds { overlap: 1, faults: 0, restore: true, ..trio(calls) }
}

/// As much as the state can hold.
fn crowd(calls: &[Call]) -> Bounds {
    Bounds { overlap: 3, faults: 6, window: 2, packages: 2, ..trio(calls) }
}

pub(super) fn add_to(definition: Definition<Membership>) -> Definition<Membership> {
    with_larger_bounds(of_restores(of_stays(definition.dependent_bounds(fit))))
}

fn of_stays(definition: Definition<Membership>) -> Definition<Membership> {
    definition
        .scenario(
            "join",
            "Two members add Carol at once, and a message follows",
            Bounds { overlap: 3, ..pair(&[adds(ALICE, CAROL), adds(BOB, CAROL), sends(BOB)]) },
        )
        .scenario(
            "removal",
            "Two members remove Carol at once, while she sends",
            Bounds {
                overlap: 3,
                ..trio(&[sends(CAROL), removes(ALICE, CAROL), removes(BOB, CAROL)])
            },
        )
        .scenario(
            "rejoin",
            "Carol is removed and added again, between a message for her and one from her",
            trio(&[sends(ALICE), removes(ALICE, CAROL), adds(ALICE, CAROL), sends(CAROL)]),
        )
        .scenario(
            "twice",
            "Remove, add, remove, add, by two members whose welcomes race",
            Bounds { overlap: 1, ..trio(&twice()) },
        )
        .scenario(
            "late",
            "Carol's first welcome may come after her second stay has begun, or ended",
            Bounds {
                overlap: 1,
                faults: 1,
                ..pair(&[
                    adds(ALICE, CAROL),
                    removes(BOB, CAROL),
                    adds(BOB, CAROL),
                    removes(BOB, CAROL),
                ])
            },
        )
        .scenario(
            "leaver",
            "Bob is removed and added again while he may owe Carol a welcome",
            pair(&[adds(BOB, CAROL), removes(ALICE, BOB), adds(ALICE, BOB)]),
        )
        .scenario(
            "newcomer",
            "Carol is added again by Dave, who joined while she was away",
            trio(&[removes(ALICE, CAROL), adds(ALICE, DAVE), adds(DAVE, CAROL)]),
        )
        .scenario(
            "packages",
            "Carol replaces her key package while two members add her in turn",
            Bounds {
                overlap: 1,
                faults: 1,
                packages: 1,
                ..pair(&[adds(ALICE, CAROL), removes(ALICE, CAROL), adds(BOB, CAROL)])
            },
        )
        .scenario(
            "insider",
            "Garbage comes before Carol's welcome, and Bob forges one while she is a member",
            Bounds {
                faults: 1,
                intruder: vec![Forgery::Garbage, Forgery::Insider],
                ..trio(&[removes(ALICE, CAROL), adds(ALICE, CAROL)])
            },
        )
}

fn of_restores(definition: Definition<Membership>) -> Definition<Membership> {
    definition
        .scenario(
            "restore",
            "Carol commits, is restored from a copy, and is removed and added again",
            restored(&[rotates(CAROL), removes(ALICE, CAROL), adds(ALICE, CAROL), sends(ALICE)]),
        )
        .scenario(
            "lost-keys",
            "Carol is restored from a copy that lacks her newest key package",
            Bounds {
                founders: 1,
                faults: 1,
                packages: 1,
                ..restored(&[adds(ALICE, CAROL), rotates(CAROL)])
            },
        )
        .scenario(
            "lost-message",
            "Carol is restored from a copy that lacks a message of hers, or has it still queued",
            restored(&[sends(CAROL), sends(CAROL), removes(ALICE, CAROL)]),
        )
        .scenario(
            "outsider",
            "An outsider forges a welcome for Carol, who forks and is added again",
            Bounds {
                founders: 1,
                intruder: vec![Forgery::Outsider],
                ..restored(&[
                    adds(ALICE, CAROL),
                    rotates(CAROL),
                    removes(ALICE, CAROL),
                    adds(ALICE, CAROL),
                ])
            },
        )
}

fn with_larger_bounds(definition: Definition<Membership>) -> Definition<Membership> {
    definition
        .deep_scenario(
            "deep-twice",
            "Remove, add, remove, add, with a message from Carol, faults and a new key package",
            Bounds {
                overlap: 2,
                faults: 2,
                packages: 1,
                ..trio(&[&twice()[..], &[sends(CAROL)]].concat())
            },
        )
        .wide_scenario(
            "wide-churn",
            "Four members add and remove each other",
            Bounds {
                intruder: vec![Forgery::Insider, Forgery::Garbage, Forgery::Outsider],
                ..crowd(&[
                    adds(BOB, DAVE),
                    removes(ALICE, CAROL),
                    sends(BOB),
                    removes(ALICE, BOB),
                    adds(DAVE, CAROL),
                    sends(CAROL),
                    adds(CAROL, BOB),
                    removes(DAVE, CAROL),
                ])
            },
        )
        .wide_scenario(
            "wide-restore",
            "Carol sends, commits and adds around a restore, and is removed and added twice",
            Bounds {
                restore: true,
                intruder: vec![Forgery::Junk, Forgery::Outsider],
                ..crowd(&[
                    sends(CAROL),
                    adds(CAROL, DAVE),
                    removes(ALICE, CAROL),
                    adds(BOB, CAROL),
                    rotates(CAROL),
                    sends(BOB),
                    removes(BOB, CAROL),
                    adds(ALICE, CAROL),
                ])
            },
        )
}

fn fit(fitting: &mut Fitting<Bounds>) {
    if fitting.bounds.restore && fitting.bounds.intruder.contains(&Forgery::Insider) {
        fitting.warn("no insider forges for a member that may fork, which takes restore=off");
    }
}

/// The bounds of the members' queues. They read only the window and the form of a write.
pub(super) fn of_queues(bounds: &Bounds) -> intents::Bounds {
    intents::Bounds {
        members: 4,
        intents: 0,
        calls: Vec::new(),
        faults: 0,
        attempts: 3,
        window: bounds.window,
        migrated: false,
        absent: true,
        peer: Vec::new(),
        late: false,
        rejection: intents::Rejection::Whole,
    }
}
