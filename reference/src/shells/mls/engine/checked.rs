//! The key packages whose signatures have been verified lately.
//!
//! An Add checks each package at its call and again at every build, and that is a third of its cost.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use openmls::prelude::KeyPackage;

use super::database::Provider;
use super::identity::Scheme;
use crate::shells::mls::xmtp::Leaf;

/// The most bytes of packages that are kept, which is enough for an Add of some thousand members.
const MAX_BYTES: usize = 1 << 20;

/// A package's lifetime is checked too, so a verdict on it must not be used for long.
const FRESH_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct CheckedPackages(RefCell<Known>);

#[derive(Default)]
struct Known {
    valid: HashMap<Vec<u8>, (Leaf, KeyPackage)>,
    bytes: usize,
    /// When the first of them was checked.
    since: Option<Instant>,
}

impl CheckedPackages {
    /// As [`Scheme::read_key_package`].
    pub(super) fn read(
        &self,
        scheme: Scheme,
        provider: &Provider,
        bytes: &[u8],
    ) -> Option<(Leaf, KeyPackage)> {
        let mut known = self.0.borrow_mut();
        if known.since.is_some_and(|since| since.elapsed() > FRESH_FOR) {
            *known = Known::default();
        }
        if let Some(package) = known.valid.get(bytes) {
            return Some(package.clone());
        }
        let package = scheme.read_key_package(provider, bytes)?;
        if known.bytes + bytes.len() <= MAX_BYTES {
            known.since.get_or_insert_with(Instant::now);
            known.bytes += bytes.len();
            known.valid.insert(bytes.into(), package.clone());
        }
        Some(package)
    }
}
