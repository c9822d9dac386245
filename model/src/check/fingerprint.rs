//! Hashing a state.
//!
//! A state is some hundred small fields, and a derived `Hash` hands them over one at a time. To mix each
//! would cost a multiplication for every byte. So they are packed first, and mixed all at once. That way a
//! model keeps its plain structs and enums, and pays about what a packed state would cost.

use std::hash::{BuildHasher, Hash, Hasher};

use ahash::{AHasher, RandomState};

/// Most states fit. A larger one is mixed in parts.
const BUFFER: usize = 256;

/// It comes before a number that does not fit into one byte.
const WIDE: u8 = u8::MAX;

/// One hash function. Each traversal has its own, so that two states which one confuses are told apart
/// by the other.
#[derive(Clone)]
pub(super) struct Fingerprints(RandomState);

impl Fingerprints {
    pub(super) const FOR_SAFETY: Self = Self::with_seed(0x243f_6a88_85a3_08d3);
    pub(super) const FOR_LIVENESS: Self = Self::with_seed(0x1319_8a2e_0370_7344);

    const fn with_seed(seed: u64) -> Self {
        Self(RandomState::with_seeds(seed, seed.rotate_left(17), seed.rotate_left(31), !seed))
    }

    pub(super) fn of(&self, state: &impl Hash) -> u64 {
        self.hash_one(state)
    }
}

impl BuildHasher for Fingerprints {
    type Hasher = Packer;

    #[inline]
    fn build_hasher(&self) -> Packer {
        Packer { bytes: [0; BUFFER], length: 0, mixed: self.0.build_hasher() }
    }
}

/// No number's bytes are the start of another's, so different values pack into different bytes.
pub(super) struct Packer {
    bytes: [u8; BUFFER],
    length: usize,
    mixed: AHasher,
}

impl Packer {
    #[cold]
    fn mix(&mut self) {
        self.mixed.write(&self.bytes);
    }

    #[cold]
    fn write_wide(&mut self, number: u64) {
        self.write_u8(WIDE);
        self.write(&number.to_le_bytes());
    }
}

impl Hasher for Packer {
    #[inline]
    fn write_u8(&mut self, byte: u8) {
        let mut length = self.length;
        if length >= BUFFER {
            self.mix();
            length = 0;
        }
        self.bytes[length] = byte;
        self.length = length + 1;
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_u8(byte);
        }
    }

    /// Lengths and the variants of an enum come this way, and are nearly always small.
    #[inline]
    fn write_usize(&mut self, number: usize) {
        match u8::try_from(number) {
            Ok(small) if small != WIDE => self.write_u8(small),
            _ => self.write_wide(number as u64),
        }
    }

    /// A [`Set`](crate::define::Set) comes this way.
    #[inline]
    fn write_u32(&mut self, number: u32) {
        let bytes = number.to_le_bytes();
        match self.bytes.get_mut(self.length..self.length + bytes.len()) {
            Some(room) => {
                room.copy_from_slice(&bytes);
                self.length += bytes.len();
            }
            None => self.write(&bytes),
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        let mut mixed = self.mixed.clone();
        mixed.write(&self.bytes[..self.length]);
        mixed.finish()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn values_that_pack_alike_at_first_sight_are_told_apart() {
        let mut values: Vec<Vec<usize>> = vec![vec![255], vec![255, 255], vec![511], vec![1 << 40]];
        for length in [0, 1, 8, 9, 254, 255, 256, 257, 511, 512, 513] {
            values.push(vec![0; length]);
            for place in 0..length {
                let mut one_differs = vec![0; length];
                one_differs[place] = 1;
                values.push(one_differs);
            }
        }
        // Each number by itself, as the fields of a struct come.
        let fields = values.iter().map(|numbers| Vec::from_iter(numbers.iter().map(|&it| (it,))));
        assert!(fields.map(|fields| Fingerprints::FOR_SAFETY.of(&fields)).all_unique());
    }
}
