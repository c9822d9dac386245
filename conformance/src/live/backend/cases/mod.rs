//! The cases. Each one sets a scene and waits for what must come. The rig and the monitor judge the rest.

mod admission;
mod bounds;
mod isolation;
mod liveness;
mod publish;
mod query;
mod random;
mod streams;

use futures_util::future::LocalBoxFuture;

use super::rig::Rig;
use crate::harness::Judged;
use crate::harness::random::rng_for;

pub(super) struct Case {
    pub(super) id: String,
    pub(super) requirements: &'static [&'static str],
    pub(super) pace: Pace,
    /// A random schedule has none, and follows from its id.
    written: Option<fn(&mut Rig) -> LocalBoxFuture<'_, Judged>>,
    /// That of the file that holds it.
    source: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// It waits for the backend's timers.
    Timed,
    Quick,
    /// It goes up to one of the backend's limits.
    Heavy,
}

impl Case {
    pub(super) async fn play(&self, rig: &mut Rig) -> Judged {
        match self.written {
            Some(play) => play(rig).await,
            None => random::play(rig, rng_for(&self.id)).await,
        }
    }

    /// A text that changes when the case does.
    pub(super) fn fingerprint(&self) -> String {
        format!("{} {:?} {}", self.id, self.requirements, self.source.replace('\r', ""))
    }
}

/// A case is named for its function.
macro_rules! cases {
    ($($pace:ident $module:ident::$name:ident [$($requirement:literal),+]),* $(,)?) => {
        vec![$(Case {
            id: concat!("node-backend-", stringify!($name)).replace('_', "-"),
            requirements: &[$($requirement),+],
            pace: Pace::$pace,
            written: Some(|rig| Box::pin($module::$name(rig))),
            source: include_str!(concat!(stringify!($module), ".rs")),
        }),*]
    };
}

pub(super) fn all(seed: u64, schedules: u32) -> Vec<Case> {
    let mut all = cases![
        Quick bounds::configuration ["BKD-33"],
        Quick publish::ids_are_unique ["BKD-1"],
        Quick publish::ids_do_not_change ["BKD-1"],
        Quick publish::later_publish_comes_later ["BKD-2"],
        Quick publish::concurrent_publishes ["BKD-3", "BKD-5"],
        Quick publish::own_writes ["BKD-4"],
        Quick publish::payload_is_kept ["BKD-6"],
        Quick publish::topic_follows_payload ["BKD-6"],
        Quick publish::one_time_for_a_request ["BKD-6"],
        Quick publish::commits_are_marked ["BKD-6"],
        Quick publish::commits_never_expire ["BKD-6"],
        Quick publish::all_or_nothing ["BKD-7"],
        Quick publish::metas_in_order ["BKD-8"],
        Quick publish::duplicate ["BKD-9"],
        Quick publish::duplicate_in_one_request ["BKD-8", "BKD-9"],
        Quick publish::concurrent_duplicates ["BKD-9"],
        Quick publish::duplicate_in_another_encoding ["BKD-6", "BKD-9"],
        Quick publish::near_duplicate ["BKD-6", "BKD-9"],
        Quick admission::lowest_failing_index ["BKD-10"],
        Quick admission::no_payload ["BKD-10", "BKD-11"],
        Quick admission::not_mls ["BKD-10", "BKD-11"],
        Quick admission::short_group_id ["BKD-10", "BKD-11"],
        Quick admission::malformed_welcome ["BKD-10", "BKD-11"],
        Quick admission::malformed_log_entry ["BKD-10", "BKD-11"],
        Quick admission::no_further_checks ["BKD-11"],
        Quick admission::public_messages ["BKD-6", "BKD-11"],
        Quick admission::signature_by_another_key ["BKD-10", "BKD-12"],
        Quick admission::signature_covers_every_field ["BKD-12"],
        Quick admission::key_of_small_order ["BKD-12"],
        Quick admission::log_entry_signature ["BKD-12"],
        Quick query::cursor_is_exclusive ["BKD-14"],
        Quick query::limit_counts_all_topics ["BKD-14"],
        Quick query::full_last_page ["BKD-14"],
        Heavy query::default_limit ["BKD-15"],
        Heavy query::limit_is_clamped ["BKD-15"],
        Quick query::repeated_topic ["BKD-16"],
        Quick query::key_packages_are_not_paged ["BKD-17"],
        Quick query::newest_is_the_head ["BKD-18"],
        Quick query::duplicate_is_not_new ["BKD-9", "BKD-18"],
        Quick query::newest_leaves_out_empty_topics ["BKD-18"],
        Quick query::newest_has_the_envelope_if_asked ["BKD-18"],
        Quick query::malformed_topics ["BKD-19"],
        Quick query::highest_cursor ["BKD-19"],
        Quick streams::started_first ["BKD-20"],
        Quick streams::history_then_live ["BKD-22", "BKD-24"],
        Quick streams::resume_from_a_cursor ["BKD-24"],
        Quick streams::publish_during_catch_up ["BKD-24"],
        Quick streams::targets ["BKD-22"],
        Quick streams::updates_in_order ["BKD-22"],
        Quick streams::add_again ["BKD-23"],
        Quick streams::remove ["BKD-23"],
        Quick streams::reset ["BKD-23"],
        Quick streams::update_ids ["BKD-21"],
        Quick streams::topic_named_twice ["BKD-21"],
        Quick streams::unset_request ["BKD-21"],
        Quick streams::malformed_update ["BKD-19"],
        Quick streams::half_close ["BKD-29"],
        Quick streams::no_topic_left ["BKD-29"],
        Heavy streams::fair_catch_up ["BKD-31"],
        Quick streams::static_stream ["BKD-24", "BKD-30"],
        Quick streams::static_refusals ["BKD-30"],
        Quick isolation::kinds_are_apart ["BKD-14", "BKD-24"],
        Quick isolation::streams_are_apart ["BKD-24"],
        Quick liveness::pong ["BKD-26"],
        Timed liveness::idle_ping ["BKD-25"],
        Timed liveness::missed_pong ["BKD-27"],
        Timed liveness::static_keepalive ["BKD-25", "BKD-30"],
        Quick liveness::whole_burst ["BKD-28", "BKD-33"],
        Timed liveness::ping_rate ["BKD-28"],
        Timed liveness::update_rate ["BKD-28"],
        Heavy bounds::envelope_size ["BKD-10", "BKD-13", "BKD-33"],
        Heavy bounds::envelope_count ["BKD-10", "BKD-13"],
        Heavy bounds::publish_topics ["BKD-13", "BKD-33"],
        Heavy bounds::request_size ["BKD-32", "BKD-33"],
        Heavy bounds::query_topics ["BKD-13", "BKD-33"],
        Heavy bounds::newest_topics ["BKD-13", "BKD-33"],
        Heavy bounds::update_lists ["BKD-13", "BKD-33"],
        Heavy bounds::stream_topics ["BKD-13", "BKD-33"],
        Heavy bounds::static_topics ["BKD-13", "BKD-33"],
    ];
    all.extend((1..=schedules).map(|number| Case {
        id: format!("node-backend-random-{seed}-{number}"),
        requirements: &["BKD-9", "BKD-14", "BKD-22", "BKD-23", "BKD-24"],
        pace: Pace::Quick,
        written: None,
        source: include_str!("random.rs"),
    }));
    all
}
