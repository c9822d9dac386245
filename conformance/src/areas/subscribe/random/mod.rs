//! Random schedules. docs/kinds/subscribe.md says what each family is for.

mod clock;
mod hardened;
mod large;
mod schedule;
mod small;
mod swarm;

use super::format::Input;
use crate::harness::Family;

pub(super) const FAMILIES: &[Family<Input>] = &[
    Family {
        name: "races",
        requirements: &["SUB-5", "SUB-9", "SUB-10", "SUB-14", "SUB-15", "SUB-16", "SUB-18"],
        schedules: 240,
        draw: small::races,
    },
    Family {
        name: "waves",
        requirements: &["SUB-4", "SUB-8", "SUB-9", "SUB-10", "SUB-11", "SUB-17", "SUB-18"],
        schedules: 30,
        draw: small::waves,
    },
    Family { name: "endings", requirements: &["SUB-26"], schedules: 170, draw: small::endings },
    Family {
        name: "originators",
        requirements: &["SUB-10"],
        schedules: 4,
        draw: small::originators,
    },
    Family { name: "quiet", requirements: &["SUB-9"], schedules: 4, draw: small::quiet },
    Family { name: "cancels", requirements: &["SUB-18"], schedules: 2, draw: large::cancels },
    Family { name: "histories", requirements: &["SUB-19"], schedules: 2, draw: large::histories },
    Family { name: "clock", requirements: &["SUB-22"], schedules: 60, draw: clock::clock },
    Family {
        name: "backlog",
        requirements: &["SUB-9", "SUB-10", "SUB-15"],
        schedules: 5,
        draw: large::backlog,
    },
    Family { name: "flood", requirements: &["SUB-9", "SUB-15"], schedules: 3, draw: large::flood },
    Family { name: "pages", requirements: &["SUB-9"], schedules: 3, draw: large::pages },
    Family { name: "outage", requirements: &["SUB-27"], schedules: 10, draw: large::outage },
    Family {
        name: "topics",
        requirements: &["SUB-4", "SUB-9", "SUB-16"],
        schedules: 2,
        draw: large::topics,
    },
    Family {
        name: "long",
        requirements: &["SUB-5", "SUB-22", "SUB-24", "SUB-45"],
        schedules: 2,
        draw: large::long,
    },
    Family {
        name: "rows",
        requirements: &["SUB-9", "SUB-30", "SUB-31"],
        schedules: 30,
        draw: hardened::rows,
    },
    Family { name: "limits", requirements: &["SUB-29"], schedules: 90, draw: hardened::limits },
    Family { name: "defaults", requirements: &["SUB-29"], schedules: 8, draw: hardened::defaults },
    Family { name: "stalls", requirements: &["SUB-33"], schedules: 36, draw: hardened::stalls },
    Family { name: "writes", requirements: &["SUB-32"], schedules: 12, draw: hardened::writes },
];
