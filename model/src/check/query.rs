//! What to search, within which limits, and what can be wrong with the asking.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::question::{Kind, QuestionError};

/// What to search.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) design: String,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) has_saved_switches: bool,
    pub(crate) members: Vec<MemberQuery>,
    pub(crate) concerning: Option<String>,
    pub(crate) property: Option<String>,
    pub(crate) question: Option<(Kind, String)>,
    pub(crate) program: String,
    pub(crate) max_states: Option<usize>,
    pub(crate) after_violation: usize,
    pub(crate) time: Option<Duration>,
    pub(crate) first_violation: bool,
    pub(crate) safety_only: bool,
    pub(crate) symmetry: bool,
    pub(crate) progress: Arc<Progress>,
}

/// A member that runs a design of its own.
#[derive(Clone, Debug)]
pub(crate) struct MemberQuery {
    pub(crate) name: String,
    pub(crate) design: String,
    /// Its switches, if a saved trace gives them.
    pub(crate) saved_switches: Option<Vec<(String, String)>>,
}

impl Query {
    /// Every property of `design`, in every default scenario, without limits.
    pub fn new(design: impl Into<String>) -> Self {
        Self {
            design: design.into(),
            settings: Vec::new(),
            has_saved_switches: false,
            members: Vec::new(),
            concerning: None,
            property: None,
            question: None,
            program: "lockstep".into(),
            max_states: None,
            after_violation: 250_000,
            time: None,
            first_violation: false,
            safety_only: false,
            symmetry: true,
            progress: Arc::default(),
        }
    }

    /// Changes a switch, or a bound in every scenario. The key `scenario` selects one scenario.
    /// Bounds that depend on this one follow it, unless they are set too.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.replace('-', "_"), value.into()));
        self
    }

    /// Has one member run `design`, which [`set`](Self::set) does not change. The member is named as
    /// in a trace, in any letter case. Those that are not named run the query's own design.
    pub fn member(mut self, name: impl Into<String>, design: impl Into<String>) -> Self {
        let name = name.into();
        // It takes the place of what a saved trace says of this member.
        self.members.retain(|earlier| {
            earlier.saved_switches.is_none() || earlier.name.to_lowercase() != name.to_lowercase()
        });
        self.members.push(MemberQuery { name, design: design.into(), saved_switches: None });
        self
    }

    /// Counts only the violations that concern this member, and searches on past the others.
    pub fn concerning(mut self, member: impl Into<String>) -> Self {
        self.concerning = Some(member.into());
        self
    }

    /// Checks this property alone. It then holds only if the search reaches its witness.
    pub fn property(mut self, name: impl Into<String>) -> Self {
        self.property = Some(name.into());
        self
    }

    /// Checks that this CEL expression is true in every state, in place of the model's properties.
    /// [`ModelInfo::state`](crate::ModelInfo::state) has the names that it can read.
    pub fn always(mut self, expression: impl Into<String>) -> Self {
        self.question = Some((Kind::Always, expression.into()));
        self
    }

    /// Looks for the shortest run to a state in which this CEL expression is true. The report has it as
    /// its witness. Its verdict is `Holds` if there is one, and `Violated` if a whole search finds none.
    pub fn find(mut self, expression: impl Into<String>) -> Self {
        self.question = Some((Kind::Find, expression.into()));
        self
    }

    /// Has the commands that reports quote begin with this, in place of `lockstep`.
    pub fn program(mut self, program: impl Into<String>) -> Self {
        self.program = program.into();
        self
    }

    /// Gives up after this many unique states.
    pub fn max_states(mut self, states: usize) -> Self {
        self.max_states = Some(states);
        self
    }

    /// A faulty design can have far more states than the reference, and one violation settles its
    /// verdict. So after the first, only this many states of each scenario are searched for
    /// others: 250,000 by default. [`max_states`](Self::max_states) replaces this limit.
    pub fn after_violation(mut self, states: usize) -> Self {
        self.after_violation = states;
        self
    }

    /// Gives up after this long.
    pub fn time(mut self, time: Duration) -> Self {
        self.time = Some(time);
        self
    }

    /// For a faulty design, looks only for the violation that it is known for, and stops there.
    /// A mixed group is known for none.
    pub fn first_violation(mut self) -> Self {
        self.first_violation = true;
        self
    }

    /// Leaves out liveness and witnesses, which take a second traversal of the states.
    pub fn safety_only(mut self) -> Self {
        self.safety_only = true;
        self
    }

    /// Searches every state and every order of the steps, without the reductions that the model offers.
    pub fn no_symmetry(mut self) -> Self {
        self.symmetry = false;
        self
    }

    /// Lets another thread follow the search, and stop it.
    pub fn progress(mut self, progress: Arc<Progress>) -> Self {
        self.progress = progress;
        self
    }
}

/// How far the searches that share it have come.
#[derive(Debug, Default)]
pub struct Progress {
    pub(crate) states: AtomicUsize,
    pub(crate) depth: AtomicUsize,
    pub(crate) stopped: OnceLock<&'static str>,
    stage: Mutex<Stage>,
}

/// The part of a long task that is under way.
#[derive(Debug, Default)]
struct Stage {
    what: &'static str,
    done: usize,
    of: usize,
}

impl Progress {
    /// Roughly the states visited so far.
    pub fn states(&self) -> usize {
        self.states.load(Ordering::Relaxed)
    }

    /// The longest schedule followed so far.
    pub fn depth(&self) -> usize {
        self.depth.load(Ordering::Relaxed)
    }

    /// What a comparison or an audit is doing, such as `finding repairs, 3 of 12`.
    pub fn stage(&self) -> Option<String> {
        let Stage { what, done, of } = *self.lock_stage();
        (of > 0).then(|| format!("{what}, {done} of {of}"))
    }

    pub(crate) fn begin_stage(&self, what: &'static str, parts: usize) {
        *self.lock_stage() = Stage { what, done: 0, of: parts };
    }

    pub(crate) fn finish_part(&self) {
        self.lock_stage().done += 1;
    }

    fn lock_stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether [`stop`](Self::stop) was called.
    pub fn is_stopped(&self) -> bool {
        self.stopped.get().is_some()
    }

    /// Makes the searches end soon, as cut off for this reason.
    pub fn stop(&self, reason: &'static str) {
        self.stopped.get_or_init(|| reason);
    }
}

/// A query that names something that does not exist.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UsageError {
    /// No model, design, scenario, property, member, bound or switch has this name.
    #[error("unknown {what} `{name}`; choose from: {}", valid.join(", "))]
    Unknown {
        /// The kind of thing that was named.
        what: &'static str,
        /// The name given.
        name: String,
        /// The names that exist.
        valid: Vec<&'static str>,
    },
    /// A bound or a switch cannot take this value.
    #[error("`{key}` cannot be `{value}`; it takes {accepts}")]
    BadValue {
        /// The bound or switch.
        key: &'static str,
        /// The value given.
        value: String,
        /// What it can take.
        accepts: String,
    },
    /// The bounds that were set contradict each other.
    #[error("{0}")]
    Conflict(String),
    /// The query names a member, and this model has none that could run a design of its own.
    #[error("the model `{0}` has no members; all of it runs one design")]
    NoMembers(&'static str),
    /// The query gives this member more than one design.
    #[error("{0} is given a design twice; name each member once")]
    MemberTwice(&'static str),
    /// The query names a member that the model has only within other bounds.
    #[error("{name} is in no scenario that is searched; widen the bounds, or choose a scenario from: {}", scenarios.join(", "))]
    AbsentMember {
        /// The member.
        name: &'static str,
        /// The scenarios that have it, within their own bounds.
        scenarios: Vec<&'static str>,
    },
    /// The query leaves no property, or the model has no scenario.
    #[error("there is no {0} to check")]
    Nothing(&'static str),
    /// A saved trace is not a schedule of the design that it names.
    #[error("step {step} of the trace, `{action}`, is not possible in its own design")]
    Impossible {
        /// The step, counted from 1.
        step: usize,
        /// Its action.
        action: String,
    },
    /// The expression of [`Query::always`] or [`Query::find`] cannot be answered.
    #[error(transparent)]
    Question(#[from] QuestionError),
    /// The Explorer cannot bind its address.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address that was asked for.
        address: std::net::SocketAddr,
        /// What the operating system said.
        cause: String,
    },
}

pub(crate) fn find<T>(
    what: &'static str,
    name: &str,
    items: impl IntoIterator<Item = T>,
    name_of: impl Fn(&T) -> &'static str,
) -> Result<T, UsageError> {
    let mut valid = Vec::new();
    for item in items {
        if name_of(&item) == name {
            return Ok(item);
        }
        valid.push(name_of(&item));
    }
    let name = name.escape_debug().collect();
    Err(UsageError::Unknown { what, name, valid })
}
