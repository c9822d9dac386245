//! Generated states a second, on one thread, beside a fixed-size two-phase commit on stateright.

use std::time::Instant;

use criterion::{Bencher, BenchmarkId, Criterion, SamplingMode, Throughput};
use lockstep_model::Query;
use stateright::{Checker, Model, Property};

type Bounds = &'static [(&'static str, &'static str)];

/// Every time is that of so many generated states.
const STATES: u64 = 1_000_000;

/// Each has enough states for the time to set a search up not to count.
const SCENARIOS: [(&str, &str, Bounds); 8] = [
    ("intents", "race", &[("faults", "4")]),
    ("guard", "swap", &[("faults", "4"), ("attempts", "3")]),
    ("seam", "v3-overlap", &[]),
    ("connection", "resume", &[("messages", "5")]),
    ("callbacks", "merge", &[("faults", "2")]),
    ("registry", "mixed", &[]),
    ("membership", "restore", &[("faults", "2")]),
    ("backend", "deep-servers", &[]),
];

pub(crate) fn all(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("models");
    group.throughput(Throughput::Elements(STATES)).sampling_mode(SamplingMode::Flat);
    let one_thread =
        rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    for (name, scenario, bounds) in SCENARIOS {
        let model = lockstep_model::Model::named(name).expect("it is built in");
        let mut query =
            Query::new("reference").set("scenario", scenario).safety_only().no_symmetry();
        for (key, value) in bounds {
            query = query.set(key, value);
        }
        if cfg!(debug_assertions) {
            query = query.max_states(1_000);
        }
        // With one invariant, what is left is the cost of the states themselves.
        let properties = model.info().properties;
        let first = properties.iter().find(|it| it.kind == "safety").expect("it has an invariant");
        for (invariants, query) in [("all", query.clone()), ("one", query.property(first.name))] {
            let search =
                || one_thread.install(|| model.check(&query)).expect("it is valid").generated;
            let id = BenchmarkId::new(name, invariants);
            group.bench_function(id, |bencher| time_searches(bencher, search));
        }
    }

    let managers = if cfg!(debug_assertions) { 3 } else { 7 };
    let search = || TwoPhaseCommit(managers).checker().spawn_dfs().join().state_count();
    group.bench_function("two-phase commit", |bencher| time_searches(bencher, search));
}

/// `search` returns how many states it has generated. The time is scaled to `STATES` of them.
fn time_searches(bencher: &mut Bencher, search: impl Fn() -> usize) {
    bencher.iter_custom(|rounds| {
        let started = Instant::now();
        let generated: usize = (0..rounds).map(|_| search()).sum();
        started.elapsed().mul_f64((rounds * STATES) as f64 / generated as f64)
    });
}

/// Gray and Lamport's protocol, with these many resource managers.
struct TwoPhaseCommit(usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Stage {
    #[default]
    Working,
    Prepared,
    Committed,
    Aborted,
}

/// The coordinator's decision stands for its message. The sets have a bit for each manager.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    managers: [u8; 11],
    decision: u8,
    prepared_sent: u16,
    prepared_heard: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Hear(usize),
    Decide(Stage),
    Become(usize, Stage),
}

impl Model for TwoPhaseCommit {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let undecided = state.decision == Stage::Working as u8;
        let mut offer = |enabled: bool, action| actions.extend(enabled.then_some(action));
        offer(
            undecided && state.prepared_heard == (1 << self.0) - 1,
            Action::Decide(Stage::Committed),
        );
        offer(undecided, Action::Decide(Stage::Aborted));
        for manager in 0..self.0 {
            let working = state.managers[manager] == Stage::Working as u8;
            offer(undecided && state.prepared_sent & (1 << manager) != 0, Action::Hear(manager));
            offer(working, Action::Become(manager, Stage::Prepared));
            offer(working, Action::Become(manager, Stage::Aborted));
            for told in [Stage::Committed, Stage::Aborted] {
                offer(state.decision == told as u8, Action::Become(manager, told));
            }
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        match action {
            Action::Hear(manager) => next.prepared_heard |= 1 << manager,
            Action::Decide(stage) => next.decision = stage as u8,
            Action::Become(manager, stage) => {
                next.managers[manager] = stage as u8;
                next.prepared_sent |= u16::from(stage == Stage::Prepared) << manager;
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        fn count(model: &TwoPhaseCommit, state: &State, stage: Stage) -> usize {
            state.managers[..model.0].iter().filter(|&&manager| manager == stage as u8).count()
        }
        vec![
            Property::sometimes("all abort", |model, state| {
                count(model, state, Stage::Aborted) == model.0
            }),
            Property::sometimes("all commit", |model, state| {
                count(model, state, Stage::Committed) == model.0
            }),
            Property::always("consistent", |model, state| {
                count(model, state, Stage::Aborted) == 0
                    || count(model, state, Stage::Committed) == 0
            }),
        ]
    }
}
