//! Runs the commands of spec/findings.md and spec/today.md: each finding is found, and each repair repairs.

mod mixed;

use lockstep_model::{Model, Query, Verdict};

const FINDINGS: &str = include_str!("../../../spec/findings.md");

const TODAY: &str = include_str!("../../../spec/today.md");

/// A command that shows a repair ends with this comment. Any other shows a violation.
const HOLDS: &str = "# holds";

/// One `lockstep check` of the page.
struct Command {
    model: Model,
    design: &'static str,
    property: Option<&'static str>,
    settings: Vec<(&'static str, &'static str)>,
    members: Vec<(&'static str, &'static str)>,
    concerning: Option<&'static str>,
    is_repair: bool,
}

fn commands(section: &'static str) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut words =
        section.lines().filter(|line| line.starts_with("    ")).flat_map(str::split_whitespace);
    while let Some(word) = words.next() {
        if word == "lockstep" {
            assert_eq!(words.next(), Some("check"));
            let model = Model::named(words.next().unwrap()).unwrap();
            let settings = Vec::new();
            commands.push(Command {
                model,
                design: "reference",
                property: None,
                settings,
                members: Vec::new(),
                concerning: None,
                is_repair: false,
            });
            continue;
        }
        let command = commands.last_mut().unwrap();
        match word {
            "--design" => command.design = words.next().unwrap(),
            "--property" => command.property = words.next(),
            "--set" => command.settings.push(words.next().unwrap().split_once('=').unwrap()),
            "--member" => command.members.push(words.next().unwrap().split_once('=').unwrap()),
            "--concerning" => command.concerning = words.next(),
            "#" => command.is_repair = words.next() == HOLDS.strip_prefix("# "),
            "\\" => {}
            other => panic!("this test does not know `{other}`"),
        }
    }
    commands
}

impl Command {
    fn verdict_without(&self, left_out: Option<&str>) -> Verdict {
        let mut query = Query::new(self.design).after_violation(1);
        if let Some(property) = self.property {
            query = query.property(property);
        }
        for &(key, value) in self.settings.iter().filter(|&&(key, _)| Some(key) != left_out) {
            query = query.set(key, value);
        }
        for &(name, design) in &self.members {
            query = query.member(name, design);
        }
        if let Some(member) = self.concerning {
            query = query.concerning(member);
        }
        self.model.check(&query).unwrap().verdict
    }

    /// The safeguards that it turns on, each with the requirement that it stands for, if any.
    fn repairs(&self) -> Vec<(&'static str, Option<&'static str>)> {
        let mut repairs = Vec::new();
        for switch in self.model.info().switches {
            if self.settings.contains(&(switch.key, "on")) {
                let cited = switch.about.strip_suffix(')').and_then(|about| about.rsplit_once('('));
                repairs.push((switch.key, cited.and_then(|(_, ids)| ids.split(", ").next())));
            }
        }
        repairs
    }
}

fn sections() -> impl Iterator<Item = &'static str> {
    sections_of(FINDINGS)
}

fn sections_of(page: &'static str) -> impl Iterator<Item = &'static str> {
    page.split("\n#").filter(|section| section.contains("    lockstep check"))
}

#[test]
fn every_finding_is_found() {
    for section in sections().chain(sections_of(TODAY)) {
        for command in commands(section).iter().filter(|command| !command.is_repair) {
            assert_eq!(command.verdict_without(None), Verdict::Violated, "{section}");
        }
    }
}

#[test]
fn every_repair_holds_and_needs_each_rule_that_it_states() {
    let with_repairs = sections().filter(|section| section.contains("Repair"));
    for section in with_repairs.chain(sections_of(TODAY)) {
        let mut repairs = commands(section);
        repairs.retain(|command| command.is_repair);
        assert!(!repairs.is_empty(), "no command shows this repair: {section}");
        for repair in repairs {
            assert_eq!(repair.verdict_without(None), Verdict::Holds, "{section}");
            for (switch, requirement) in repair.repairs() {
                assert!(requirement.is_none_or(|id| section.contains(id)), "{switch}: {section}");
                let verdict = repair.verdict_without(Some(switch));
                assert_eq!(verdict, Verdict::Violated, "without {switch}: {section}");
            }
        }
    }
}

#[test]
fn every_finding_says_what_its_replay_on_the_sdk_shows() {
    let (_, table) = FINDINGS.split_once("\n## Replays on the SDK\n").unwrap();
    for finding in FINDINGS.lines().filter_map(|line| line.strip_prefix("### ")) {
        let row = table.lines().find(|line| line.starts_with(&format!("| [{finding}]")));
        let result = row.expect(finding).split(" | ").last().unwrap().trim_start_matches("| ");
        let results = ["Seen", "Not seen", "Not stageable"];
        assert!(results.iter().any(|word| result.starts_with(word)), "{finding}: {result}");
    }
}

/// A report must not say "seen" of anything that the findings have only from the model.
#[test]
fn every_sighting_is_in_the_findings() {
    let mut count = 0;
    for sighting in lockstep_model::models().iter().flat_map(|model| model.info().sightings) {
        let command = format!("--design {}", sighting.design);
        let section = sections().find(|section| section.contains(&command)).expect(&command);
        let case = if sighting.case.starts_with("replay") { "[a replay]" } else { sighting.case };
        assert!(section.contains("\nSeen") && section.contains(case), "{sighting:?}");
        count += 1;
    }
    assert!(count > 20);
}
