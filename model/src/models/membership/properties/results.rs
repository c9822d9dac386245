//! How intents end, and what their callers are told.

use super::Facts;
use crate::define::Property;
use crate::models::intents::{Kind, Status};
use crate::models::membership::{Ending, IntentId, Member, Membership, Standing, State};

pub(super) fn truthful_result() -> Property<Membership> {
    let about = "What is reported as failed never takes effect and is never shown, and an Add is \
                 reported as applied only with its welcome";
    of_every_member!(always "truthful-result", about, tells_the_truth)
        .compares(&["valid commits", "messages", "welcomes", "intent"])
        .requirements(&["INT-11", "MEM-7", "MEM-20"])
        .witness("the log holds a message that has not taken effect", a_message_came_too_late)
}

fn tells_the_truth(facts: &Facts, member: &Member) -> bool {
    member.told().all(|(intent, ending)| match ending {
        // Whether it took effect or had nothing to do is for `ends-for-cause` to judge.
        Ending::Applied => facts.history.stays.iter().all(|&stay| {
            let is_its_add = stay.was_added() && facts.node.log[stay.anchor].intent == intent;
            !is_its_add || facts.welcome_for(stay).is_some()
        }),
        Ending::Refused | Ending::Failed => {
            !facts.history.effective.contains(intent)
                && facts.state.members.iter().all(|reader| !reader.queue.shown.contains(&intent))
        }
        Ending::Abandoned => true,
    })
}

fn a_message_came_too_late(model: &Membership, state: &State) -> bool {
    let Facts { node, history, .. } = Facts::of(model, state);
    node.log.iter().any(|(at, it)| it.kind == Kind::Message && !history.messages.contains(at))
}

pub(super) fn ends_for_cause() -> Property<Membership> {
    let about = "An intent is applied if it took effect or had nothing to do, and otherwise ends only \
                 with its stay. It is abandoned only if the member cannot know";
    of_every_member!(every_step "ends-for-cause", about, endings_stand_and_have_causes)
        .compares(&["members", "intent"])
        .requirements(&["MEM-9", "MEM-19", "MEM-24", "MEM-26"])
        .witness("the loser of a race for one change has nothing to do", a_loser_has_nothing_to_do)
}

fn endings_stand_and_have_causes(facts: &Facts, was: &Member, is: &Member) -> bool {
    let stand = was.told().all(|(intent, ending)| is.endings[intent.index()] == Some(ending));
    let mut new = is.told().filter(|(intent, _)| was.endings[intent.index()].is_none());
    stand && new.all(|(intent, ending)| has_cause(facts, was, is, intent, ending))
}

fn has_cause(facts: &Facts, was: &Member, is: &Member, intent: IntentId, ending: Ending) -> bool {
    let Facts { model, state, node, history } = facts;
    let has_stopped = was.standing == Standing::Active && is.standing != Standing::Active;
    match ending {
        Ending::Applied => {
            let members = model.members_after(node, history.commits_up_to(is.queue.cursor));
            history.effective.contains(intent) || model.call(intent).request.is_met_by(members)
        }
        Ending::Refused => was.standing != Standing::Active,
        Ending::Failed => has_stopped,
        Ending::Abandoned => {
            let lost = state.lost.unwrap_or_default();
            let has_seen_loss = state.was_restored(is.id())
                && lost.iter().any(|at| is.anchor < at && at <= is.queue.cursor);
            let was_published =
                was.open_intents().any(|it| it.id() == intent && it.status == Status::Published);
            let may_lie_ahead = was_published && is.standing == Standing::Forked;
            has_stopped && has_seen_loss && (was.inherited.contains(intent) || may_lie_ahead)
        }
    }
}

fn a_loser_has_nothing_to_do(model: &Membership, state: &State) -> bool {
    let Facts { node, history, .. } = Facts::of(model, state);
    state.members.iter().flat_map(Member::told).any(|(intent, ending)| {
        ending == Ending::Applied
            && !history.effective.contains(intent)
            && node.log.iter().any(|(_, envelope)| envelope.intent == intent)
    })
}

pub(super) fn stopping_ends_intents() -> Property<Membership> {
    let about = "A member that is removed or forked has no open intent";
    of_every_member!(always "stopping-ends-intents", about, has_open_intents_only_if_active)
        .compares(&["standing", "intent"])
        .requirements(&["MEM-19", "MEM-24"])
        .witness("a member has an open intent, and no leaf", an_intent_has_outlived_its_leaf)
}

fn has_open_intents_only_if_active(_: &Facts, member: &Member) -> bool {
    member.standing == Standing::Active || member.open_intents().next().is_none()
}

fn an_intent_has_outlived_its_leaf(model: &Membership, state: &State) -> bool {
    let members = Facts::of(model, state).history.members;
    state.members.iter().any(|it| !members.contains(it.id()) && it.open_intents().count() > 0)
}

pub(super) fn every_intent_ends() -> Property<Membership> {
    let about = "In the end every caller has been told a result for good";
    of_every_member!(eventually "every-intent-ends", about, has_told_every_caller)
        .compares(&["standing", "intent"])
        .requirements(&["INT-16", "MEM-19"])
        .witness("a member has an open intent, and no leaf", an_intent_has_outlived_its_leaf)
}

/// A restored file has no record of the calls that were made after it was copied.
fn has_told_every_caller(facts: &Facts, member: &Member) -> bool {
    let made = (0..facts.state.calls).map(IntentId);
    let mut own = made.filter(|&intent| facts.model.call(intent).caller == member.id());
    member.queue.intents.is_empty()
        && (facts.state.was_restored(member.id())
            || own.all(|intent| member.endings[intent.index()].is_some()))
}
