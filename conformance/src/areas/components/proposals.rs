//! The kinds that ask about one component, for each role.

use lockstep_reference::components::{self, ComponentId, Operation, Registry, Role, Rules};

use super::Question;
use super::format::{
    ByOperation, ByRole, Outcome, PolicyInput, ProposalAnswer, ProposalInput, Verdict, Version,
};
use crate::harness::json::Hex;

pub(crate) struct Policy;

impl Question for Policy {
    const NAME: &'static str = "policy";
    type Input = PolicyInput;
    type Answer = Outcome<ByRole<ByOperation<Verdict>>>;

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
}

pub(crate) struct Proposal;

impl Question for Proposal {
    const NAME: &'static str = "proposal";
    type Input = ProposalInput;
    type Answer = ProposalAnswer;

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
}

fn rules(input: &ProposalInput) -> Rules {
    let Some(Version(gate)) = &input.hardened_floor else { return Rules::Core };
    let floor = input.floor.clone().unwrap_or_else(|| gate.to_string());
    match input.component.0 {
        ComponentId::FLOOR => Rules::at(input.prior.as_deref(), gate),
        _ => Rules::at(Some(floor.as_bytes()), gate),
    }
}

fn by_role<T>(of: impl Fn(Role) -> T) -> ByRole<T> {
    ByRole { member: of(Role::Member), admin: of(Role::Admin), super_admin: of(Role::SuperAdmin) }
}
