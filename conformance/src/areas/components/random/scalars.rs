//! Ids, strings and versions at their edges.

use fastrand::Rng;

use super::below;
use crate::areas::components::format::Version;
use crate::harness::random::{near, one_in, pick};

pub(super) const REGISTRY: u16 = 0x8000;
pub(super) const SUPER_ADMINS: u16 = 0x8001;
pub(super) const ADMINS: u16 = 0x8002;
pub(super) const MEMBERSHIP: u16 = 0x8003;
pub(super) const FLOOR: u16 = 0x800A;

/// The components that have a size limit.
pub(super) const LIMITS: [(u16, u32); 4] =
    [(0x8004, 100), (0x8005, 1_000), (0x8006, 2_048), (0x8009, 8_192)];

/// Ids that have no built-in type and can have an entry: the ends of each range, and ids whose low
/// byte is that of a built-in one.
pub(super) const MUTABLE: &[u16] = &[0x800C, 0x8100, 0xBDFF, 0xC000, 0xC001, 0xC00A, 0xFCFF];
pub(super) const IMMUTABLE: &[u16] = &[0xBE00, 0xBFFB, 0xFD00, 0xFEFF];

/// Ids that cannot have an entry.
pub(super) const UNREGISTRABLE: &[u16] =
    &[0, 4, 0x3F, 0x40, 0x3FFF, 0x4000, 0x7FFF, REGISTRY, SUPER_ADMINS, 0xFF00, 0xFFFF];

pub(super) fn any_id(rng: &mut Rng) -> u16 {
    match rng.u32(..12) {
        0..3 => pick(rng, MUTABLE),
        3..5 => pick(rng, IMMUTABLE),
        5..7 => pick(rng, UNREGISTRABLE),
        7..10 => rng.u16(0x8000..=0x800B),
        10 => rng.u16(0xBFFC..=0xBFFF),
        _ => rng.u16(..),
    }
}

pub(super) fn bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    // Long ones repeat, which costs less to draw.
    let mut start = Vec::new();
    for _ in 0..length.min(11) {
        start.push(if rng.bool() { pick(rng, &[0, 0x7f, 0x80, 0xff]) } else { rng.u8(..) });
    }
    let mut bytes = start.repeat(length / 11 + 1);
    bytes.truncate(length);
    bytes
}

/// Bytes that are often empty, or about as long as a varint of one byte can say.
pub(super) fn short_bytes(rng: &mut Rng) -> Vec<u8> {
    let length = pick(rng, &[0, 0, 1, 1, 2, 3, 5, 33, 63, 64, 256]);
    bytes(rng, length)
}

/// UTF-8 that a careless decoder refuses or changes.
pub(super) fn string(rng: &mut Rng) -> Vec<u8> {
    const STRINGS: &[&str] = &[
        "",
        "",
        "a",
        "b",
        " a\n",
        "\u{0}",
        "e\u{301}",
        "\u{feff}a",
        "\u{fffd}",
        "\u{d7ff}\u{e000}\u{ffff}",
        "\u{1f600}",
        "\u{10ffff}",
    ];
    pick(rng, STRINGS).into()
}

/// Cut short, overlong, a surrogate, or beyond Unicode.
pub(super) fn not_utf8(rng: &mut Rng) -> Vec<u8> {
    const FLAWS: &[&[u8]] = &[
        b"\xff",
        b"\x80",
        b"\xc3",
        b"\xe6\xbc",
        b"\xc0\x80",
        b"\xe0\x80\xaf",
        b"\xed\xa0\x80",
        b"\xf4\x90\x80\x80",
    ];
    [string(rng), pick(rng, FLAWS).to_vec()].concat()
}

/// UTF-8 of `limit` bytes, or one more or less. It often has far fewer characters.
pub(super) fn string_near(rng: &mut Rng, limit: u32) -> Vec<u8> {
    let length = near(rng, limit) as usize;
    let letter = pick(rng, &["a", "a", "\u{e9}", "\u{6f22}", "\u{1f600}"]);
    (letter.repeat(length / letter.len()) + &"a".repeat(length % letter.len())).into()
}

/// In ascending order, which is that of neither their text nor their first three numbers.
const VERSIONS: &[&str] = &[
    "0.0.0",
    "0.9.9",
    "1.0.0-2",
    "1.0.0-10",
    "1.0.0-1a",
    "1.0.0-Z",
    "1.0.0-alpha",
    "1.0.0-alpha.1",
    "1.0.0-alpha.beta",
    "1.0.0-alpha-1",
    "1.0.0-beta.2",
    "1.0.0-beta.11",
    "1.0.0-rc10",
    "1.0.0-rc9",
    "1.0.0",
    "1.0.9",
    "1.0.10",
    "1.0.1000",
    "1.2.0",
    "1.9.0",
    "1.10.0-dev",
    "1.10.0",
    "1.11.0-dev",
    "1.11.0",
    "1.99.0",
    "1.256.0",
    "1.65536.0",
    "2.0.0",
    "9.0.0",
    "10.0.0",
    "4294967296.0.0",
    "9007199254740992.0.0",
    "9007199254740993.0.0",
];

/// A place in [`VERSIONS`].
#[derive(Clone, Copy)]
pub(super) struct VersionIndex(usize);

impl VersionIndex {
    pub(super) fn draw(rng: &mut Rng) -> Self {
        Self(below(rng, VERSIONS.len()))
    }

    /// The version that is one of `steps` away, or the last that there is.
    pub(super) fn step(self, rng: &mut Rng, steps: &[isize]) -> Self {
        Self(self.0.saturating_add_signed(pick(rng, steps)).min(VERSIONS.len() - 1))
    }

    pub(super) fn text(self) -> &'static str {
        VERSIONS[self.0]
    }

    pub(super) fn version(self) -> Version {
        self.text().to_owned().try_into().expect("the table holds versions")
    }
}

pub(super) fn not_a_version(rng: &mut Rng) -> Vec<u8> {
    const TEXTS: &[&str] = &[
        "",
        "12",
        "12.0",
        "12.0.0.0",
        "12..0",
        "12.0.x",
        "v12.0.0",
        "012.0.0",
        "12.00.0",
        "12.0.01",
        "+12.0.0",
        "12.-1.0",
        "1_2.0.0",
        " 12.0.0",
        "12.0.0 ",
        "12.0.0\n",
        "12.0.0-",
        "12.0.0-01",
        "12.0.0-a..b",
        "12.0.0-a_b",
        "12.0.0-\u{e9}",
        "12.0.0+",
    ];
    if one_in(rng, 20) { not_utf8(rng) } else { pick(rng, TEXTS).into() }
}
