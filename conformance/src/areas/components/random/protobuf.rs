//! Writes protobuf, plainly or with the liberties that every decoder allows.

use fastrand::Rng;

use super::shuffle;
use crate::areas::components::format::{ByOperation, Metadata, Policy};
use crate::harness::random::{one_in, pick};

/// It takes liberties if it has a source of chance.
pub(super) struct Writer<'a>(pub(super) Option<&'a mut Rng>);

impl Writer<'_> {
    pub(super) fn entry(&mut self, metadata: &Metadata) -> Vec<u8> {
        let mut fields = Vec::new();
        if metadata.r#type != 0 || self.chances(2) {
            fields.push(self.enumeration(metadata.r#type));
        }
        for (number, permissions) in [(2, &metadata.permissions), (3, &metadata.external)] {
            let Some(ByOperation { insert, update, delete }) = permissions else { continue };
            let mut policies = Vec::new();
            for (number, policy) in (1..).zip([insert, update, delete]) {
                let Some(policy) = policy else { continue };
                let policy = self.policy(policy);
                policies.push(self.nested(number, &policy));
            }
            // Two values of one field that holds a message are merged.
            if self.chances(3) {
                let last = policies.pop().unwrap_or_default();
                fields.push(self.nested(number, &last));
            }
            let policies = self.in_any_order(policies);
            fields.push(self.nested(number, &policies));
        }
        self.in_any_order(fields)
    }

    fn policy(&mut self, policy: &Policy) -> Vec<u8> {
        let mut fields = Vec::from_iter(policy.base.map(|base| self.enumeration(base)));
        for (number, condition) in [(2, &policy.and), (3, &policy.any)] {
            let Some(policies) = condition else { continue };
            let mut list = Vec::new();
            for policy in policies {
                let policy = self.policy(policy);
                list.extend(self.nested(1, &policy));
            }
            list.extend(self.unknown_field());
            fields.push(self.nested(number, &list));
        }
        self.in_any_order(fields)
    }

    /// Field 1. Of two values, the last counts.
    fn enumeration(&mut self, value: i32) -> Vec<u8> {
        let overridden = if self.chances(6) { self.number(1, 2) } else { Vec::new() };
        [overridden, self.number(1, i64::from(value) as u64)].concat()
    }

    pub(super) fn number(&mut self, field: u64, value: u64) -> Vec<u8> {
        [varint(field << 3), self.padded(value)].concat()
    }

    pub(super) fn nested(&mut self, field: u64, contents: &[u8]) -> Vec<u8> {
        [&varint(field << 3 | 2), &self.padded(contents.len() as u64), contents].concat()
    }

    fn padded(&mut self, value: u64) -> Vec<u8> {
        if value < 0x80 && self.chances(10) { vec![value as u8 | 0x80, 0] } else { varint(value) }
    }

    pub(super) fn in_any_order(&mut self, mut fields: Vec<Vec<u8>>) -> Vec<u8> {
        fields.push(self.unknown_field());
        if let Some(rng) = &mut self.0 {
            shuffle(rng, &mut fields);
        }
        fields.concat()
    }

    /// Often nothing. Otherwise a field of any wire type, whose tag may take several bytes.
    fn unknown_field(&mut self) -> Vec<u8> {
        let Some(rng) = &mut self.0 else { return Vec::new() };
        let field: u64 = pick(rng, &[4, 15, 16, 17, 33, 2_048]);
        let (wire_type, contents) = match rng.u32(..16) {
            0 => (0, varint(pick(rng, &[0, 300, u64::MAX]))),
            1 => (1, vec![0x08; 8]),
            2 => (2, vec![2, 0xff, 0xff]),
            3 => (5, vec![0x08; 4]),
            _ => return Vec::new(),
        };
        [varint(field << 3 | wire_type), contents].concat()
    }

    fn chances(&mut self, times: u32) -> bool {
        self.0.as_mut().is_some_and(|rng| one_in(rng, times))
    }
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
