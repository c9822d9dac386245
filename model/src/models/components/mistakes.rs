//! The mistakes that a design can make, and the choice to adopt the hardened rules.
//!
//! Each row of the table is `safeguard => mistake`. A transition asks for the mistake by its name,
//! in a branch of its own. The first row is the exception: to adopt the hardened rules is sound,
//! but it opens the way to several of the mistakes.

use super::{Change, Proposal, Role};
use crate::switches;

switches! {
    /// Let no entry take effect in its own commit; off brings in the hardened rules (REG-26)
    no_lookahead => adopts_hardened_rules,
    /// Look ahead only under a floor that an earlier commit raised (REG-28)
    gated => skips_gate,
    /// Walk id order in both stages (REG-33)
    one_order => applies_in_body_order,
    /// Send nothing standalone that arrival would refuse (REG-35)
    by_value_only => references_refused_proposals,
    /// Refuse every Remove of the registry (REG-16)
    registry_stays => overlooks_registry_removal,
    /// Judge a proposal by its proposer's role, not the committer's (REG-22)
    judge_the_proposer => judges_the_committer,
    /// Pause under a floor above the client's version (REG-19)
    pause_below_floor => reads_past_floor,
    /// Let a change of an entry wait for the next commit (REG-22)
    revocations_wait => validates_by_new_registry,
    /// Leave a component's value alone when its entry is deleted (REG-11)
    value_outlives_entry => drops_value_with_entry,
    /// Refuse a commit that references a proposal that is not held (REG-20)
    refuse_missing_proposal => awaits_missing_proposals,
}

/// `overlooks_registry_removal`: validation asks only whether the registry is there afterwards. It
/// walks Removes first, so any registration in the batch seems to bring the registry back.
pub(super) fn may_remove_registry(role: Role, batch: &[Proposal]) -> bool {
    let seems_to_stay = batch.iter().any(|other| matches!(other.change, Change::Register(_)));
    seems_to_stay && role == Role::SuperAdmin
}
