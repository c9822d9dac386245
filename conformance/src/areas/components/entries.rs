//! The kinds that ask about the entries of the registry.

use lockstep_reference::components::{Entry, Permissions, Policy};

use super::format::{self, ByOperation, Metadata, Outcome};
use super::{Question, random};
use crate::harness::Family;
use crate::harness::json::Hex;

type Policies = ByOperation<Option<format::Policy>>;

pub(crate) struct EntryEncode;

impl Question for EntryEncode {
    const NAME: &'static str = "entry_encode";
    type Input = format::EntryEncodeInput;
    type Answer = Outcome<Hex>;

    const FAMILIES: &'static [Family<Self::Input>] = random::ENTRY_ENCODE;

    fn answer(format::EntryEncodeInput { metadata }: &Self::Input) -> Self::Answer {
        let mut entry = Entry::default();
        entry.component_type = metadata.r#type;
        entry.permissions = metadata.permissions.as_ref().map(read_permissions);
        entry.external = metadata.external.as_ref().map(read_permissions);
        Outcome::ok(entry.encode().into())
    }

    fn normalize(_: &Self::Input, answer: &mut Self::Answer) {
        answer.normalize();
    }

    fn validate(format::EntryEncodeInput { metadata }: &Self::Input) -> Result<(), String> {
        for policies in metadata.permissions.iter().chain(&metadata.external) {
            // Reading keeps one kind of each policy.
            if write_permissions(read_permissions(policies)) != *policies {
                return Err("input.metadata: a policy has two of `base`, `and` and `any`".into());
            }
        }
        Ok(())
    }
}

fn read_permissions(ByOperation { insert, update, delete }: &Policies) -> Permissions {
    let [insert, update, delete] = [insert, update, delete].map(|p| p.as_ref().map(read));
    Permissions { insert, update, delete }
}

fn read(policy: &format::Policy) -> Policy {
    match policy {
        format::Policy { base: Some(base), .. } => Policy::Base(*base),
        format::Policy { and: Some(and), .. } => Policy::And(and.iter().map(read).collect()),
        format::Policy { any: Some(any), .. } => Policy::Any(any.iter().map(read).collect()),
        _ => Policy::Unknown,
    }
}

pub(crate) struct EntryValidate;

impl Question for EntryValidate {
    const NAME: &'static str = "entry_validate";
    type Input = format::EntryValidateInput;
    type Answer = Outcome<Metadata>;

    const FAMILIES: &'static [Family<Self::Input>] = random::ENTRY_VALIDATE;

    fn answer(input: &Self::Input) -> Self::Answer {
        let entry = Entry::decode(input.component.0, &input.entry);
        Outcome::from(entry.map(|entry| Metadata {
            r#type: entry.component_type,
            permissions: entry.permissions.map(write_permissions),
            external: entry.external.map(write_permissions),
        }))
    }

    fn normalize(_: &Self::Input, answer: &mut Self::Answer) {
        answer.normalize();
        let Some(Metadata { permissions, external, .. }) = &mut answer.ok else { return };
        for ByOperation { insert, update, delete } in permissions.iter_mut().chain(external) {
            for policy in [insert, update, delete].into_iter().flatten() {
                drop_zeros(policy);
            }
        }
    }
}

/// Go writes base 0 and an empty condition as it writes a policy of no kind. All three are invalid
/// (REG-13), so no decision depends on the difference.
fn drop_zeros(format::Policy { base, and, any }: &mut format::Policy) {
    base.take_if(|base| *base == 0);
    for condition in [and, any] {
        condition.take_if(|policies| policies.is_empty());
        for policy in condition.iter_mut().flatten() {
            drop_zeros(policy);
        }
    }
}

fn write_permissions(Permissions { insert, update, delete }: Permissions) -> Policies {
    let [insert, update, delete] = [insert, update, delete].map(|p| p.map(write));
    ByOperation { insert, update, delete }
}

fn write(policy: Policy) -> format::Policy {
    let mut written = format::Policy::default();
    match policy {
        Policy::Base(base) => written.base = Some(base),
        Policy::And(and) => written.and = Some(and.into_iter().map(write).collect()),
        Policy::Any(any) => written.any = Some(any.into_iter().map(write).collect()),
        _ => {}
    }
    written
}
