//! The set of cases for a live client, and a run of them.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;

use super::cases::{self, Case};
use super::queue::Queue;
use super::random::{FAMILIES, Schedule, Search, play_saved, saved};
use super::stage::Limits;
use super::trial::Trial;
use crate::areas::client_protocol::KIND;
use crate::harness::json::to_value;
use crate::harness::random::{deal, id, rng_for};
use crate::harness::{Adapter, CaseResult, Error, Family, Judged, Level, Report};
use crate::harness::{Session, Status, SuiteId};
use crate::vectors::{choose, unknown_names};

/// The id of a schedule that is given as text.
const GIVEN: &str = "client-random-given";

/// The cases that test a live client.
pub struct ClientSuite {
    cases: Vec<Entry>,
    left_out: Vec<String>,
    /// Of every case, selected or not.
    fingerprints: Vec<String>,
    /// The least level at which a case is judged.
    level: Level,
    /// The ids of the cases whose failure is known.
    excused: BTreeSet<String>,
}

struct Entry {
    id: String,
    requirements: Vec<String>,
    source: Source,
}

enum Source {
    Written(&'static Case),
    Random(&'static Family<Schedule>),
    Saved(Schedule),
}

impl ClientSuite {
    /// The written cases. A default run of the command adds [random schedules](Self::with_schedules).
    pub fn built_in() -> Self {
        let cases =
            cases::all().map(|case| Entry::new(case.id, case.requirements, Source::Written(case)));
        Self::of(cases.collect(), cases::fingerprints().collect())
    }

    /// The saved schedules of a file, or of every `.jsonl` file under a directory.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut cases = Vec::new();
        let mut fingerprints = Vec::new();
        for (line, schedule) in saved::read(path)? {
            fingerprints.push(format!("{} {:?} {}", line.id, line.requirements, line.input));
            cases.push(Entry::new(&line.id, &line.requirements, Source::Saved(schedule)));
        }
        Ok(Self::of(cases, fingerprints))
    }

    /// One schedule, given as the JSON of a saved schedule's `input`.
    pub fn of_schedule(json: &str) -> Result<Self, Error> {
        let input =
            serde_json::from_str(json).map_err(|error| Error::BadSchedule(error.to_string()))?;
        let schedule = Schedule::parse(&input).map_err(Error::BadSchedule)?;
        // The rules that the monitor applies to any schedule.
        let case = Entry::new(GIVEN, &["INT-5", "INT-10", "INT-11"], Source::Saved(schedule));
        Ok(Self::of(vec![case], vec![format!("{GIVEN} {input}")]))
    }

    fn of(cases: Vec<Entry>, fingerprints: Vec<String>) -> Self {
        Self {
            cases,
            left_out: Vec::new(),
            fingerprints,
            level: Level::Core,
            excused: BTreeSet::new(),
        }
    }

    /// Adds the random schedules of this `seed`: `count` of them, or the usual number. Call it before
    /// you select.
    pub fn with_schedules(mut self, seed: u64, count: Option<u32>) -> Self {
        let usual: Vec<_> = FAMILIES.iter().map(|family| family.schedules).collect();
        let counts = count.map_or(usual.clone(), |count| deal(count, &usual));
        for (family, count) in FAMILIES.iter().zip(counts) {
            for number in 1..=count {
                let id = id(KIND, family.name, seed, number);
                // The first schedule of a family stands for the way in which all of them are drawn.
                let first = (number == 1).then(|| (family.draw)(&mut rng_for(&id)));
                self.fingerprints.push(format!(
                    "{id} {:?} {}",
                    family.requirements,
                    to_value(&first)
                ));
                self.cases.push(Entry::new(&id, family.requirements, Source::Random(family)));
            }
        }
        self
    }

    /// With [`Level::Hardened`], the monitor holds every case to the hardened requirements, and not
    /// only the cases that name one.
    pub fn judged_at(mut self, level: Level) -> Self {
        self.level = level;
        self
    }

    /// Spends no time on shrinking the schedules whose id `is_known` to fail.
    pub fn expecting_failures(mut self, is_known: impl Fn(&str) -> bool) -> Self {
        self.excused = self.ids().filter(|id| is_known(id)).map(String::from).collect();
        self
    }

    /// Keeps the cases that `pattern` selects, as [`Vectors::only`] does.
    ///
    /// [`Vectors::only`]: crate::vectors::Vectors::only
    pub fn only(mut self, pattern: &str) -> Result<Self, Error> {
        let (cases, left_out) =
            choose(Some(pattern), self.cases, |case| (&case.id, &case.requirements))?;
        self.cases = cases;
        self.left_out.extend(left_out);
        Ok(self)
    }

    /// The ids of its cases, in the order in which they run.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.cases.iter().map(|case| case.id.as_str())
    }

    /// Plays every case to the client behind `adapter`, and tells `progress` each result. The only
    /// error is a command that cannot be run at all. Call it outside any tokio runtime.
    pub fn run(
        &self,
        adapter: &mut Adapter,
        progress: impl FnMut(&CaseResult),
    ) -> Result<Report, Error> {
        let session = Session::begin(adapter)?;
        Ok(self.lead(session, &Queue::new(self.cases.len()), &Search::default(), progress))
    }

    /// Like [`run`](Self::run), with up to `jobs` cases at a time. Each job has an adapter of its own,
    /// which `start` makes. The results still come in the order of the cases.
    pub fn run_side_by_side(
        &self,
        jobs: NonZeroUsize,
        start: impl Fn() -> Adapter + Sync,
        progress: impl FnMut(&CaseResult),
    ) -> Result<Report, Error> {
        let mut adapter = start();
        let session = Session::begin(&mut adapter)?;
        let queue = Queue::new(self.cases.len());
        let search = Search::default();
        Ok(thread::scope(|scope| {
            for _ in 1..jobs.get().min(self.cases.len()) {
                scope.spawn(|| self.assist(start(), &queue, &search));
            }
            self.lead(session, &queue, &search, progress)
        }))
    }

    /// Reports every case in turn, and plays cases itself while it waits for a result.
    fn lead(
        &self,
        mut session: Session,
        queue: &Queue,
        search: &Search,
        mut progress: impl FnMut(&CaseResult),
    ) -> Report {
        for (index, case) in self.cases.iter().enumerate() {
            session.run_case(
                &case.id,
                |session| {
                    queue.result(index, |next| self.result_of(&self.cases[next], session, search))
                },
                &mut progress,
            );
        }
        queue.close();
        let mut report = session.report(SuiteId::of(&self.fingerprints), &self.left_out);
        report.warnings = unknown_names(&report.kinds_to_decide);
        report
    }

    /// Plays cases until none is left. If its adapter does not start, the other jobs play them.
    fn assist(&self, mut adapter: Adapter, queue: &Queue, search: &Search) {
        let Ok(mut session) = Session::begin(&mut adapter) else { return };
        while queue.play_next(|next| self.result_of(&self.cases[next], &mut session, search)) {}
    }

    fn result_of(&self, case: &Entry, session: &mut Session, search: &Search) -> CaseResult {
        let level = Level::of(&case.requirements).max(self.level);
        let mut schedule = match &case.source {
            Source::Written(written) => return case.result(play_written(written, level, session)),
            Source::Saved(schedule) => return case.result(play_saved(schedule, level, session)),
            Source::Random(family) => (family.draw)(&mut rng_for(&case.id)),
        };
        let is_excused = self.excused.contains(&case.id);
        let (judged, is_shrunk) = search.judge(&mut schedule, is_excused, level, session);
        let mut result = case.result(judged);
        if result.status != Status::Failed || session.check_supports([]).is_err() {
            return result;
        }
        result.shrunk = is_shrunk;
        result.keep_schedule(to_value(&schedule), saved::expect());
        result
    }
}

impl Entry {
    fn new(id: &str, requirements: &[impl AsRef<str>], source: Source) -> Self {
        let requirements = requirements.iter().map(|id| id.as_ref().into()).collect();
        Self { id: id.into(), requirements, source }
    }

    fn result(&self, judged: Judged) -> CaseResult {
        CaseResult::new(&self.id, KIND, &self.requirements, judged)
    }
}

fn play_written(case: &Case, level: Level, session: &mut Session) -> Judged {
    session.check_supports(case.setup.needs())?;
    let limits = Limits::until(session.adapter.interrupt().clone());
    Trial { setup: case.setup, script: &case.play, level, limits }.judge(session.adapter.link())
}
