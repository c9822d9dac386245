//! Adding, removing and joining (spec/membership.md).
//!
//! The monitor knows every member's stays, and holds it to the guarantees. So many of these cases are
//! only a schedule.

pub(super) mod adding;
pub(super) mod forks;
pub(super) mod lasting;
pub(super) mod rejoining;
pub(super) mod removal;
pub(super) mod restarts;
pub(super) mod welcomes;

use std::time::Duration;

use super::{PAIR, Setup, expect};
use crate::areas::client_protocol::Action;
use crate::harness::{Judged, Stop, require};
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::history::Who;
use crate::live::client::network::WelcomeFate;
use crate::live::client::stage::{Stage, provoked};
use crate::live::client::welcomes::ALWAYS;

const REOPENS: Setup = Setup { uses: &["reopen"], ..PAIR };

/// How long a case gives a client to do what it need not do, or must not.
const MOMENT: Duration = Duration::from_secs(1);

/// XMTP replaces a key package five seconds after a welcome has used it.
const REPLACEMENT: Duration = Duration::from_secs(20);

/// Each stay that a member has to catch up with may take it a `join` and a `sync`.
const CATCH_UP_ROUNDS: usize = 4;

fn add(s: &Stage, who: Who) -> Action {
    Action::Add { inboxes: s.inboxes(&[who]) }
}

fn remove(s: &Stage, who: Who) -> Action {
    Action::Remove { inboxes: s.inboxes(&[who]) }
}

/// Alice removes `who`.
fn evict(s: &mut Stage, who: Who) -> Judged {
    s.apply(ALICE, remove(s, who))
}

/// Alice makes Bob a super admin, and he reads that.
fn promote_bob(s: &mut Stage) -> Judged {
    s.apply(ALICE, Action::Promote { inboxes: s.inboxes(&[BOB]) })?;
    s.sync(BOB)
}

/// Has `adder` add `who`, whose welcome meets `fate` until the case releases it. Gives the call.
fn owe_a_welcome(s: &mut Stage, adder: Who, who: Who, fate: WelcomeFate) -> Judged<usize> {
    s.doom_welcomes(adder, fate, ALWAYS);
    let call = s.begin(adder, add(s, who))?;
    fails_to_welcome(s, adder, call)?;
    Ok(call)
}

/// Follows an Add until a request with its welcome has failed.
fn fails_to_welcome(s: &mut Stage, adder: Who, call: usize) -> Judged {
    let before = s.calls[call].call.earlier_faults;
    s.finish(call)?;
    // A call may leave the publishing to a sync, and the welcome to another.
    for _ in 0..2 {
        if s.gate(adder).state().faults == before {
            s.sync(adder)?;
        }
    }
    provoked(s.gate(adder).state().faults > before, "a welcome that fails")
}

/// Has `who` read both logs until it is in the epoch that `peer` is in, as `requirement` promises.
fn catches_up(s: &mut Stage, who: Who, peer: Who, requirement: &'static str) -> Judged {
    let step = s.step(format!("{who} joins and syncs"));
    for _ in 0..CATCH_UP_ROUNDS {
        s.run_during(step, peer, Action::Sync)?;
        s.run_during(step, who, Action::Join)?;
        if s.is_in_group(who)? {
            s.run_during(step, who, Action::Sync)?;
            if s.read(who)?.epoch == s.read(peer)?.epoch {
                return Ok(());
            }
        }
    }
    require!(s.is_in_group(who)?, requirement, "{who} is listed, and has not joined");
    expect(requirement, &format!("{who}'s epoch"), s.read(peer)?.epoch, s.read(who)?.epoch)
}

fn shows(s: &mut Stage, who: Who, texts: &[&str], requirement: &'static str) -> Judged {
    let mut shown = s.read(who)?.messages;
    shown.retain(|text| texts.contains(&text.as_str()));
    expect(requirement, &format!("what {who} shows"), texts, shown)
}

fn uploads(s: &Stage, who: Who) -> usize {
    s.gate(who).state().uploads.len()
}

/// Waits until `who` has uploaded another key package than those of its first so many uploads.
fn replaces_key_package(s: &mut Stage, who: Who, earlier: usize) -> Judged {
    s.step(format!("{who} replaces the key package"));
    let gate = s.gate(who).clone();
    let is_replaced = s.within(REPLACEMENT, |_| {
        let uploads = &gate.state().uploads;
        Ok(uploads.last().is_some_and(|last| !uploads[..earlier].contains(last)))
    })?;
    if !is_replaced {
        // The specification leaves open when it does.
        return Err(Stop::skipped("the client does not replace a key package that has been used"));
    }
    Ok(())
}
