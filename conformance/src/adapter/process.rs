//! An adapter in another process, which may crash, hang or print anything.

use std::io::{self, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use serde_json::Value;
use wait_timeout::ChildExt;

use crate::harness::lines::{LineError, Lines};
use crate::harness::{Error, Greeting, Interrupt, Judged, Link, Mishap, Stop};

/// The first answer may have to wait for a runtime or a compiler.
const START_FACTOR: u32 = 3;

/// How long a program that has closed its output, or lost its input, has to exit.
const GRACE: Duration = Duration::from_secs(1);

/// How long a killed program has to close its output.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// How often to look whether it is gone. Some containers never reap an orphan, so this is short.
#[cfg(unix)]
const REAP_POLLS: u32 = 50;

/// How often a wait for an answer looks for an interrupt.
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Process {
    command: String,
    timeout: Duration,
    interrupt: Interrupt,
    running: Option<Running>,
}

/// How a program let the runner down.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("{0}")]
    CannotRun(String),
    #[error("the adapter ended without an answer ({0})")]
    Ended(String),
    #[error("the adapter gave no answer in {0:?}; does it flush its output?")]
    Silent(Duration),
    #[error("the adapter printed a line that is no answer, and logs belong on standard error: {0}")]
    Rubbish(LineError),
    #[error("the run was stopped")]
    Interrupted,
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        let mishap = if let Trouble::Silent(_) = trouble { Mishap::Hung } else { Mishap::Broke };
        Self::after_mishap(mishap, trouble.to_string())
    }
}

impl Process {
    pub(super) fn new(command: String, timeout: Duration) -> Self {
        Self { command, timeout, interrupt: Interrupt::default(), running: None }
    }

    fn start(&mut self) -> Result<Value, Trouble> {
        self.running = None;
        let mut running =
            Running::spawn(&self.command).map_err(|e| Trouble::CannotRun(e.to_string()))?;
        let timeout = self.timeout.saturating_mul(START_FACTOR);
        let answer = running.exchange(&Greeting::hello(), timeout, &self.interrupt)?;
        self.running = Some(running);
        Ok(answer)
    }

    fn try_exchange(&mut self, line: &Value) -> Result<Value, Trouble> {
        if self.interrupt.is_requested() {
            return Err(Trouble::Interrupted);
        }
        if self.running.is_none() {
            self.start()?;
        }
        let mut running = self.running.take().expect("it has just been started");
        let answer = running.exchange(line, self.timeout, &self.interrupt)?;
        self.running = Some(running);
        Ok(answer)
    }
}

impl Link for Process {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        match self.start() {
            Ok(answer) => Ok(Greeting::parse(&answer)),
            Err(Trouble::CannotRun(cause)) => {
                Err(Error::BadCommand { command: self.command.clone(), cause })
            }
            Err(trouble) => Ok(Err(Stop::failed(trouble.to_string()).during("hello"))),
        }
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        Ok(self.try_exchange(&line)?)
    }

    fn reset(&mut self) {
        self.running = None;
    }

    fn heed(&mut self, interrupt: Interrupt) {
        self.interrupt = interrupt;
    }
}

impl Drop for Process {
    /// Lets a healthy adapter see the end of its input, so that it can clean up.
    fn drop(&mut self) {
        if let Some(running) = &mut self.running {
            running.lines = None;
            running.child.wait_timeout(GRACE).ok();
        }
    }
}

/// Threads do the reading and the writing, because either can block for ever.
struct Running {
    child: Child,
    lines: Option<Sender<String>>,
    answers: Receiver<Result<Value, LineError>>,
}

impl Running {
    fn spawn(command: &str) -> io::Result<Self> {
        let mut child = shell(command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");

        let (lines, to_write) = mpsc::channel::<String>();
        thread::spawn(move || {
            for line in to_write {
                if stdin.write_all(line.as_bytes()).is_err() {
                    break;
                }
            }
        });
        // Bounded, so that a program that prints without end fills no memory.
        let (read, answers) = mpsc::sync_channel(1);
        thread::spawn(move || {
            for (_, answer) in Lines::new(BufReader::new(stdout)).json() {
                if read.send(answer).is_err() {
                    break;
                }
            }
        });
        Ok(Self { child, lines: Some(lines), answers })
    }

    fn exchange(
        &mut self,
        line: &Value,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<Value, Trouble> {
        if let Some(lines) = &self.lines {
            // A program that has stopped reading shows itself by its missing answer.
            lines.send(format!("{line}\n")).ok();
        }
        let asked = Instant::now();
        while asked.elapsed() < timeout {
            match self.answers.recv_timeout(POLL) {
                Ok(answer) => return answer.map_err(Trouble::Rubbish),
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_it_ended()),
                Err(RecvTimeoutError::Timeout) if interrupt.is_requested() => {
                    return Err(Trouble::Interrupted);
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(Trouble::Silent(timeout))
    }

    fn why_it_ended(&mut self) -> Trouble {
        match self.child.wait_timeout(GRACE) {
            Ok(Some(status)) => match status.code() {
                Some(126) => Trouble::CannotRun("it is not executable".into()),
                Some(127) => Trouble::CannotRun("the command was not found".into()),
                _ => Trouble::Ended(status.to_string()),
            },
            _ => Trouble::Ended("it closed its output".into()),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The shell may have started the adapter as a child of its own.
        #[cfg(unix)]
        kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        self.child.kill().ok();
        self.child.wait().ok();

        // A killed process keeps its files locked until it has exited, and the next one may need them.
        // Its output closes as it exits, and its group goes once it has been reaped.
        let deadline = Instant::now() + EXIT_PATIENCE;
        while self.answers.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok()
        {
            if Instant::now() > deadline {
                break;
            }
        }
        #[cfg(unix)]
        for _ in 0..REAP_POLLS {
            if test_kill_process_group(Pid::from_child(&self.child)).is_err() {
                break;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

#[cfg(unix)]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("sh");
    std::os::unix::process::CommandExt::process_group(shell.args(["-c", command]), 0);
    shell
}

#[cfg(not(unix))]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("cmd");
    shell.args(["/C", command]);
    shell
}
