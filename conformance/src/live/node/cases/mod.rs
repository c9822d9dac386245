//! The cases. Each one sets a scene and waits for what must come. The monitors judge the rest.

mod delivery;
mod liveness;
mod races;
mod refusals;
mod requests;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use lockstep_reference::subscribe::{Binding, Mutate, Topic};
use serde_json::Value;

use super::fixture::Fixture;
use super::schedule::{self, Drawn, KIND, Schedule};
use crate::harness::lines::Lines;
use crate::harness::{Error, Judged, Line, json};
use crate::vectors;

#[derive(Clone)]
pub(super) struct Case {
    pub(super) id: String,
    pub(super) requirements: Vec<String>,
    pub(super) pace: Pace,
    pub(super) play: Play,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// It is judged by the clock too.
    Timed,
    /// It must come before the busy ones.
    Early,
    Busy,
    /// It may keep the node from all else for a while, so it comes last.
    Heavy,
}

#[derive(Clone)]
pub(super) enum Play {
    /// A function, and the source of the file that holds it.
    Written(fn(Fixture) -> BoxFuture<'static, Judged>, &'static str),
    Random(Drawn),
    Saved(Arc<Schedule>),
}

impl Case {
    pub(super) fn random(drawn: Drawn) -> Self {
        Self {
            id: drawn.id.clone(),
            requirements: drawn.family.requirements.iter().map(|&id| id.into()).collect(),
            pace: Pace::Busy,
            play: Play::Random(drawn),
        }
    }

    fn saved(Line { id, kind, requirements, input, expect, .. }: Line) -> Result<Self, String> {
        if kind != KIND {
            let kind = json::excerpt(&kind);
            return Err(format!("a node is tested with cases of the kind `{KIND}`, not `{kind}`"));
        }
        match &expect {
            Value::Null => {}
            Value::Object(fields) => {
                if let Some(field) = fields.keys().next() {
                    return Err(format!("expect: unknown field `{}`", json::excerpt(field)));
                }
            }
            _ => return Err("expect: the monitors judge a schedule, so this must be {}".into()),
        }
        let play = Play::Saved(Schedule::parse(&input)?.into());
        Ok(Self { id, requirements, pace: Pace::Busy, play })
    }

    /// A text that changes when the case does.
    pub(super) fn fingerprint(&self) -> String {
        let content = match &self.play {
            Play::Written(_, source) => source.replace('\r', ""),
            // The first schedule of a family stands for the way in which all of them are drawn.
            Play::Random(drawn) if drawn.number == 1 => {
                json::to_value(&drawn.schedule()).to_string()
            }
            Play::Random(_) => String::new(),
            Play::Saved(schedule) => json::to_value(&**schedule).to_string(),
        };
        format!("{} {:?} {content}", self.id, self.requirements)
    }
}

impl Play {
    pub(super) async fn on(&self, fixture: Fixture) -> Judged {
        match self {
            Self::Written(function, _) => function(fixture).await,
            Self::Random(drawn) => schedule::play(&fixture, &drawn.schedule()).await,
            Self::Saved(schedule) => schedule::play(&fixture, schedule).await,
        }
    }
}

/// The schedules of a file, or of every `.jsonl` file under a directory.
pub(super) fn saved(path: &Path) -> Result<Vec<Case>, Error> {
    let mut cases = Vec::new();
    let mut ids = BTreeSet::new();
    for file in vectors::files(path)? {
        let text = BufReader::new(File::open(&file).map_err(Error::io(&file))?);
        for (line, value) in Lines::new(text).json() {
            let at = |problem| Error::Line { path: file.clone(), line, problem };
            let value = value.map_err(|error| error.at(&file, line))?;
            let case = vectors::parse_line(value).and_then(Case::saved).map_err(at)?;
            if !ids.insert(case.id.clone()) {
                return Err(at(format!("the id `{}` is used twice", case.id)));
            }
            cases.push(case);
        }
    }
    if cases.is_empty() {
        return Err(Error::NoVectors(path.into()));
    }
    Ok(cases)
}

/// A case is named for its function.
macro_rules! cases {
    ($($pace:ident $module:ident::$name:ident [$($requirement:literal),+]),* $(,)?) => {
        vec![$(Case {
            id: concat!("node-", stringify!($name)).replace('_', "-"),
            requirements: vec![$($requirement.into()),+],
            pace: Pace::$pace,
            play: Play::Written(
                |fixture| Box::pin($module::$name(fixture)),
                include_str!(concat!(stringify!($module), ".rs")),
            ),
        }),*]
    };
}

pub(super) fn built_in(binding: Binding) -> Vec<Case> {
    let mut all = cases![
        Busy requests::started_first ["SUB-1"],
        Busy requests::any_request_first ["SUB-2", "SUB-42"],
        Busy requests::unknown_request ["SUB-2", "SUB-42"],
        Busy requests::acknowledgements ["SUB-3", "SUB-5"],
        Busy requests::id_reuse ["SUB-6"],
        Busy requests::duplicate_adds ["SUB-7"],
        Busy requests::re_add ["SUB-8"],
        Busy requests::reset ["SUB-3", "SUB-8"],
        Busy requests::remove_topic ["SUB-4", "SUB-5"],
        Busy requests::replay_after_remove ["SUB-4", "SUB-9"],
        Busy requests::history_after_remove ["SUB-3", "SUB-19", "SUB-20"],
        Busy refusals::unknown_version ["SUB-2", "SUB-26"],
        Busy refusals::undecodable_request ["SUB-2"],
        Busy refusals::undecodable_request_status ["SUB-41"],
        Busy refusals::id_zero ["SUB-6", "SUB-26"],
        Busy refusals::bad_topics ["SUB-25", "SUB-26"],
        Busy refusals::topic_kinds ["SUB-25"],
        Busy refusals::malformed_topics ["SUB-47"],
        Busy refusals::huge_cursor ["SUB-10", "SUB-26"],
        Busy refusals::history_of_live_topic ["SUB-20"],
        Busy refusals::several_identities ["SUB-48"],
        Heavy refusals::too_many_adds ["SUB-29"],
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
        Busy delivery::no_needless_frames ["SUB-44"],
        Busy delivery::streams_apart ["SUB-4", "SUB-9"],
        Busy delivery::resume ["SUB-9", "SUB-10"],
        Busy delivery::history_only ["SUB-19"],
        Busy races::seam ["SUB-9", "SUB-10", "SUB-15"],
        Busy races::other_topics_flow ["SUB-17"],
        Busy races::id_collision ["SUB-6"],
        Busy races::id_collision_without_adds ["SUB-6"],
        Busy races::add_during_history ["SUB-20"],
        Busy races::history_during_history ["SUB-20"],
        Busy races::history_during_wave ["SUB-20"],
        Busy races::add_after_cancelled_history ["SUB-20"],
        Busy races::history_ends_at_its_start ["SUB-19"],
        Busy races::nothing_after_remove ["SUB-43"],
        Busy races::remove_mid_wave ["SUB-4", "SUB-18"],
        Busy races::reset_mid_wave ["SUB-3", "SUB-9", "SUB-14"],
        Busy races::concurrent_writes ["SUB-9", "SUB-11"],
        Busy liveness::client_ping ["SUB-24"],
        Busy liveness::half_close ["SUB-21"],
        Busy liveness::bounded_catch_up ["SUB-19", "SUB-21"],
        Timed liveness::idle_ping ["SUB-22", "SUB-45"],
        Timed liveness::traffic_postpones_ping ["SUB-22"],
        Timed liveness::pongs_postpone_ping ["SUB-22"],
        Timed liveness::requests_do_not_postpone_ping ["SUB-22"],
        Timed liveness::silent_client ["SUB-23"],
        Timed liveness::wrong_pong ["SUB-23"],
        Timed liveness::stale_pong ["SUB-23"],
        Timed liveness::pong_deadline ["SUB-41", "SUB-46"],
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
