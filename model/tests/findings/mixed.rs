//! Derives the table of spec/findings.md that says what each repair does in a mixed group.
//!
//! Every repair of a model with members needs a row. To add one, give its finding, its rules and its
//! bounds, and let this test say what the answers are.

use std::collections::{BTreeMap, BTreeSet};

use lockstep_model::Query;

use crate::{Command, FINDINGS, commands, sections};

type Properties = BTreeSet<&'static str>;

/// One row of the table.
struct Row {
    finding: &'static str,
    rules: &'static str,
    /// They are set after those of the repair's own command.
    bounds: Vec<(&'static str, &'static str)>,
    answers: [&'static str; 2],
}

fn rows() -> Vec<Row> {
    let (_, section) = FINDINGS.split_once("\n## Mixed groups\n").unwrap();
    let section = section.split("\n## ").next().unwrap();
    let mut rows = Vec::new();
    for line in section.lines().filter(|line| line.starts_with("| [")) {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let ["", link, rules, bounds, protects, harms, ""] = cells[..] else { panic!("{line}") };
        let settings = bounds.trim_matches('`').split_whitespace();
        rows.push(Row {
            finding: link[1..].split_once("](").unwrap().0,
            rules,
            bounds: settings.map(|setting| setting.split_once('=').unwrap()).collect(),
            answers: [protects, harms],
        });
    }
    rows
}

/// One repair, within the bounds of its row.
struct Trial<'a> {
    repair: &'a Command,
    row: &'a Row,
}

impl Trial<'_> {
    /// The cells of the columns "Protects" and "Harms".
    fn answers(&self) -> [String; 2] {
        let members = self.members();
        let property = self.repair.property;
        assert!(
            members.iter().any(|member| !self.broken(None, member, property).is_empty()),
            "these bounds leave nothing to repair: {}",
            self.row.finding
        );

        let mut left = Properties::new();
        let mut suffered = BTreeMap::<_, Properties>::new();
        for &repaired in &members {
            left.extend(self.broken(Some(repaired), repaired, property));
            for &other in members.iter().filter(|&&other| other != repaired) {
                suffered.entry(other).or_default().extend(self.broken(Some(repaired), other, None));
            }
        }
        let mut caused = Properties::new();
        for (other, properties) in suffered {
            for property in properties {
                if self.broken(None, other, Some(property)).is_empty() {
                    caused.insert(property);
                }
            }
        }
        [cell(&left, "Yes", "No"), cell(&caused, "No", "Yes")]
    }

    fn members(&self) -> Vec<&'static str> {
        let model = &self.repair.model;
        let first = model.info().members[0];
        let query = self.query(false).member(first, self.repair.design).max_states(1);
        let report = model.check(&query).unwrap();
        assert!(report.members.len() > 1, "one member makes no mixed group: {}", self.row.finding);
        report.members.iter().map(|member| member.member).collect()
    }

    /// The properties that are broken for `member` if only `repaired` has the repair, or nobody.
    fn broken(&self, repaired: Option<&str>, member: &str, property: Option<&str>) -> Properties {
        let mut query = self.query(repaired.is_some()).concerning(member);
        if let Some(repaired) = repaired {
            for other in self.members().into_iter().filter(|&other| other != repaired) {
                query = query.member(other, self.repair.design);
            }
        }
        if let Some(property) = property {
            query = query.property(property);
        }
        let broken = self.repair.model.broken_properties(&query).unwrap();
        broken.unwrap_or_else(|cut_off| panic!("{}: {cut_off}", self.row.finding))
    }

    fn query(&self, with_repair: bool) -> Query {
        let switches = self.repair.repairs();
        let mut query = Query::new(self.repair.design);
        for &(key, value) in self.repair.settings.iter().chain(&self.row.bounds) {
            if with_repair || switches.iter().all(|&(switch, _)| switch != key) {
                query = query.set(key, value);
            }
        }
        query
    }
}

fn cell(properties: &Properties, if_none: &str, if_some: &str) -> String {
    if properties.is_empty() {
        return if_none.into();
    }
    let names: Vec<_> = properties.iter().map(|name| format!("`{name}`")).collect();
    format!("{if_some}: {}", names.join(", "))
}

fn needs_row(command: &Command) -> bool {
    command.is_repair
        && command.members.is_empty()
        && !command.repairs().is_empty()
        && !command.model.info().members.is_empty()
}

#[test]
fn the_table_says_whom_each_repair_protects_and_harms() {
    let mut rows = rows();
    let mut mistakes = Vec::new();
    for section in sections() {
        let finding = section.lines().next().unwrap().trim_start_matches(['#', ' ']);
        for repair in commands(section).iter().filter(|command| needs_row(command)) {
            // A finding with several repairs has a row for each, in the order of their commands.
            let Some(place) = rows.iter().position(|row| row.finding == finding) else {
                mistakes.push(format!("{finding}: a repair has no row"));
                continue;
            };
            let row = rows.remove(place);
            for (switch, requirement) in repair.repairs() {
                assert!(row.rules.contains(requirement.unwrap_or(switch)), "{finding}: {switch}");
            }
            let [protects, harms] = Trial { repair, row: &row }.answers();
            if [&protects, &harms] != row.answers {
                mistakes.push(format!("{finding}: the search gives | {protects} | {harms} |"));
            }
        }
    }
    for row in rows {
        mistakes.push(format!("{}: a row has no repair", row.finding));
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}
