//! A change to one component.

use super::{ComponentId, Error, InboxId, codec};

/// The body of an MLS AppDataUpdate proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proposal<'a> {
    /// The component that it changes.
    pub component: ComponentId,
    /// An Update's scalar or delta. A Remove has none.
    pub payload: Option<&'a [u8]>,
}

/// A proposal with the member that MLS authenticated as its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proposed<'a> {
    /// The member whose role decides.
    pub proposer: InboxId,
    /// What it proposes.
    pub proposal: Proposal<'a>,
}

impl<'a> Proposal<'a> {
    /// Writes a scalar, or applies a delta.
    pub fn update(component: ComponentId, payload: &'a [u8]) -> Self {
        Self { component, payload: Some(payload) }
    }

    /// Takes the component out of the dictionary.
    pub fn remove(component: ComponentId) -> Self {
        Self { component, payload: None }
    }

    /// This proposal as sent by `proposer`.
    pub fn by(self, proposer: InboxId) -> Proposed<'a> {
        Proposed { proposer, proposal: self }
    }

    /// Its bytes in MLS (REG-5).
    pub fn encode(self) -> Result<Vec<u8>, Error> {
        let mut out = self.component.0.to_be_bytes().to_vec();
        match self.payload {
            Some(payload) => {
                out.push(1);
                codec::put_vec(&mut out, payload)?;
            }
            None => out.push(2),
        }
        Ok(out)
    }

    /// Holds a payload to its component's size limit. Every sender does (REG-27), but only a hardened
    /// receiver (REG-30).
    pub(super) fn check_size(self) -> Result<(), Error> {
        let limit = match self.component {
            ComponentId::NAME => 100,
            ComponentId::DESCRIPTION => 1_000,
            ComponentId::IMAGE_URL => 2_048,
            ComponentId::APP_DATA => 8_192,
            _ => return Ok(()),
        };
        Error::TooManyCharacters.unless(self.payload.is_none_or(|payload| payload.len() <= limit))
    }
}
