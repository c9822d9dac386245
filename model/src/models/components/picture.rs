//! How states and events are shown.

use super::{Event, MemberId, State};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &["Alice", NODE];
const NODE: &str = "Node";

pub(super) fn view(state: &State, view: &mut View) {
    view.list("Batch", "proposals", state.batch);
    for (id, member) in (0..).map(MemberId).zip(&state.members) {
        let dictionary = member.dictionary;
        let paused = if member.paused { ", paused" } else { "" };
        view.text(id, "client", format_args!("{}{paused}", member.client));
        let entry = match dictionary.entry {
            _ if !dictionary.migrated => "removed".into(),
            Some(policy) => format!("X for {policy}"),
            None => "without X".into(),
        };
        view.text(id, "registry", entry);
        view.text(id, "X", if dictionary.written { "written" } else { "absent" });
        view.text(id, "floor", if dictionary.raised { "raised" } else { "low" });
    }
}

pub(super) fn place(before: &State, event: &Event) -> Place {
    use Event::*;
    match event {
        SendsSeparately {} | SendsByValue {} | SendsUnchecked {} | SendsUncheckedSeparately {} => {
            Place::between("Alice", NODE)
        }
        Holds { member } | Refuses { member, .. } | Judges { member, .. } => {
            Place::between(NODE, member)
        }
        _ => Place::at(MemberId(before.turn)),
    }
}
