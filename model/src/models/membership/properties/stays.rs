//! What a member holds and shows in each of its stays, and how it goes from one to the next.

use super::{Facts, Stay};
use crate::define::{List, Property};
use crate::models::membership::{IntentId, Member, Membership, Standing};

pub(super) fn active_members_agree() -> Property<Membership> {
    let about =
        "An active member has applied exactly the commits that won their epochs, up to its cursor";
    of_every_member!(always "active-members-agree", about, follows_the_log_if_active)
        .compares(&["valid commits", "standing", "cursor", "commits applied"])
        .requirements(&["MEM-4", "MEM-10"])
        .witness("a member that joined again has applied a later commit", |_, state| {
            state.members.iter().any(|member| {
                member.stays.len() > 1 && member.queue.applied.iter().any(|at| at > member.anchor)
            })
        })
}

fn follows_the_log_if_active(facts: &Facts, member: &Member) -> bool {
    member.standing != Standing::Active
        || member.queue.applied == facts.history.commits_up_to(member.queue.cursor)
}

pub(super) fn active_only_with_leaf() -> Property<Membership> {
    let about = "A member is active only in a stay that has not ended at its cursor, and is removed \
                 only at the commit that ended it";
    of_every_member!(always "active-only-with-leaf", about, standing_fits_the_cursor)
        .compares(&["members", "standing", "cursor"])
        .requirements(&["MEM-1", "MEM-18"])
        .witness("a member has read the end of its second stay", |_, state| {
            state.members.iter().any(|it| it.standing == Standing::Removed && it.stays.len() > 1)
        })
}

fn standing_fits_the_cursor(facts: &Facts, member: &Member) -> bool {
    let cursor = member.queue.cursor;
    let stay = facts.history.stay(member.id(), member.anchor);
    match member.standing {
        Standing::Outside => member.stays.is_empty(),
        // Past a fork it cannot read its removal. That is for `fork-reported` to judge.
        Standing::Active => stay.is_some_and(|stay| {
            stay.fork.is_some() || stay.removal.is_none_or(|removal| cursor < removal)
        }),
        Standing::Removed => stay.is_some_and(|stay| stay.removal == Some(cursor)),
        Standing::Forked => true,
    }
}

pub(super) fn messages_of_its_stays() -> Property<Membership> {
    let about =
        "A member shows exactly the messages of the stays that it has begun, once and in order";
    of_every_member!(always "messages-of-its-stays", about, shows_what_is_due)
        .compares(&["log", "messages", "cursor", "messages shown"])
        .requirements(&["MEM-3", "MEM-14", "MEM-20"])
        .witness("a member shows a message in its second stay", |_, state| {
            state.members.iter().any(|it| it.stays.len() > 1 && !it.queue.shown.is_empty())
        })
}

/// All of each stay that the member has left behind is due, and of its present one what it has read.
fn shows_what_is_due(facts: &Facts, member: &Member) -> bool {
    let mut due = List::<IntentId, 12>::new();
    let stays = facts.history.stays_of(member.id());
    for stay in stays.filter(|stay| member.stays.contains(stay.anchor)) {
        for at in facts.history.messages.iter() {
            let message = facts.node.log[at];
            let is_of_stay =
                facts.node.sealed_in(at) >= stay.anchor && stay.end().is_none_or(|end| at < end);
            let is_read = stay.anchor != member.anchor || at <= member.queue.cursor;
            let is_news = message.sender != member.id() && !due.contains(&message.intent);
            if is_of_stay && is_read && is_news {
                due.push(message.intent);
            }
        }
    }
    member.queue.shown == due
}

pub(super) fn good_state_kept() -> Property<Membership> {
    let about = "A welcome replaces only state that has ended or forked, and only by that of a later, \
                 true stay";
    of_every_member!(every_step "good-state-kept", about, replaces_only_ended_state)
        .compares(&["standing", "epoch", "commits applied"])
        .requirements(&["MEM-13", "MEM-15", "MEM-17"])
        .witness("an active member keeps a welcome", |_, state| {
            state.members.iter().any(|it| it.standing == Standing::Active && !it.kept.is_empty())
        })
}

fn replaces_only_ended_state(facts: &Facts, was: &Member, is: &Member) -> bool {
    if !has_joined(was, is) {
        return true;
    }
    let old_stay = facts.history.stay(was.id(), was.anchor);
    let was_good = was.standing == Standing::Active && old_stay.is_some_and(|it| it.fork.is_none());
    !was_good && is.anchor > was.anchor && facts.history.stay(is.id(), is.anchor).is_some()
}

/// Whether a member took a welcome's state between the two.
fn has_joined(was: &Member, is: &Member) -> bool {
    was.anchor != is.anchor || (was.standing != Standing::Active && is.standing == Standing::Active)
}

pub(super) fn stays_in_order() -> Property<Membership> {
    let about = "A member passes over no stay whose welcome it has been given";
    of_every_member!(every_step "stays-in-order", about, passes_over_no_stay)
        .compares(&["welcomes", "epoch", "welcomes kept"])
        .requirements(&["MEM-3", "MEM-16"])
        .witness("a member keeps two welcomes that were stored in the wrong order", |_, state| {
            let mut members = state.members.iter();
            members.any(|it| !it.kept.iter().map(|id| state.node[id].anchor).is_sorted())
        })
}

fn passes_over_no_stay(facts: &Facts, was: &Member, is: &Member) -> bool {
    // Before a first join, only the members in the first welcome are known to be of this group.
    let first = was.kept.iter().next().filter(|_| was.standing == Standing::Outside);
    let known = first.map(|id| facts.model.members_after(facts.node, facts.node[id].commits));
    !facts.true_welcomes(was.id()).any(|(id, welcome)| {
        id <= was.welcome_cursor
            && was.anchor < welcome.anchor
            && welcome.anchor < is.anchor
            && known.is_none_or(|members| members.contains(welcome.author))
            && !facts.keys_were_lost(welcome)
    })
}

pub(super) fn ends_active_with_leaf() -> Property<Membership> {
    let about = "In the end a member is active, and has read the whole log, exactly if it has a leaf. \
                 A fork in its last stay is the exception";
    of_every_member!(eventually "ends-active-with-leaf", about, standing_fits_the_leaf)
        .compares(&["members", "standing"])
        .requirements(&["MEM-1", "MEM-14"])
        .witness("a member is active in its third stay", |_, state| {
            state.members.iter().any(|it| it.standing == Standing::Active && it.stays.len() > 2)
        })
}

fn standing_fits_the_leaf(facts: &Facts, member: &Member) -> bool {
    let is_active = member.standing == Standing::Active;
    match facts.history.present_stay(member.id()) {
        None => !is_active,
        Some(Stay { fork: Some(_), .. }) => true,
        Some(stay) if facts.is_stranded(stay) => true,
        Some(stay) => {
            is_active && member.anchor == stay.anchor && member.queue.cursor == facts.node.log.end()
        }
    }
}
