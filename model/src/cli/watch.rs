//! Follows a search: shows how far it is, and stops it on Ctrl-C or at a memory cap.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::ProgressBar;
use itertools::Itertools;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::report::text::count;
use crate::{Progress, Query};

// The limits of a search. A doc comment here would take the place of each command's own in its help.
#[allow(missing_docs)]
#[derive(clap::Args)]
#[group(skip)]
pub struct Limits {
    /// Give up after this many states
    #[arg(long, value_name = "N")]
    max_states: Option<usize>,
    /// Give up after this long, such as 500ms, 60s or 5m
    #[arg(long, value_name = "DURATION", value_parser = super::duration)]
    time: Option<Duration>,
    /// Give up at this much memory, such as 8GiB [default: three quarters of what is available]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<ByteSize>,
}

/// A bare number could be meant as bytes or as megabytes, and a wrong guess would stop the search at once.
fn size(text: &str) -> Result<ByteSize, String> {
    if !text.contains(char::is_alphabetic) {
        return Err("it needs a unit, as in 512MiB or 8GiB".into());
    }
    text.parse()
}

/// Dropping it clears the line of progress.
pub struct Watch {
    progress: Arc<Progress>,
    bar: ProgressBar,
    max_states: Option<usize>,
    deadline: Option<Instant>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Limits {
    pub(super) fn bounds_the_work(&self) -> bool {
        self.time.is_some() || self.max_states.is_some()
    }

    /// Call it once in a process.
    pub fn watch(&self) -> Watch {
        let progress = Arc::new(Progress::default());
        let interrupted = Arc::clone(&progress);
        let mut is_second = false;
        // Without a handler, Ctrl-C still ends the process.
        ctrlc::set_handler(move || {
            if is_second {
                std::process::exit(130);
            }
            is_second = true;
            interrupted.stop("it was interrupted");
        })
        .ok();

        let (watching, done) = mpsc::channel();
        let watched = Arc::clone(&progress);
        let cap = self.max_memory.map(|size| size.as_u64());
        let bar = ProgressBar::new_spinner();
        let drawn = bar.clone();
        let thread = thread::spawn(move || follow(&watched, &drawn, cap, &done));
        let deadline = self.time.map(|time| Instant::now() + time);
        Watch {
            progress,
            bar,
            max_states: self.max_states,
            deadline,
            thread: Some((watching, thread)),
        }
    }
}

/// Where there is no terminal to draw on, the progress of a task with stages is a line at this interval.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// Shows the progress, and stops the searches at the memory cap, until `done` is closed.
fn follow(progress: &Progress, bar: &ProgressBar, cap: Option<u64>, done: &Receiver<()>) {
    let mut memory = Memory::new(cap);
    let mut next_line = LINE_EVERY;
    loop {
        if memory.is_at_cap() {
            progress.stop("the memory cap was reached");
        }
        if done.recv_timeout(Duration::from_millis(50)) != Err(RecvTimeoutError::Timeout) {
            break;
        }
        let states = progress.states();
        let rate = count((states as f64 / bar.elapsed().as_secs_f64()) as usize);
        let stage = progress.stage();
        let searched =
            format!("{} states, {rate} a second, depth {}", count(states), progress.depth());
        let message = stage.iter().chain([&searched]).join(": ");
        if bar.is_hidden() && stage.is_some() && bar.elapsed() >= next_line {
            writeln!(io::stderr(), "{message}").ok();
            next_line = bar.elapsed() + LINE_EVERY;
        }
        bar.set_message(message);
        bar.tick();
    }
    bar.finish_and_clear();
}

impl Watch {
    /// Puts a search under these limits. All searches share one clock.
    pub fn limit(&self, mut query: Query) -> Query {
        if let Some(states) = self.max_states {
            query = query.max_states(states);
        }
        if let Some(deadline) = self.deadline {
            query = query.time(deadline.saturating_duration_since(Instant::now()));
        }
        query.progress(Arc::clone(&self.progress))
    }

    /// Takes the line of progress away while `print` runs.
    pub(super) fn without_progress<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    /// Whether Ctrl-C, the memory cap or the clock has stopped the searches.
    pub fn has_stopped(&self) -> bool {
        self.progress.is_stopped() || self.deadline.is_some_and(|at| Instant::now() >= at)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((watching, thread)) = self.thread.take() {
            drop(watching);
            thread.join().ok();
        }
    }
}

struct Memory {
    system: System,
    cap: u64,
}

impl Memory {
    fn new(cap: Option<u64>) -> Self {
        let mut system = System::new();
        system.refresh_memory();
        let container = system.cgroup_limits().map(|limits| limits.total_memory);
        // A platform that cannot tell says 0.
        let known = [Some(system.available_memory()), container].into_iter().flatten();
        let available = known.filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX);
        Self { system, cap: cap.unwrap_or(available / 4 * 3) }
    }

    fn is_at_cap(&mut self) -> bool {
        let Ok(pid) = sysinfo::get_current_pid() else { return false };
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        self.system.process(pid).is_some_and(|process| process.memory() >= self.cap)
    }
}
