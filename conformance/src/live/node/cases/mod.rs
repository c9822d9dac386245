//! The cases. Each one sets a scene and waits for what must come. The monitors judge the rest.

mod delivery;
mod liveness;
mod races;
mod requests;
mod schedules;

use futures_util::future::BoxFuture;
use lockstep_reference::subscribe::{Binding, Mutate, Topic};

use super::fixture::Fixture;
use crate::harness::Judged;

#[derive(Clone)]
pub(super) struct Case {
    pub(super) id: String,
    pub(super) requirements: &'static [&'static str],
    pub(super) pace: Pace,
    /// Which random schedule this is, or 0.
    pub(super) schedule: u32,
    pub(super) play: fn(Fixture) -> BoxFuture<'static, Judged>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// It is judged by the clock too.
    Timed,
    /// It must come before the busy ones.
    Early,
    Busy,
}

/// A case is named for its function.
macro_rules! cases {
    ($($pace:ident $module:ident::$name:ident [$($requirement:literal),+]),* $(,)?) => {
        vec![$(Case {
            id: concat!("node-", stringify!($name)).replace('_', "-"),
            requirements: &[$($requirement),+],
            pace: Pace::$pace,
            schedule: 0,
            play: |fixture| Box::pin($module::$name(fixture)),
        }),*]
    };
}

pub(super) fn all(binding: Binding, schedules: u32) -> Vec<Case> {
    let mut all = cases![
        Busy requests::started_first ["SUB-1"],
        Busy requests::any_request_first ["SUB-2"],
        Busy requests::unknown_request ["SUB-2"],
        Busy requests::unknown_version ["SUB-2", "SUB-26"],
        Busy requests::acknowledgements ["SUB-3", "SUB-5"],
        Busy requests::id_zero ["SUB-6", "SUB-26"],
        Busy requests::id_reuse ["SUB-6"],
        Busy requests::duplicate_adds ["SUB-7"],
        Busy requests::re_add ["SUB-8"],
        Busy requests::reset ["SUB-3", "SUB-8"],
        Busy requests::remove_topic ["SUB-4", "SUB-5"],
        Busy requests::replay_after_remove ["SUB-4", "SUB-9"],
        Busy requests::bad_topics ["SUB-25", "SUB-26"],
        Busy requests::topic_kinds ["SUB-25"],
        Busy requests::huge_cursor ["SUB-10", "SUB-26"],
        Busy requests::history_of_live_topic ["SUB-20"],
        Busy requests::too_many_adds ["SUB-29"],
        Busy delivery::history_then_live ["SUB-9", "SUB-10", "SUB-14", "SUB-16"],
        Busy delivery::cursors ["SUB-9", "SUB-10"],
        Busy delivery::future_cursor ["SUB-10"],
        Busy delivery::add_mid_stream ["SUB-9", "SUB-14"],
        Busy delivery::overlapping_waves ["SUB-14", "SUB-16", "SUB-18"],
        Busy delivery::live_order ["SUB-11"],
        Busy delivery::kinds_apart ["SUB-9", "SUB-25"],
        Busy delivery::long_history ["SUB-9", "SUB-18"],
        Busy delivery::many_topics ["SUB-9", "SUB-16"],
        Busy delivery::large_messages ["SUB-9"],
        Busy delivery::frame_size ["SUB-30"],
        Busy delivery::streams_apart ["SUB-4", "SUB-9"],
        Busy delivery::resume ["SUB-9", "SUB-10"],
        Busy delivery::history_only ["SUB-19"],
        Busy races::seam ["SUB-9", "SUB-10", "SUB-15"],
        Busy races::other_topics_flow ["SUB-17"],
        Busy races::id_collision ["SUB-6"],
        Busy races::id_collision_without_adds ["SUB-6"],
        Busy races::add_during_history ["SUB-20"],
        Busy races::remove_mid_wave ["SUB-4", "SUB-18"],
        Busy races::reset_mid_wave ["SUB-3", "SUB-9", "SUB-14"],
        Busy races::concurrent_writes ["SUB-9", "SUB-11"],
        Busy liveness::client_ping ["SUB-24"],
        Busy liveness::half_close ["SUB-21"],
        Busy liveness::bounded_catch_up ["SUB-19", "SUB-21"],
        Timed liveness::idle_ping ["SUB-22"],
        Timed liveness::traffic_postpones_ping ["SUB-22"],
        Timed liveness::requests_do_not_postpone_ping ["SUB-22"],
        Timed liveness::silent_client ["SUB-23"],
        Timed liveness::wrong_pong ["SUB-23"],
        Timed liveness::stays_open ["SUB-23", "SUB-26"],
    ];
    all.extend(match binding {
        Binding::V3 => cases![Busy delivery::wave_order ["SUB-13"]],
        _ => cases![
            Busy delivery::wave_order ["SUB-12"],
            Busy delivery::empty_cursor ["SUB-9"],
            Early delivery::unnamed_originator ["SUB-9"],
            Busy delivery::vector_cursor ["SUB-9", "SUB-10", "SUB-12"],
        ],
    });
    all.extend((1..=schedules).map(|schedule| Case {
        id: format!("node-random-{schedule}"),
        requirements: &["SUB-5", "SUB-9", "SUB-10", "SUB-11", "SUB-14", "SUB-15", "SUB-16"],
        pace: Pace::Busy,
        schedule,
        play: |fixture| Box::pin(schedules::random(fixture)),
    }));
    all
}

fn remove(mutate_id: u64, topic: &Topic) -> Mutate {
    Mutate { mutate_id, removes: vec![topic.clone()], ..Mutate::default() }
}

/// Removes what `mutate` adds, so that it replays.
fn resetting(mutate: Mutate) -> Mutate {
    Mutate { removes: mutate.adds.iter().map(|add| add.topic.clone()).collect(), ..mutate }
}

fn history(mutate: Mutate) -> Mutate {
    Mutate { history_only: true, ..mutate }
}
