//! A report as JUnit XML.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::harness::{CaseResult, Level, Report, Status, Verdict};

impl Report {
    /// JUnit XML with a suite for each level. It shows a failure exactly if the
    /// [verdict](Self::verdict) at `level` is one, and an error if the run is incomplete. Excused
    /// failures and those above `level` count as skipped.
    pub fn junit(&self, level: Level) -> String {
        let mut report = quick_junit::Report::new(xml(&self.implementation));
        for suite_level in [Level::Core, Level::Hardened] {
            let mut suite = TestSuite::new(suite_level.to_string());
            let cases = self.cases.iter().filter(|case| case.level == suite_level);
            suite.add_test_cases(cases.map(|case| test_case(case, level)));
            report.add_test_suite(suite);
        }
        if !self.surprises.is_empty() {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message("the list is out of date");
            status.set_description(xml(&self.surprises.join("\n")));
            let mut suite = TestSuite::new("known-failing");
            suite.add_test_case(TestCase::new("known-failing", status));
            report.add_test_suite(suite);
        }
        if self.verdict(level) == Verdict::Incomplete {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(xml(&self.undecided(level).join("; ")));
            let mut suite = TestSuite::new("incomplete");
            suite.add_test_case(TestCase::new("incomplete", status));
            report.add_test_suite(suite);
        }
        report.to_string().expect("it is written to memory")
    }
}

fn test_case(case: &CaseResult, level: Level) -> TestCase {
    let (mut status, prefix) = match case.status {
        Status::Passed => (TestCaseStatus::success(), ""),
        Status::Skipped => (TestCaseStatus::skipped(), ""),
        Status::Inconclusive => (TestCaseStatus::skipped(), "inconclusive: "),
        Status::Failed if case.known_failure => (TestCaseStatus::skipped(), "known failure: "),
        Status::Failed if case.level > level => (TestCaseStatus::skipped(), "hardened failure: "),
        Status::Failed => (TestCaseStatus::non_success(NonSuccessKind::Failure), ""),
    };
    if let Some(failure) = &case.failure {
        let details = case.details().into_iter().map(|(label, text)| format!("{label}: {text}\n"));
        status.set_message(xml(&format!("{prefix}{}", failure.message)));
        let diagram = failure.diagram.iter().map(ToString::to_string);
        status.set_description(xml(&details.chain(diagram).collect::<String>()));
    }
    let mut test = TestCase::new(xml(&case.id), status);
    test.set_classname(case.level.to_string());
    test
}

/// The writer escapes markup and drops control characters. XML has no room for these two either.
fn xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
