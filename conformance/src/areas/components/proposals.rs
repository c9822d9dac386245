//! The kinds that ask about one component, for each role.

use lockstep_reference::components::{self, ComponentId, Operation, Registry, Role, Rules};

use super::format::{
    ByOperation, ByRole, Outcome, PolicyInput, ProposalAnswer, ProposalInput, Verdict, Version,
};
use super::{Question, random};
use crate::harness::Family;
use crate::harness::json::Hex;

pub(crate) struct Policy;

impl Question for Policy {
    const NAME: &'static str = "policy";
    type Input = PolicyInput;
    type Answer = Outcome<ByRole<ByOperation<Verdict>>>;

    const FAMILIES: &'static [Family<Self::Input>] = random::POLICY;

    fn answer(input: &PolicyInput) -> Self::Answer {
        let verdicts = |registry: Registry| {
            by_role(|role| {
                let verdict = |op| registry.authorize(input.component.0, op, role).into();
                ByOperation {
                    insert: verdict(Operation::Insert),
                    update: verdict(Operation::Update),
                    delete: verdict(Operation::Delete),
                }
            })
        };
        Registry::decode(&input.registry).map(verdicts).into()
    }

    fn normalize(_: &Self::Input, answer: &mut Self::Answer) {
        answer.normalize();
    }
}

pub(crate) struct Proposal;

impl Question for Proposal {
    const NAME: &'static str = "proposal";
    type Input = ProposalInput;
    type Answer = ProposalAnswer;

    const FAMILIES: &'static [Family<Self::Input>] = random::PROPOSAL;

    fn answer(input: &ProposalInput) -> ProposalAnswer {
        let payload = input.payload.as_deref();
        let proposal = components::Proposal { component: input.component.0, payload };
        let prior = input.prior.as_deref();
        let registry = || Registry::decode(&input.registry);
        let validate = |role| registry()?.validate(proposal, prior, role, rules(input));
        let apply = || registry()?.apply(proposal, prior);
        ProposalAnswer {
            validate: by_role(|role| validate(role).into()),
            apply: payload.and(apply().transpose()).map(|value| value.map(Hex::from).into()),
        }
    }

    /// For a Remove, a result whose value is null stands for null.
    fn normalize(input: &ProposalInput, answer: &mut ProposalAnswer) {
        if input.payload.is_none() {
            answer.apply.take_if(|apply| apply.ok.is_none() && !apply.is_refused());
        }
        if let Some(apply) = &mut answer.apply {
            apply.normalize();
        }
    }

    fn without_gate(input: &ProposalInput) -> Option<ProposalInput> {
        input.hardened_floor.as_ref()?;
        Some(ProposalInput { hardened_floor: None, floor: None, ..input.clone() })
    }

    fn core_rule(expected: &ProposalAnswer, actual: &ProposalAnswer) -> Option<&'static str> {
        Some(if expected.validate == actual.validate { "REG-17" } else { "REG-14" })
    }
}

fn rules(input: &ProposalInput) -> Rules {
    let Some(Version(gate)) = &input.hardened_floor else { return Rules::Core };
    let floor = input.floor.clone().unwrap_or_else(|| gate.to_string());
    match input.component.0 {
        ComponentId::FLOOR => Rules::at(input.prior.as_deref(), gate),
        _ => Rules::at(Some(floor.as_bytes()), gate),
    }
}

fn by_role<T: Default>(of: impl Fn(Role) -> T) -> ByRole<T> {
    ByRole { member: of(Role::Member), admin: of(Role::Admin), super_admin: of(Role::SuperAdmin) }
}
