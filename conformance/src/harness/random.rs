//! Cases that nobody wrote: the families that they come in, and data of real shapes for them.

use std::collections::BTreeSet;

use fastrand::Rng;
use sha2::{Digest, Sha256};

/// Random schedules that are drawn in one way.
pub(crate) struct Family<Input> {
    /// Part of its cases' ids.
    pub(crate) name: &'static str,
    /// What nearly every one of them exercises. The highest level among these is their level.
    pub(crate) requirements: &'static [&'static str],
    /// How many a default run plays.
    pub(crate) schedules: u32,
    /// It takes nothing but `rng`, so an id stands for the same case whatever is tested.
    pub(crate) draw: fn(&mut Rng) -> Input,
}

/// The id of a random schedule. Nothing else decides what the schedule holds.
pub(crate) fn id(kind: &str, family: &str, seed: u64, number: u32) -> String {
    format!("{kind}-random-{family}-{seed}-{number}")
}

/// The source of all choices in the schedule with this id.
pub(crate) fn rng_for(id: &str) -> Rng {
    let digest = Sha256::digest(id);
    Rng::with_seed(u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes")))
}

/// Splits `total` among families in proportion to their `weights`. A larger total takes nothing
/// away from any family, so a longer run has all the cases of a shorter one.
pub(crate) fn deal(total: u32, weights: &[u32]) -> Vec<u32> {
    let mut dealt = vec![0; weights.len()];
    for _ in 0..total {
        let furthest_behind = (0..weights.len()).min_by(|&a, &b| {
            let a_share = u64::from(dealt[a]) * u64::from(weights[b]);
            let b_share = u64::from(dealt[b]) * u64::from(weights[a]);
            a_share.cmp(&b_share)
        });
        if let Some(family) = furthest_behind {
            dealt[family] += 1;
        }
    }
    dealt
}

/// One of `choices`, which must not be empty.
pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    // A `usize` would be drawn differently on a 32-bit machine.
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}

/// One of `choices`, in proportion to the numbers beside them.
pub(crate) fn weighted<T: Clone>(rng: &mut Rng, choices: &[(u32, T)]) -> T {
    let mut left = rng.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
    for (weight, choice) in choices {
        if left < *weight {
            return choice.clone();
        }
        left -= weight;
    }
    unreachable!("the number is below the sum of the weights")
}

/// True once in `times`.
pub(crate) fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

/// `limit`, or one more or less.
pub(crate) fn near(rng: &mut Rng, limit: u32) -> u32 {
    limit.saturating_add_signed(rng.i32(-1..=1))
}

/// A text that is often empty, long, not ASCII, or easily taken for something else.
pub(crate) fn text(rng: &mut Rng) -> String {
    const AWKWARD: &[&str] = &[
        "",
        " ",
        "0",
        "00",
        "null",
        "false",
        "absent",
        "a ",
        "A",
        "ab",
        "\"",
        "\\",
        "a\nb",
        "\u{0}",
        "\u{e9}",
        "e\u{301}",
        "\u{df}",
        "\u{2028}",
        "\u{6f22}\u{5b57}",
        "\u{1f600}",
        "__proto__",
    ];
    match rng.u32(..10) {
        0..4 => rng.char('a'..='c').into(),
        4..9 => pick(rng, AWKWARD).into(),
        // Long texts differ only at their end.
        _ => "x".repeat(pick(rng, &[64, 255, 256, 1024])) + pick(rng, &["", "a", "b"]),
    }
}

/// Distinct names that are not empty, and whose order as text is not their order here.
pub(crate) fn names(rng: &mut Rng, count: usize) -> Vec<String> {
    const STEMS: &[&str] = &["i", "I", "z", "a-", "", "\u{e9}", "\u{6f22}", "\u{1f600}"];
    let mut taken = BTreeSet::new();
    let mut names = Vec::new();
    while names.len() < count {
        let name = format!("{}{}", pick(rng, STEMS), rng.u32(..20 + count as u32));
        if taken.insert(name.clone()) {
            names.push(name);
        }
    }
    names
}

/// Ascending ids that soon pass a point where numbers gain a digit, or outgrow a common type.
/// They stay below 2^63, which is as far as XMTP's stores count.
#[derive(Clone)]
pub(crate) struct Ids {
    last: u64,
    widest_step: u64,
}

impl Ids {
    /// A series with room for `count` ids.
    pub(crate) fn new(rng: &mut Rng, count: u64) -> Self {
        let widest_step = pick(rng, &[1, 1, 3, 1000]);
        let highest_start = i64::MAX as u64 - count * widest_step;
        let edge = pick(rng, &[0, 10, 100, 1000, 1 << 31, 1 << 32, 1 << 53, 1 << 62, 1 << 63]);
        let start = u64::saturating_sub(edge, rng.u64(1..=4 * widest_step));
        Self { last: start.min(highest_start), widest_step }
    }

    pub(crate) fn next(&mut self, rng: &mut Rng) -> u64 {
        self.last += rng.u64(1..=self.widest_step);
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_run_has_all_the_cases_of_a_shorter_one() {
        let weights = [40, 1, 9];
        assert_eq!(deal(3, &weights), [1, 1, 1]);
        assert_eq!(deal(50, &weights), weights);
        for total in 0..120 {
            let longer = deal(total + 1, &weights);
            assert!(deal(total, &weights).iter().zip(&longer).all(|(few, many)| few <= many));
        }
    }

    #[test]
    fn ids_ascend_past_each_edge_and_stay_below_two_to_the_63() {
        let mut passed = BTreeSet::new();
        for seed in 0..200 {
            let mut rng = Rng::with_seed(seed);
            let mut series = Ids::new(&mut rng, 20);
            let ids: Vec<_> = (0..20).map(|_| series.next(&mut rng)).collect();
            assert!(ids.is_sorted_by(|a, b| a < b) && ids[0] > 0 && ids[19] < 1 << 63);
            for edge in [10, 1 << 31, 1 << 32, 1 << 53] {
                if ids[0] < edge && edge < ids[19] {
                    passed.insert(edge);
                }
            }
        }
        assert_eq!(passed.len(), 4);
    }
}
