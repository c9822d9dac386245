//! Which members a violation is about.
//!
//! A property speaks of the whole group. Once members run different designs, it matters who suffers
//! when it is broken. That is asked only of a violation, so it never changes what a property claims.

use crate::define::{MemberId, Protocol};

/// Whether a state that breaks a property breaks it for this member.
pub type MemberPredicate<P> = fn(&P, &<P as Protocol>::State, MemberId) -> bool;

/// The same of a step: the state before it, its action, and the state after it.
pub type MemberStepPredicate<P> = fn(
    &P,
    &<P as Protocol>::State,
    <P as Protocol>::Action,
    &<P as Protocol>::State,
    MemberId,
) -> bool;

/// How a property tells whom its violations concern.
#[derive(Clone)]
pub(crate) enum Concern<P: Protocol> {
    Everyone,
    ByState(MemberPredicate<P>),
    ByStep(MemberStepPredicate<P>),
}

/// Narrows a property to the violations that concern one member.
#[derive(Clone)]
pub(crate) struct Focus<P: Protocol> {
    pub(crate) concern: Concern<P>,
    pub(crate) member: MemberId,
}

// A derive would ask for `P: Copy`.
impl<P: Protocol> Copy for Concern<P> {}
impl<P: Protocol> Copy for Focus<P> {}

impl<P: Protocol> Concern<P> {
    /// The members that a violation in `state` concerns. `step` led there, from the state that it
    /// names. If the property singles out nobody they are all concerned, so that no violation can
    /// slip between the searches for each of them.
    pub(crate) fn members(
        self,
        protocol: &P,
        step: Option<(&P::State, P::Action)>,
        state: &P::State,
    ) -> Vec<MemberId> {
        let everyone = (0..protocol.members().len() as u8).map(MemberId);
        let mut concerned: Vec<_> = everyone.clone().collect();
        concerned.retain(|&member| match (self, step) {
            (Self::ByState(concerns), _) => concerns(protocol, state, member),
            (Self::ByStep(concerns), Some((before, action))) => {
                concerns(protocol, before, action, state, member)
            }
            (Self::ByStep(_), None) | (Self::Everyone, _) => true,
        });
        if concerned.is_empty() { everyone.collect() } else { concerned }
    }
}

impl<P: Protocol> Focus<P> {
    /// Whether a violation in `state` leaves the member alone.
    pub(crate) fn is_spared(
        self,
        protocol: &P,
        step: Option<(&P::State, P::Action)>,
        state: &P::State,
    ) -> bool {
        !self.concern.members(protocol, step, state).contains(&self.member)
    }
}
