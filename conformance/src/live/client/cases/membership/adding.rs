//! When a welcome is sent, and for how long it is owed.

use super::{MOMENT, REOPENS, add, catches_up, evict, fails_to_welcome, owe_a_welcome};
use super::{promote_bob, remove, shows};
use crate::areas::client_protocol::{Action, Outcome};
use crate::harness::{Judged, require};
use crate::live::client::cases::{Case, PAIR, Setup, TRIO, expect, send, write};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};
use crate::live::client::monitor::ATTEMPTS;
use crate::live::client::network::WelcomeFate;
use crate::live::client::stage::Stage;
use crate::live::client::welcomes::ALWAYS;

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-welcome-waits-for-the-echo",
        requirements: &["MEM-5"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            let alice = s.hold(ALICE, add(s, CAROL))?;
            s.step("alice's queries do not show her commit");
            s.gate(ALICE).state().plan.horizon = Some(s.end_of_log()?);
            let call = s.acknowledge(alice)?;
            let sync = s.begin(ALICE, Action::Sync)?;
            s.within(MOMENT, |s| Ok(s.poll(call)? && s.poll(sync)?))?;
            require!(!s.is_welcomed(CAROL), "MEM-5", "alice sent a welcome before her echo");
            Ok(())
        },
    },
    Case {
        id: "client-add-that-loses-sends-no-welcome",
        requirements: &["MEM-2", "MEM-5"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            let first = s.hold(BOB, add(s, CAROL))?;
            s.apply(ALICE, write("a"))?;
            let second = s.hold_next(first)?;
            s.lost_races(BOB, 1)?;
            require!(!s.is_welcomed(CAROL), "MEM-5", "bob sent the welcome of a commit that lost");
            s.release(second).map(drop)
        },
    },
    Case {
        id: "client-owed-welcome-outlasts-a-crash",
        requirements: &["MEM-2", "MEM-6"],
        setup: REOPENS,
        play: |s| {
            s.open(CAROL, None)?;
            s.doom_welcomes(ALICE, WelcomeFate::Held, ALWAYS);
            s.begin(ALICE, add(s, CAROL))?;
            let mut sync = s.begin(ALICE, Action::Sync)?;
            s.eventually("MEM-2", "a request with the welcome", |s| {
                if s.poll(sync)? {
                    sync = s.begin_during(s.calls[sync].call.step, ALICE, Action::Sync)?;
                }
                Ok(!s.gate(ALICE).state().parked_welcome_requests.is_empty())
            })?;
            s.crash()?;
            s.step("the held requests are lost");
            s.gate(ALICE).state().parked_welcome_requests.clear();
            s.release_welcomes(ALICE);
            catches_up(s, CAROL, ALICE, "MEM-6")
        },
    },
    Case {
        id: "client-lost-welcome-outlasts-a-crash",
        requirements: &["MEM-2", "MEM-6"],
        setup: REOPENS,
        play: |s| outlasts_a_crash(s, WelcomeFate::RequestLost),
    },
    Case {
        id: "client-refused-welcome-outlasts-a-crash",
        requirements: &["MEM-2", "MEM-6"],
        setup: REOPENS,
        play: |s| outlasts_a_crash(s, WelcomeFate::Refused),
    },
    Case {
        id: "client-owed-welcome-outlasts-lost-requests",
        requirements: &["MEM-2", "MEM-6"],
        setup: PAIR,
        play: |s| outlasts(s, WelcomeFate::RequestLost),
    },
    Case {
        id: "client-owed-welcome-outlasts-refusals",
        requirements: &["MEM-2", "MEM-6"],
        setup: PAIR,
        play: |s| outlasts(s, WelcomeFate::Refused),
    },
    Case {
        id: "client-owed-welcome-outlasts-lost-replies",
        requirements: &["MEM-6", "MEM-11"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            owe_a_welcome(s, ALICE, CAROL, WelcomeFate::ReplyLost)?;
            s.join(CAROL)?;
            // If she joined again by a resend, she would use this message's key a second time.
            s.apply(CAROL, send("m"))?;
            s.release_welcomes(ALICE);
            catches_up(s, CAROL, ALICE, "MEM-11")
        },
    },
    Case {
        id: "client-add-is-unknown-while-its-welcome-is-owed",
        requirements: &["MEM-7"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            let call = owe_a_welcome(s, ALICE, CAROL, WelcomeFate::RequestLost)?;
            s.poll(call)?;
            let told = s.calls[call].outcome();
            require!(!told.is_final(), "MEM-7", "alice is told {told}, and the welcome is owed");
            Ok(())
        },
    },
    Case {
        id: "client-owed-welcome-outlasts-its-adder",
        requirements: &["MEM-8"],
        setup: PAIR,
        play: |s| {
            remove_the_adder(s)?;
            s.release_welcomes(BOB);
            s.sync(BOB)?;
            catches_up(s, CAROL, ALICE, "MEM-8")
        },
    },
    Case {
        id: "client-owed-welcome-outlasts-a-rejoin",
        requirements: &["MEM-8"],
        setup: PAIR,
        play: outlasts_a_rejoin,
    },
    Case {
        id: "client-owed-welcome-outlasts-its-newcomer",
        requirements: &["MEM-3", "MEM-8"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            owe_a_welcome(s, BOB, CAROL, WelcomeFate::RequestLost)?;
            s.sync(ALICE)?;
            s.apply(ALICE, send("in her stay"))?;
            evict(s, CAROL)?;
            s.sync(BOB)
        },
    },
    Case {
        id: "client-owed-welcome-holds-up-nothing",
        requirements: &["MEM-8"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.open(DAVE, None)?;
            s.refuse_welcomes_for(ALICE, CAROL)?;
            let call = s.begin(ALICE, add(s, CAROL))?;
            fails_to_welcome(s, ALICE, call)?;
            s.run(ALICE, add(s, DAVE))?;
            s.run(ALICE, send("m"))?;
            catches_up(s, DAVE, ALICE, "MEM-8")?;
            shows(s, DAVE, &["m"], "MEM-8")
        },
    },
    Case {
        id: "client-two-welcomes-are-owed-to-one-member",
        requirements: &["MEM-6", "MEM-7", "MEM-8"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            owe_a_welcome(s, ALICE, CAROL, WelcomeFate::Refused)?;
            s.spare_later_welcomes(ALICE);
            s.apply(ALICE, send("in her first stay"))?;
            evict(s, CAROL)?;
            s.apply(ALICE, add(s, CAROL))?;
            s.sync(ALICE)
        },
    },
    Case {
        id: "client-one-welcome-of-an-add-fails",
        requirements: &["MEM-6", "MEM-7", "MEM-8"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.open(DAVE, None)?;
            s.refuse_welcomes_for(ALICE, DAVE)?;
            let call = s.begin(ALICE, Action::Add { inboxes: s.inboxes(&[CAROL, DAVE]) })?;
            fails_to_welcome(s, ALICE, call)?;
            catches_up(s, CAROL, ALICE, "MEM-8")?;
            s.release_welcomes(ALICE);
            catches_up(s, DAVE, ALICE, "MEM-6")
        },
    },
    Case {
        id: "client-two-add-the-same-member",
        requirements: &["MEM-2", "MEM-9"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            both_make(s, add(s, CAROL))?;
            let is_welcomed_twice =
                s.welcomes().iter().any(|welcome| welcome.sender == BOB && welcome.to == CAROL);
            require!(!is_welcomed_twice, "MEM-9", "bob lost the race, and sent a welcome too");
            Ok(())
        },
    },
    Case {
        id: "client-two-remove-the-same-member",
        requirements: &["MEM-9"],
        setup: Setup { uses: &["super-admins"], ..TRIO },
        play: |s| {
            promote_bob(s)?;
            both_make(s, remove(s, CAROL))
        },
    },
    Case {
        id: "client-joiner-reads-from-its-add",
        requirements: &["MEM-3", "MEM-10"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.apply(ALICE, send("before"))?;
            let bob = s.hold(BOB, send("built before"))?;
            let welcome = s.add_with_delay(ALICE, CAROL)?;
            s.apply(ALICE, send("at once"))?;
            s.release(bob)?;
            s.apply(ALICE, write("a"))?;
            s.apply(ALICE, send("an epoch later"))?;
            s.deliver(welcome)?;
            catches_up(s, CAROL, ALICE, "MEM-10")?;
            shows(s, CAROL, &["at once", "an epoch later"], "MEM-10")
        },
    },
];

/// Bob is removed and comes back, and all the while owes Carol her welcome.
pub(super) fn outlasts_a_rejoin(s: &mut Stage) -> Judged {
    remove_the_adder(s)?;
    s.add(ALICE, BOB)?;
    catches_up(s, BOB, ALICE, "MEM-14")?;
    s.release_welcomes(BOB);
    catches_up(s, CAROL, BOB, "MEM-8")
}

/// Alice's welcome meets `fate` more often than an intent may fail.
fn outlasts(s: &mut Stage, fate: WelcomeFate) -> Judged {
    s.open(CAROL, None)?;
    owe_a_welcome(s, ALICE, CAROL, fate)?;
    for _ in 0..ATTEMPTS {
        if s.gate(ALICE).state().faults <= ATTEMPTS {
            s.sync(ALICE)?;
        }
    }
    s.release_welcomes(ALICE);
    catches_up(s, CAROL, ALICE, "MEM-6")
}

/// Alice has seen her welcome meet `fate`, and then crashes twice, with a failed try in between.
fn outlasts_a_crash(s: &mut Stage, fate: WelcomeFate) -> Judged {
    s.open(CAROL, None)?;
    owe_a_welcome(s, ALICE, CAROL, fate)?;
    s.crash()?;
    s.sync(ALICE)?;
    s.crash()?;
    s.release_welcomes(ALICE);
    catches_up(s, CAROL, ALICE, "MEM-6")
}

/// Bob reads his removal while he owes Carol her welcome.
fn remove_the_adder(s: &mut Stage) -> Judged {
    s.open(CAROL, None)?;
    owe_a_welcome(s, BOB, CAROL, WelcomeFate::RequestLost)?;
    s.sync(ALICE)?;
    evict(s, BOB)?;
    s.sync(BOB)
}

/// Bob loses his epoch to the same change by Alice, and then has nothing to do.
fn both_make(s: &mut Stage, change: Action) -> Judged {
    let bob = s.hold(BOB, change.clone())?;
    s.apply(ALICE, change)?;
    let call = s.acknowledge(bob)?;
    let told = s.pursue(call)?;
    s.lost_races(BOB, 1)?;
    // A client may have no way to tell its caller later.
    if told == Outcome::Unknown {
        return Ok(());
    }
    expect("MEM-9", "what the loser of the race is told", Outcome::Applied, told)
}
