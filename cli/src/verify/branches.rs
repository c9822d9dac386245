//! The branches of a model that nothing takes. Such a branch is a rule that no property has judged.

use super::{Checked, Verified};

pub(super) fn taken_by_none(designs: &[Checked]) -> Vec<&'static str> {
    let mut branches = designs.first().map_or(Vec::new(), |first| first.report.never_taken.clone());
    branches
        .retain(|branch| designs.iter().all(|design| design.report.never_taken.contains(branch)));
    branches
}

/// Models that share their transitions, as `intents` and `guard` do, share their branches too. It is
/// enough that one of them takes a branch.
pub(super) fn pool(models: &mut [Verified]) {
    let found: Vec<_> =
        models.iter().map(|model| (model.branches, model.never_taken.clone())).collect();
    for model in models {
        for (_, never_taken) in found.iter().filter(|(branches, _)| *branches == model.branches) {
            match (&mut model.never_taken, never_taken) {
                (Some(ours), Some(theirs)) => ours.retain(|branch| theirs.contains(branch)),
                _ => model.never_taken = None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use lockstep_model::Model;

    use super::super::{Args, Part};
    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    /// As if `guard` had no design but this one.
    fn verified_with_only(design: &str) -> Verified {
        let Command { mut args } = Command::parse_from(["verify"]);
        let mut part = Part::new(Model::named("guard").unwrap(), false, &mut args.shard);
        part.searches.retain(|(other, _)| other.name == design);
        part.walks = false;
        part.verify(&args.limits.watch(), false).unwrap()
    }

    #[test]
    fn a_branch_fails_its_model_unless_some_model_with_the_same_branches_takes_it() {
        let mut models = ["unguarded", "unreadable-as-mismatch"].map(verified_with_only);
        assert!(models[0].designs[0].as_expected && models[0].has_failed());
        assert!(models[0].never_taken.as_ref().unwrap().contains(&"GuardUnreadable"));

        pool(&mut models);
        let never_taken = models[0].never_taken.as_ref().unwrap();
        assert!(!never_taken.contains(&"GuardUnreadable") && never_taken.contains(&"Shown"));
    }
}
