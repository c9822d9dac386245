//! The script of a trace of `membership`.

use lockstep_model::models::intents;
use lockstep_model::models::membership::{
    self, Action as Step, Delivery, Event, Forgery, IntentId, MemberId, Membership, Origin,
    Position,
};
use lockstep_model::{SavedTrace, UsageError};

use super::{Cue, Part, Reply, Request, Script, Taken};
use super::{has_won, key_update, name, publish, setup, take, text_of};
use crate::areas::client_protocol::Action;
use crate::live::client::group::{ALICE, CAROL};
use crate::live::client::history::Who;
use crate::live::client::network::WelcomeFate;

/// The claims that a stay is not missed, which shows only if the stay has a message.
const ABOUT_LOST_STAYS: [&str; 2] = ["stays-in-order", "no-welcome-lost"];

pub(super) fn script(saved: &SavedTrace) -> Result<Script, UsageError> {
    let (model, actions, requirements) =
        membership::membership().schedule(saved, &saved.query())?;
    let steps = take(&model, &actions);
    let mut writer = Writer {
        model: &model,
        steps: &steps,
        messages: Vec::new(),
        super_admins: Vec::new(),
        lost_stays: Vec::new(),
    };
    if let Some(last) = steps.last().filter(|_| ABOUT_LOST_STAYS.contains(&saved.property())) {
        writer.lost_stays = lost_stays(last);
    }
    let mut cues = Vec::new();
    for (index, Taken { before, after, .. }) in steps.iter().enumerate() {
        for (_, welcome) in after.node.welcomes().skip(before.node.welcomes().count()) {
            cues.push((index, Cue::CountWelcome { who: name(welcome.to) }));
        }
        cues.extend(writer.cues(index).into_iter().map(|cue| (index, cue)));
    }

    let window = super::window_to_scale(model.bounds.window, &cues);
    let needs_peer = window.is_some() || !writer.lost_stays.is_empty();
    Ok(Script {
        cues,
        members: model.everyone().map(name).collect(),
        setup: setup(model.bounds.founders, usize::from(needs_peer)),
        super_admins: writer.super_admins,
        window,
        lost_stays: writer.lost_stays,
        requirements,
    })
}

struct Writer<'a> {
    model: &'a Membership,
    steps: &'a [Taken<Membership>],
    /// The calls so far that are messages.
    messages: Vec<IntentId>,
    super_admins: Vec<Who>,
    lost_stays: Vec<(Who, Position)>,
}

impl Writer<'_> {
    fn cues(&mut self, index: usize) -> Vec<Cue> {
        let Taken { before, action, after, .. } = &self.steps[index];
        let cue = match *action {
            Step::Call(intent) => self.call(intent),
            Step::Publish(id, delivery) => return self.publish(index, id, delivery),
            Step::Receive(id) => {
                Cue::Read { who: name(id), cursor: after.members[id.index()].queue.cursor }
            }
            Step::SendWelcome(id, anchor, delivery) => {
                return self.send_welcome(index, id, anchor, delivery);
            }
            Step::ReadWelcomes(id, None) => Cue::ReadWelcomes { who: name(id), only: None },
            // A member that stops at that welcome is as one that has not been given it.
            Step::ReadWelcomes(id, Some(failing))
                if after.members[id.index()].welcome_cursor < failing =>
            {
                let earlier = after.node.welcomes().filter(|&(at, it)| it.to == id && at < failing);
                Cue::ReadWelcomes { who: name(id), only: Some(earlier.count()) }
            }
            Step::ReadWelcomes(..) => Cue::Impossible(
                "only something inside a client fails one welcome, and lets a later one succeed",
            ),
            // After a replica that lags, the cursor is still short of the anchor.
            Step::Join(id, _) => {
                Cue::Join { who: name(id), cursor: after.members[id.index()].queue.cursor }
            }
            Step::NewPackage(_) => {
                Cue::Impossible("only the client decides when it replaces its key package")
            }
            Step::Upload(_, Delivery::Ok) => {
                Cue::Leave("the node takes any upload of the client's")
            }
            Step::Upload(..) => Cue::Impossible("the runner fails no upload of a key package"),
            Step::GracePasses(_) => Cue::Impossible("that is a timer inside the client"),
            Step::Crash(id) => Cue::Crash { who: name(id) },
            Step::Backup(id) => Cue::BackUp { who: name(id) },
            Step::Restore(id) => {
                Cue::Restore { who: name(id), cursor: after.members[id.index()].queue.cursor }
            }
            Step::Intrude if self.model.next_forgery(before) == Some(Forgery::Garbage) => {
                Cue::GarbageWelcome { who: CAROL }
            }
            Step::Intrude => Cue::Impossible("the runner forges no envelope and no welcome"),
        };
        vec![cue]
    }

    fn call(&mut self, intent: IntentId) -> Cue {
        let call = self.model.call(intent);
        let who = name(call.caller);
        let request = match call.request {
            membership::Request::Message => {
                self.messages.push(intent);
                Request::Do(Action::send(text_of(intent)))
            }
            membership::Request::Rotate => Request::Do(key_update(intent)),
            membership::Request::Add(newcomer) => Request::Add(name(newcomer)),
            membership::Request::Remove(member) => {
                if name(member) == ALICE || self.is_removed(call.caller) {
                    return Cue::Impossible(
                        "only a super admin may remove others, and nobody may remove a super admin",
                    );
                }
                if !self.model.founders().contains(call.caller) {
                    return Cue::Impossible(
                        "only a super admin may remove others, and no newcomer is one",
                    );
                }
                if who != ALICE && !self.super_admins.contains(&who) {
                    self.super_admins.push(who);
                }
                Request::Remove(name(member))
            }
        };
        Cue::Call { who, intent, request }
    }

    /// Whether the trace has a call to remove this member.
    fn is_removed(&self, member: MemberId) -> bool {
        self.steps.iter().any(|step| {
            matches!(step.action, Step::Call(intent)
                if self.model.call(intent).request == membership::Request::Remove(member))
        })
    }

    /// This model takes a request and its reply in one step.
    fn publish(&self, index: usize, id: MemberId, delivery: Delivery) -> Vec<Cue> {
        let Taken { before, events, after, .. } = &self.steps[index];
        let who = name(id);
        let cue = publish(who, events.iter().filter_map(of_queue), &self.messages);
        let Cue::Publish { sends: Some(attempt), .. } = cue else { return vec![cue] };
        let mut cues = vec![cue];
        let end = after.node.log.end();
        if delivery != Delivery::RequestLost {
            let wins = has_won(&before.node.log, &after.node.log);
            let part = if attempt.is_message { Part::Message } else { Part::Commit { wins } };
            cues.push(Cue::Store { who, part, end });
        }
        if let membership::Request::Add(newcomer) = self.model.call(attempt.intent).request
            && end > before.node.log.end()
        {
            let fate = self.fate_until_sent(index, id, end);
            cues.push(Cue::RouteWelcomes { who, to: name(newcomer), fate });
            if self.lost_stays.iter().any(|&(_, anchor)| anchor == end) {
                cues.push(Cue::MarkStay { anchor: end });
            }
        }
        let reply = if delivery == Delivery::Ok { Reply::Ok } else { Reply::Lost };
        cues.push(Cue::Reply { who, reply, last_of: None });
        cues
    }

    fn send_welcome(
        &self,
        index: usize,
        id: MemberId,
        anchor: Position,
        delivery: Delivery,
    ) -> Vec<Cue> {
        let node = &self.steps[index].after.node;
        let Some(membership::Request::Add(newcomer)) = self.model.request_at(node, anchor) else {
            return vec![Cue::Impossible("the welcome is of no Add")];
        };
        let fate = match delivery {
            Delivery::Ok => WelcomeFate::Delayed,
            Delivery::RequestLost => WelcomeFate::RequestLost,
            Delivery::ReplyLost => WelcomeFate::ReplyLost,
        };
        vec![Cue::SendWelcome { who: name(id), to: name(newcomer), anchor, fate }]
    }

    /// A client sends a welcome as soon as it can, and the trace may send it much later. The node says
    /// ok and keeps it back, unless the trace turns on the adder's still owing it. Then it is lost.
    fn fate_until_sent(&self, index: usize, adder: MemberId, anchor: Position) -> WelcomeFate {
        let intent = self.steps[index].after.node.log[anchor].intent;
        for Taken { action, events, .. } in &self.steps[index + 1..] {
            let is_still_owed = match *action {
                Step::SendWelcome(_, sent, Delivery::Ok) if sent == anchor => {
                    if events.iter().any(|event| matches!(event, Event::WelcomeStored { .. })) {
                        return WelcomeFate::Delayed;
                    }
                    true
                }
                Step::SendWelcome(_, sent, _) => sent == anchor,
                Step::Crash(id) | Step::Backup(id) | Step::Restore(id) => id == adder,
                _ => events.iter().any(|event| match *event {
                    Event::Removed { member } | Event::Forked { member } => member == adder,
                    Event::Applied { intent: applied } => applied == intent,
                    _ => false,
                }),
            };
            if is_still_owed {
                return WelcomeFate::RequestLost;
            }
        }
        WelcomeFate::Delayed
    }
}

fn of_queue(event: &Event) -> Option<&intents::Event> {
    if let Event::Queue { event } = event { Some(event) } else { None }
}

/// The later stays whose welcome a member has been given, and has neither kept nor joined by.
fn lost_stays(last: &Taken<Membership>) -> Vec<(Who, Position)> {
    let mut stays = Vec::new();
    for (id, welcome) in last.after.node.welcomes() {
        let was = &last.before.members[welcome.to.index()];
        let is = &last.after.members[welcome.to.index()];
        let is_given = welcome.origin == Origin::Add && id <= is.welcome_cursor;
        let is_open = is.kept.contains(id) && welcome.anchor > is.anchor;
        if is_given && !is_open && welcome.anchor > was.anchor && welcome.anchor != is.anchor {
            stays.push((name(welcome.to), welcome.anchor));
        }
    }
    stays
}
