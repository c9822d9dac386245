//! `lockstep replay --client`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use lockstep_conformance::{ClientReplay, Failure, ReplayError, Sighting};
use lockstep_model::SavedTrace;

use super::conform_client::{TIMEOUT, start};
use crate::output::{self, Stdout};
use crate::progress::Progress;
use crate::{Error, Exit};

pub(crate) fn replay_on_client(
    file: &Path,
    saved: &SavedTrace,
    commands: &[String],
    timeout: Option<Duration>,
    json: bool,
    out: &mut Stdout,
) -> Result<Exit, Error> {
    let progress = Progress::start(None)?;
    let mut adapter = start(commands, timeout.unwrap_or(TIMEOUT)).until(progress.interrupt.clone());
    let replay = match lockstep_conformance::replay_on_client(saved, &mut adapter) {
        Ok(replay) => replay,
        Err(ReplayError::Adapter(error)) => return Err(error.into()),
        Err(error) => return Err(output::naming(file)(io::Error::other(error)).into()),
    };
    if json {
        out.json(&replay)?;
    } else {
        print_steps(&replay, out)?;
        print_verdict(&replay, out)?;
    }
    Ok(match replay.verdict {
        Sighting::Appears => Exit::Failure,
        Sighting::DoesNotAppear => Exit::Success,
        Sighting::OtherViolation | Sighting::NotStaged | Sighting::Undecided => Exit::Incomplete,
    })
}

fn print_steps(replay: &ClientReplay, out: &mut Stdout) -> io::Result<()> {
    let ClientReplay { model, design, property, client, .. } = replay;
    let requirements = replay.requirements.join(", ");
    writeln!(out, "Model {model}, design {design}, which violates {property} ({requirements})")?;
    writeln!(out, "Client {client}\n")?;
    for (number, step) in (1..).zip(&replay.steps) {
        writeln!(out, "{number:>3}. {}", step.model)?;
        if let Some(why) = replay.reason.as_ref().filter(|_| replay.unstaged_step == Some(number)) {
            writeln!(out, "       ! this cannot be staged: {why}")?;
        }
        for line in &step.real {
            writeln!(out, "       > {line}")?;
        }
    }
    writeln!(out)
}

fn print_verdict(replay: &ClientReplay, out: &mut Stdout) -> io::Result<()> {
    if let Some(violation) = &replay.violation {
        print_failure("Seen", violation, out)?;
    }
    for other in &replay.other_violations {
        print_failure("Another violation", other, out)?;
    }

    let plays = replay.plays;
    let reason = replay.reason.as_deref().unwrap_or_default();
    let unstaged =
        replay.unstaged_step.map(|step| format!("Step {step} cannot be staged: {reason}."));
    let verdict = match replay.verdict {
        Sighting::Appears => format!("The violation appears on this client, in play {plays}."),
        Sighting::DoesNotAppear => {
            format!("Every step was staged, and the violation does not appear in {plays} plays.")
        }
        Sighting::OtherViolation => {
            let broken: Vec<_> =
                replay.other_violations.iter().filter_map(|it| it.broken).collect();
            format!(
                "The saved violation was not seen, but the client breaks {}. This is not a pass.",
                broken.join(", ")
            )
        }
        Sighting::NotStaged => "This is not a pass.".into(),
        Sighting::Undecided => format!("The run could not decide: {reason}. This is not a pass."),
    };
    for paragraph in unstaged.iter().chain([&verdict]).chain(&replay.caveats) {
        out.paragraph(paragraph)?;
    }
    Ok(())
}

fn print_failure(label: &str, failure: &Failure, out: &mut Stdout) -> io::Result<()> {
    writeln!(out, "{label}: {}", failure.message)?;
    for (label, text) in failure.details() {
        writeln!(out, "  {:<9} {text}", format!("{label}:"))?;
    }
    writeln!(out)
}
