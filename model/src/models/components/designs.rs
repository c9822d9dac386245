//! The model's definition: the scenarios that are searched, and the designs that are compared.

use super::{Bounds, Registry, Switches, bounds, properties};
use crate::define::Definition;
use crate::models::sources::{LIBXMTP, XMTP_SPECS};

/// The `registry` model.
pub fn registry() -> Definition<Registry> {
    let about = "Old and new clients judge batches of proposals against the component registry";
    let model = Definition::new("registry", about, Switches::default())
        .revision(LIBXMTP)
        .properties(properties::all())
        .gravest(&["agreement", "no-write-without-authority", "stays-migrated", "all-or-nothing"])
        .dependent_bounds(bounds::fit);
    with_designs(with_scenarios(model))
}

fn with_scenarios(model: Definition<Registry>) -> Definition<Registry> {
    let mixed = Bounds {
        members: 3,
        old_client: true,
        batch: 3,
        raised: false,
        unchecked_references: false,
    };
    model
        .scenario("mixed", "Two new clients and an old one, from a low floor", mixed.clone())
        .scenario(
            "raised",
            "The same members, under a floor that is raised already",
            Bounds { batch: 2, raised: true, ..mixed },
        )
        .scenario(
            "standalone",
            "The proposals of bad commits are published too, so that arrival meets them",
            Bounds { batch: 2, unchecked_references: true, ..mixed },
        )
        .deep_scenario(
            "deep",
            "Four members, and batches of four",
            Bounds { members: 4, batch: 4, ..mixed },
        )
        .wide_scenario(
            "wide",
            "Four new clients, and batches of four whose proposals are all published",
            Bounds {
                members: 4,
                old_client: false,
                batch: 4,
                raised: true,
                unchecked_references: true,
            },
        )
}

/// `lookahead-gated` is the sound way to adopt the hardened rules. Each of the others makes one
/// mistake, and names the property that catches it.
fn with_designs(model: Definition<Registry>) -> Definition<Registry> {
    model
        .design(
            "lookahead-gated",
            "Register-then-write in one order, by value, under a raised floor",
            &["no_lookahead"],
        )
        .design(
            "lookahead-split-order",
            "Apply walks body order while validation walks id order",
            &["no_lookahead", "one_order"],
        )
        .breaks("one-registry", "raised")
        .design(
            "lookahead-by-reference",
            "The sender looks ahead, arrival does not, and the commit references the \
             refused proposal",
            &["no_lookahead", "by_value_only"],
        )
        .breaks("agreement", "raised")
        .design(
            "lookahead-remove-registry",
            "A registration hides a Remove of the registry from validation",
            &["no_lookahead", "registry_stays"],
        )
        .breaks("stays-migrated", "raised")
        .design(
            "lookahead-ungated",
            "A sound lookahead, while old and new clients share the group",
            &["no_lookahead", "gated"],
        )
        .breaks("agreement", "mixed")
        .design(
            "lookahead-no-pause",
            "An old client reads on under a floor above its version",
            &["no_lookahead", "pause_below_floor"],
        )
        .breaks("old-client-pauses", "raised")
        .design(
            "committer-authority",
            "Proposals are judged by the committer's role",
            &["judge_the_proposer"],
        )
        .breaks("no-write-without-authority", "raised")
        .design(
            "early-revocation",
            "Validation goes by the registry that the commit leaves",
            &["revocations_wait"],
        )
        .breaks("valid-commit-accepted", "raised")
        .design(
            "unregister-drops-value",
            "Deleting an entry deletes the component's value too",
            &["value_outlives_entry"],
        )
        .breaks("all-or-nothing", "raised")
        .design(
            "await-missing-proposal",
            "A member keeps fetching a referenced proposal that it has refused",
            &["refuse_missing_proposal"],
        )
        .breaks("every-commit-judged", "standalone")
        .design(
            "current",
            "XMTP's later drafts, which judge these proposals as the reference does",
            &[],
        )
        .describes(XMTP_SPECS)
        .without_vector()
}
