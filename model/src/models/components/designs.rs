//! The safeguards, the designs that lack some, and the scenarios that are searched by default.

use super::{Bounds, Registry, properties};
use crate::define::{Definition, Design, Scenario};
use crate::switches;

switches! {
    /// Let no entry take effect in its own commit; off brings in the hardened rules (REG-26)
    no_lookahead,
    /// Look ahead only under a floor that an earlier commit raised (REG-28)
    gated,
    /// Walk id order in both stages (REG-33)
    one_order,
    /// Send nothing standalone that arrival would refuse (REG-35)
    by_value_only,
    /// Refuse every Remove of the registry (REG-16)
    registry_stays,
    /// Judge a proposal by its proposer's role, not the committer's (REG-22)
    judge_the_proposer,
    /// Pause under a floor above the client's version (REG-19)
    pause_below_floor,
}

/// The `registry` model.
pub fn registry() -> Definition<Registry> {
    Definition {
        name: "registry",
        about: "Old and new clients judge batches of proposals against the component registry",
        safeguards: Switches::default(),
        properties: properties::all(),
        scenarios: vec![
            Scenario {
                name: "mixed",
                about: "Two new clients and an old one, from a low floor",
                bounds: Bounds { members: 3, old_client: true, batch: 3, raised: false },
            },
            Scenario {
                name: "raised",
                about: "The same members, under a floor that is raised already",
                bounds: Bounds { members: 3, old_client: true, batch: 2, raised: true },
            },
        ],
        deep: vec![Scenario {
            name: "deep",
            about: "Four members, and batches of four",
            bounds: Bounds { members: 4, old_client: true, batch: 4, raised: false },
        }],
        wide: vec![],
        designs: vec![
            Design::REFERENCE,
            Design {
                name: "lookahead-gated",
                about: "Register-then-write in one order, by value, under a raised floor",
                off: &["no_lookahead"],
                breaks: None,
            },
            Design {
                name: "lookahead-split-order",
                about: "Apply walks body order while validation walks id order",
                off: &["no_lookahead", "one_order"],
                breaks: Some(("one-registry", "raised")),
            },
            Design {
                name: "lookahead-by-reference",
                about: "The sender looks ahead, arrival does not, and the commit references the refused proposal",
                off: &["no_lookahead", "by_value_only"],
                breaks: Some(("agreement", "raised")),
            },
            Design {
                name: "lookahead-remove-registry",
                about: "A registration hides a Remove of the registry from validation",
                off: &["no_lookahead", "registry_stays"],
                breaks: Some(("stays-migrated", "raised")),
            },
            Design {
                name: "lookahead-ungated",
                about: "A sound lookahead, while old and new clients share the group",
                off: &["no_lookahead", "gated"],
                breaks: Some(("agreement", "mixed")),
            },
            Design {
                name: "lookahead-no-pause",
                about: "An old client reads on under a floor above its version",
                off: &["no_lookahead", "pause_below_floor"],
                breaks: Some(("old-client-pauses", "raised")),
            },
            Design {
                name: "committer-authority",
                about: "Proposals are judged by the committer's role",
                off: &["judge_the_proposer"],
                breaks: Some(("no-write-without-authority", "raised")),
            },
        ],
    }
}
