//! The command that plays a failed case again.

use lockstep_conformance::{CaseResult, Level};

/// The flags that a replay leaves out, and whether each takes a value.
const NOT_REPLAYED: [(&str, bool); 11] = [
    ("--jobs", true),
    ("--only", true),
    ("--kind", true),
    ("--level", true),
    ("--known-failing", true),
    ("--junit", true),
    ("--save", true),
    ("--trace-out", true),
    ("--fail-fast", false),
    ("--coverage", false),
    ("--json", false),
];

/// Those that a replay leaves out too if it carries its schedule.
const SOURCES: [(&str, bool); 3] = [("--vectors", true), ("--seed", true), ("--schedules", true)];

/// Linux takes no argument of more than 128 KiB.
const LONGEST_SCHEDULE: usize = 100_000;

/// This process's command line, narrowed to one case. A shrunk schedule has no id, so it is spelt out.
pub(super) fn command(case: &CaseResult) -> String {
    let vector = case.vector.as_ref().filter(|_| case.shrunk);
    let schedule = vector.map(|line| line["input"].to_string());
    let schedule = schedule.filter(|json| json.len() <= LONGEST_SCHEDULE);
    let mut left_out = NOT_REPLAYED.to_vec();
    if schedule.is_some() {
        left_out.extend(SOURCES);
    }

    let mut words = arguments_without(&left_out);
    if case.level != Level::Core {
        words.extend(["--level".into(), case.level.to_string()]);
    }
    match schedule {
        Some(json) => words.extend(["--play".into(), json]),
        None if case.id.starts_with('-') => words.push(format!("--only={}", case.id)),
        None => words.extend(["--only".into(), case.id.clone()]),
    }
    shlex::try_join(words.iter().map(String::as_str)).expect("no argument, id or JSON holds a NUL")
}

fn arguments_without(flags: &[(&str, bool)]) -> Vec<String> {
    let mut given = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        match flags.iter().find(|(flag, _)| word.split('=').next() == Some(flag)) {
            Some(&(flag, true)) if word == flag => {
                // Its value is the next word.
                given.next();
            }
            Some(_) => {}
            None => words.push(word),
        }
    }
    words
}
