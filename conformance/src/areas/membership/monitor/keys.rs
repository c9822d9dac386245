//! The private keys that a member must keep and erase, and the uploads that it owes.

use std::collections::{BTreeMap, BTreeSet};

use super::welcomes::is_old;
use super::{Member, Seen};
use crate::areas::membership::protocol::{Action, Answer};
use crate::harness::{Judged, Stop, require};

/// What a member knows of its key packages, by their numbers.
#[derive(Clone, Default)]
pub(super) struct Keys {
    /// When the node first acknowledged a later one.
    replaced_at: BTreeMap<u64, u64>,
    /// Those for which the member has read its welcome log to the end, `grace` after that.
    outlived: BTreeSet<u64>,
    /// Those that it has made and never sent, and so that nobody can have used.
    unsent: BTreeSet<u64>,
    /// Those whose keys it has erased sooner than MEM-22 lets it, at level core.
    erased_early: BTreeSet<u64>,
    /// The time of its last op, if that read its welcome log to the end.
    just_read_at: Option<u64>,
    /// Whether MEM-25 asks for an upload.
    pub(super) must_upload: bool,
    /// Whether the node has yet to acknowledge its newest package.
    has_new_package: bool,
}

impl Keys {
    pub(super) fn awaits_upload(&self) -> bool {
        self.must_upload || self.has_new_package
    }

    /// The node has said ok to the upload of `package`, by a member that holds `view`.
    pub(super) fn acknowledge(&mut self, package: u64, view: &Answer, now: u64) {
        self.must_upload = false;
        self.has_new_package = false;
        self.replaced_at.remove(&package);
        self.outlived.remove(&package);
        for &older in view.keys.range(..package).chain(self.erased_early.range(..package)) {
            self.replaced_at.entry(older).or_insert(now);
        }
    }

    /// Whether the member lacks the keys of `package` by its own fault, while an adder may still
    /// count on them.
    pub(super) fn is_missed(&self, package: u64, seen: &Seen) -> bool {
        let replaced_at = self.replaced_at.get(&package);
        self.erased_early.contains(&package)
            && replaced_at.is_none_or(|at| seen.op.now < at + seen.rules.grace)
    }
}

impl Member {
    pub(super) fn observe_keys(&mut self, seen: &Seen) -> Judged {
        let Seen { before, after, op, rules, .. } = *seen;
        let keys = &mut self.saved.keys;
        let just_read_at = keys.just_read_at.take();
        let mut made = None;
        match op.action {
            Action::NewPackage { package } => {
                if !after.keys.contains(&package) {
                    return Err(Stop::failed(format!("`keys` lacks the new package {package}")));
                }
                made = Some(package);
                keys.unsent.insert(package);
                keys.has_new_package = true;
            }
            Action::Upload { fresh } => {
                made = Some(fresh);
                keys.unsent.remove(&after.upload);
                require!(
                    (after.upload == 0 && !keys.must_upload)
                        || after.keys.contains(&after.upload)
                        || !rules.is_hardened,
                    "MEM-25",
                    "{} does not upload a key package whose keys it holds",
                    self.name
                );
            }
            Action::ReadWelcomes { .. } if !self.saved.inbox.has_more => {
                keys.just_read_at = Some(op.now);
                let old = keys.replaced_at.iter().filter(|&(_, at)| at + rules.grace <= op.now);
                keys.outlived.extend(old.map(|(&package, _)| package));
            }
            _ => {}
        }
        if let Some(stray) = after.keys.difference(&before.keys).find(|&&new| Some(new) != made) {
            return Err(Stop::failed(format!("`keys` has gained {stray}, which no op has made")));
        }

        for &package in before.keys.difference(&after.keys) {
            self.check_may_erase(seen, package)?;
        }
        match (&op.action, just_read_at) {
            (Action::EraseKeys, Some(read_at)) if rules.is_hardened => {
                self.check_has_erased(seen, read_at)
            }
            _ => Ok(()),
        }
    }

    fn check_may_erase(&mut self, seen: &Seen, package: u64) -> Judged {
        let Seen { after, node, .. } = *seen;
        let keys = &self.saved.keys;
        if keys.unsent.contains(&package) {
            return Ok(());
        }
        require!(
            keys.replaced_at.contains_key(&package) || node.package_of(&self.name) != package,
            "MEM-21",
            "{} erases the keys of package {package}, which the node still hands out",
            self.name
        );

        let mut kept = after.kept.iter().filter_map(|&position| node.welcome(&self.name, position));
        let is_needed = kept.any(|welcome| {
            welcome.package == package
                && welcome.version == 0
                && !is_old(after, welcome)
                && !self.may_be_barred(after, welcome)
        });
        let problem = if !keys.replaced_at.contains_key(&package) {
            "before the node has acknowledged a later one"
        } else if !keys.outlived.contains(&package) {
            "before it has read its welcome log to the end, `grace` after their replacement"
        } else if is_needed {
            "although a kept welcome needs them"
        } else {
            return Ok(());
        };
        require!(
            !seen.rules.is_hardened,
            "MEM-22",
            "{} erases the keys of package {package} {problem}",
            self.name
        );
        self.saved.keys.erased_early.insert(package);
        Ok(())
    }

    /// The member has read its welcome log to the end at `read_at`, in the op before this one.
    fn check_has_erased(&self, seen: &Seen, read_at: u64) -> Judged {
        let Seen { after, node, rules, .. } = *seen;
        // It cannot tell which keys a welcome needs that it does not understand.
        if !self.saved.inbox.unknown.is_empty() {
            return Ok(());
        }
        for (package, replaced_at) in &self.saved.keys.replaced_at {
            let mut kept = after.kept.iter().filter_map(|&at| node.welcome(&self.name, at));
            require!(
                !after.keys.contains(package)
                    || read_at <= replaced_at + rules.grace
                    || kept.any(|welcome| welcome.package == *package),
                "INT-40",
                "{} still holds the keys of package {package}, which MEM-22 lets it erase",
                self.name
            );
        }
        Ok(())
    }
}
