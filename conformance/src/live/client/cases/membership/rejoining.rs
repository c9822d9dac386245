//! A member that is removed and added again, and meets its removals and welcomes in any order.

use super::welcomes::changes_nothing;
use super::{MOMENT, REOPENS, catches_up, evict, promote_bob, remove, shows};
use crate::areas::client_protocol::{Action, Standing};
use crate::harness::Judged;
use crate::live::client::cases::{Case, PAIR, STREAMING, Setup, expect, send};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};
use crate::live::client::history::Who;
use crate::live::client::monitor::left_out;
use crate::live::client::stage::Stage;
use crate::live::client::welcomes::WelcomeId;

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-rejoin-online",
        requirements: &["MEM-1", "MEM-3", "MEM-14"],
        setup: PAIR,
        play: |s| {
            s.apply(BOB, send("his own"))?;
            end_stay(s, BOB, "first")?;
            s.sync(BOB)?;
            s.add(ALICE, BOB)?;
            s.apply(ALICE, send("second"))?;
            catches_up(s, BOB, ALICE, "MEM-14")?;
            shows(s, BOB, &["bob is here", "his own", "first"], "MEM-14")
        },
    },
    Case {
        id: "client-rejoin-offline",
        requirements: &["MEM-1", "MEM-3", "MEM-14"],
        setup: PAIR,
        play: |s| {
            end_stay(s, BOB, "first")?;
            s.add(ALICE, BOB)?;
            s.apply(ALICE, send("second"))?;
            // He meets the second stay's envelopes before he has its keys.
            s.sync(BOB)?;
            catches_up(s, BOB, ALICE, "MEM-14")
        },
    },
    Case {
        id: "client-rejoin-streaming",
        requirements: &["CON-12", "MEM-1", "MEM-3"],
        setup: STREAMING,
        play: |s| {
            s.stream(BOB)?;
            end_stay(s, BOB, "first")?;
            s.hears(BOB, &["first"])?;
            // Other cases have the welcome overtake the removal.
            if !s.within(MOMENT, |s| Ok(s.read(BOB)?.standing == Some(Standing::Removed)))? {
                s.sync(BOB)?;
            }
            s.add(ALICE, BOB)?;
            s.apply(ALICE, send("second"))?;
            s.hears(BOB, &["second"])?;
            // The sync that comes with the join may have fetched that one.
            s.apply(ALICE, send("third"))?;
            s.hears(BOB, &["third"])
        },
    },
    Case {
        id: "client-rejoin-welcome-comes-first",
        requirements: &["MEM-1", "MEM-3"],
        setup: PAIR,
        play: |s| {
            s.step("the node holds bob's next query for welcomes");
            let gate = s.gate(BOB).clone();
            gate.state().plan.holds_welcome_query = true;
            let join = s.begin(BOB, Action::Join)?;
            s.eventually("MEM-1", "a query for welcomes", |_| {
                Ok(!gate.state().parked_welcome_requests.is_empty())
            })?;
            end_stay(s, BOB, "first")?;
            s.add(ALICE, BOB)?;
            s.apply(ALICE, send("second"))?;
            s.release_welcomes(BOB);
            s.finish(join).map(drop)
        },
    },
    Case {
        id: "client-early-welcome-is-kept",
        requirements: &["MEM-15"],
        setup: REOPENS,
        play: |s| {
            hide_what_follows(s)?;
            evict(s, BOB)?;
            s.add(ALICE, BOB)?;
            changes_nothing(s, BOB, "MEM-15")?;
            s.crash()
        },
    },
    Case {
        id: "client-rejoin-while-the-log-lags",
        requirements: &["MEM-1", "MEM-3"],
        setup: PAIR,
        play: |s| {
            evict(s, BOB)?;
            s.sync(BOB)?;
            hide_what_follows(s)?;
            s.add(ALICE, BOB)?;
            s.apply(ALICE, send("second"))?;
            s.run(BOB, Action::Join)?;
            s.sync(BOB)
        },
    },
    Case {
        id: "client-rejoin-twice",
        requirements: &["MEM-1", "MEM-3", "MEM-14"],
        setup: PAIR,
        play: |s| {
            end_stay(s, BOB, "first")?;
            s.sync(BOB)?;
            let [earlier, later] = add_twice(s, BOB)?;
            s.deliver(earlier)?;
            s.run(BOB, Action::Join)?;
            s.sync(BOB)?;
            s.deliver(later)?;
            catches_up(s, BOB, ALICE, "MEM-14")?;
            shows(s, BOB, &["first", "earlier", "later"], "MEM-3")
        },
    },
    Case {
        id: "client-rejoin-twice-offline",
        requirements: &["MEM-1", "MEM-3"],
        setup: PAIR,
        play: |s| {
            for text in ["first", "second"] {
                end_stay(s, BOB, text)?;
                s.add(ALICE, BOB)?;
            }
            s.apply(ALICE, send("third"))
        },
    },
    Case {
        id: "client-rejoin-by-reversed-welcomes",
        requirements: &["MEM-4", "MEM-16"],
        setup: PAIR,
        play: |s| {
            evict(s, BOB)?;
            s.sync(BOB)?;
            reverse_welcomes(s, BOB)
        },
    },
    Case {
        id: "client-first-join-by-reversed-welcomes",
        requirements: &["MEM-4", "MEM-16"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            reverse_welcomes(s, CAROL)
        },
    },
    Case {
        id: "client-late-welcome-in-a-later-stay",
        requirements: &["MEM-4", "MEM-13"],
        setup: PAIR,
        play: |s| {
            let earlier = skip_a_stay(s)?;
            s.deliver(earlier)?;
            changes_nothing(s, BOB, "MEM-13")
        },
    },
    Case {
        id: "client-late-welcome-after-a-later-stay",
        requirements: &["MEM-1", "MEM-13"],
        setup: PAIR,
        play: |s| {
            let earlier = skip_a_stay(s)?;
            evict(s, BOB)?;
            s.sync(BOB)?;
            s.deliver(earlier)?;
            changes_nothing(s, BOB, "MEM-13")
        },
    },
    Case {
        id: "client-creator-rejoins",
        requirements: &["MEM-1", "MEM-14"],
        setup: Setup { uses: &["super-admins"], ..PAIR },
        play: |s| {
            promote_bob(s)?;
            // Nobody may remove a super admin.
            s.apply(BOB, Action::Demote { inboxes: s.inboxes(&[ALICE]) })?;
            s.apply(BOB, remove(s, ALICE))?;
            s.sync(ALICE)?;
            s.add(BOB, ALICE)?;
            s.apply(BOB, send("second"))?;
            catches_up(s, ALICE, BOB, "MEM-14")
        },
    },
    Case {
        id: "client-newer-member-adds-one-back",
        requirements: &["MEM-17"],
        setup: PAIR,
        play: |s| add_bob_back(s, &[CAROL]),
    },
    Case {
        id: "client-either-of-two-newcomers-adds-one-back",
        requirements: &["MEM-14", "MEM-17"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.open(DAVE, None)?;
            add_two_and_then_bob(s, DAVE)?;
            s.sync(ALICE)?;
            s.apply(ALICE, Action::Remove { inboxes: s.inboxes(&[CAROL, DAVE]) })?;
            s.sync(CAROL)?;
            s.sync(DAVE)?;
            add_two_and_then_bob(s, CAROL)
        },
    },
];

/// Bob is removed. Then each of `newcomers` is added by the one before, and the last adds him.
pub(super) fn add_bob_back(s: &mut Stage, newcomers: &[Who]) -> Judged {
    evict(s, BOB)?;
    s.sync(BOB)?;
    let mut adder = ALICE;
    for &who in newcomers {
        s.open(who, None)?;
        s.add(adder, who)?;
        s.join(who)?;
        adder = who;
    }
    s.add(adder, BOB)?;
    catches_up(s, BOB, adder, "MEM-14")?;
    match s.read(BOB)?.invited_by {
        Some(inviter) => expect("MEM-17", "bob's inviter", &s.members[adder].inbox, inviter),
        None => Err(left_out("invited_by")),
    }
}

/// Bob is removed. Then one commit adds Carol and Dave, and `adder`, who is one of them, adds him.
fn add_two_and_then_bob(s: &mut Stage, adder: Who) -> Judged {
    evict(s, BOB)?;
    s.sync(BOB)?;
    s.apply(ALICE, Action::Add { inboxes: s.inboxes(&[CAROL, DAVE]) })?;
    catches_up(s, CAROL, ALICE, "MEM-1")?;
    catches_up(s, DAVE, ALICE, "MEM-1")?;
    s.add(adder, BOB)?;
    catches_up(s, BOB, adder, "MEM-14")
}

/// Alice sends `text`, removes `who`, and sends a message that is not for that member.
pub(super) fn end_stay(s: &mut Stage, who: Who, text: &str) -> Judged {
    s.apply(ALICE, send(text))?;
    evict(s, who)?;
    s.apply(ALICE, send(&format!("after the {text} stay")))
}

/// Gives `who` two stays, each with a message, and delays both welcomes.
fn add_twice(s: &mut Stage, who: Who) -> Judged<[WelcomeId; 2]> {
    let earlier = s.add_with_delay(ALICE, who)?;
    end_stay(s, who, "earlier")?;
    let later = s.add_with_delay(ALICE, who)?;
    s.apply(ALICE, send("later"))?;
    Ok([earlier, later])
}

/// One answer holds the welcomes of two stays, with the later one first.
fn reverse_welcomes(s: &mut Stage, who: Who) -> Judged {
    let [earlier, later] = add_twice(s, who)?;
    s.deliver(later)?;
    s.deliver(earlier)?;
    catches_up(s, who, ALICE, "MEM-1")?;
    shows(s, who, &["earlier", "later"], "MEM-16")
}

/// Bob joins by the later of two welcomes. Gives the earlier one, which is still on its way.
fn skip_a_stay(s: &mut Stage) -> Judged<WelcomeId> {
    evict(s, BOB)?;
    s.sync(BOB)?;
    let [earlier, later] = add_twice(s, BOB)?;
    s.deliver(later)?;
    catches_up(s, BOB, ALICE, "MEM-14")?;
    Ok(earlier)
}

pub(super) fn hide_what_follows(s: &mut Stage) -> Judged {
    s.step("bob's queries show no more of the group's log");
    s.gate(BOB).state().plan.horizon = Some(s.end_of_log()?);
    Ok(())
}
