//! The encodings of maps, sets and their deltas. A set is a map whose values take no bytes.

use super::codec::{self, Reader};
use super::{ComponentId, Entry, Error, InboxId, Operation, splice};

/// The layout of a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// Bytes to bytes.
    ByteMap,
    /// Inbox ids to bytes.
    InboxMap,
    /// A set of byte strings.
    ByteSet,
    /// A set of inbox ids.
    InboxSet,
    /// Component ids to entries.
    Registry,
}

/// A key of a collection. Keys of one shape compare as REG-2 says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    /// Of a byte map or set.
    Bytes(&'a [u8]),
    /// Of an inbox map or set.
    Inbox(InboxId),
    /// Of the registry.
    Component(ComponentId),
}

/// One step of a delta.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutation<'a> {
    /// Adds a key with its value, which is empty in a set.
    Insert(Key<'a>, &'a [u8]),
    /// Replaces a value. Maps only.
    Update(Key<'a>, &'a [u8]),
    /// Takes a key out.
    Delete(Key<'a>),
    /// Takes out the key whose encoding has this SHA-256. Sets only.
    DeleteByHash(&'a [u8; 32]),
}

/// One element of a snapshot.
pub(super) struct Element<'a> {
    pub(super) rank: Rank<'a>,
    pub(super) value: &'a [u8],
    /// The key and the value as they are stored.
    pub(super) encoded: &'a [u8],
}

/// Bytes that order as their key does (REG-2). The first eight come first as a number, which settles
/// most comparisons without a call to `memcmp`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank<'a>(u64, &'a [u8]);

impl<'a> Rank<'a> {
    #[inline]
    fn of(bytes: &'a [u8]) -> Self {
        let first = match bytes.first_chunk() {
            Some(&first) => first,
            None => std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)),
        };
        Self(u64::from_be_bytes(first), bytes)
    }
}

/// An empty snapshot or delta.
pub(super) const EMPTY: &[u8] = &[0];

impl Shape {
    /// Whether its keys have no values.
    pub fn is_set(self) -> bool {
        matches!(self, Self::ByteSet | Self::InboxSet)
    }

    /// The keys of a snapshot, in order, with their values.
    pub fn decode(self, snapshot: &[u8]) -> Result<Vec<(Key<'_>, &[u8])>, Error> {
        let mut pairs = Vec::new();
        self.walk(snapshot, |element| {
            pairs.push(self.key_of(&element).map(|key| (key, element.value)))
        })?;
        pairs.into_iter().collect()
    }

    /// The mutations of a delta. Registry entries are not looked into.
    pub fn decode_delta(self, delta: &[u8]) -> Result<Vec<Mutation<'_>>, Error> {
        let mut reader = Reader::inside_vec(delta)?;
        let mut mutations = Vec::new();
        while !reader.is_empty() {
            mutations.push(self.read_mutation(&mut reader)?);
        }
        Ok(mutations)
    }

    /// A delta of these mutations. One that does not belong to this shape is [`Error::Malformed`].
    pub fn encode_delta(self, mutations: &[Mutation]) -> Result<Vec<u8>, Error> {
        let mut contents = Vec::new();
        for mutation in mutations {
            self.put_mutation(&mut contents, mutation)?;
        }
        let delta = codec::vec(&contents)?;
        Error::Malformed.unless(self.decode_delta(&delta)? == mutations)?;
        Ok(delta)
    }

    /// The snapshot that `delta` makes of `prior` (REG-3, REG-4, REG-10).
    pub fn apply(self, prior: Option<&[u8]>, delta: &[u8]) -> Result<Vec<u8>, Error> {
        splice::apply(self, prior.unwrap_or(EMPTY), &self.checked_delta(delta)?)
    }

    /// The mutations of a delta that passes REG-10.
    pub(super) fn checked_delta(self, delta: &[u8]) -> Result<Vec<Mutation<'_>>, Error> {
        let mutations = self.decode_delta(delta)?;
        for mutation in &mutations {
            Entry::check_mutation(mutation)?;
        }
        Ok(mutations)
    }

    /// Visits a snapshot's elements in order. It may fail after some were visited.
    pub(super) fn walk<'a>(
        self,
        snapshot: &'a [u8],
        mut visit: impl FnMut(Element<'a>),
    ) -> Result<(), Error> {
        let mut reader = Reader::inside_vec(snapshot)?;
        let mut previous = None;
        while !reader.is_empty() {
            let start = reader.rest();
            let rank = self.read_rank(&mut reader)?;
            let value = self.read_value(&mut reader)?;
            Error::Malformed.unless(previous < Some(rank))?;
            previous = Some(rank);
            visit(Element { rank, value, encoded: &start[..start.len() - reader.rest().len()] });
        }
        Ok(())
    }

    pub(super) fn key_of<'a>(self, element: &Element<'a>) -> Result<Key<'a>, Error> {
        self.read_key(&mut Reader::new(element.encoded))
    }

    /// Reads a key. A varint in its smallest width orders bytewise, so a component id is its own rank.
    #[inline]
    pub(super) fn read_rank<'a>(self, reader: &mut Reader<'a>) -> Result<Rank<'a>, Error> {
        let start = reader.rest();
        let skipped = match self {
            Self::ByteMap | Self::ByteSet => return reader.vec().map(Rank::of),
            Self::InboxMap | Self::InboxSet => InboxId::read(reader).map(|_| 1)?,
            Self::Registry => ComponentId::read(reader).map(|_| 0)?,
        };
        Ok(Rank::of(&start[skipped..start.len() - reader.rest().len()]))
    }

    pub(super) fn put_element(
        self,
        out: &mut Vec<u8>,
        key: Key,
        value: &[u8],
    ) -> Result<(), Error> {
        key.put(out)?;
        if self.is_set() { Ok(()) } else { codec::put_vec(out, value) }
    }

    fn put_mutation(self, out: &mut Vec<u8>, mutation: &Mutation) -> Result<(), Error> {
        out.push(match mutation {
            Mutation::Insert(..) => 0,
            Mutation::Update(..) => 1,
            Mutation::Delete(_) if self.is_set() => 1,
            Mutation::Delete(_) | Mutation::DeleteByHash(_) => 2,
        });
        match *mutation {
            Mutation::Insert(key, value) | Mutation::Update(key, value) => {
                self.put_element(out, key, value)?;
            }
            Mutation::Delete(key) => key.put(out)?,
            Mutation::DeleteByHash(hash) => out.extend(hash),
        }
        Ok(())
    }

    fn read_mutation<'a>(self, reader: &mut Reader<'a>) -> Result<Mutation<'a>, Error> {
        Ok(match (reader.byte()?, self.is_set()) {
            (0, _) => Mutation::Insert(self.read_key(reader)?, self.read_value(reader)?),
            (1, false) => Mutation::Update(self.read_key(reader)?, self.read_value(reader)?),
            (2, false) | (1, true) => Mutation::Delete(self.read_key(reader)?),
            (2, true) => Mutation::DeleteByHash(reader.array()?),
            _ => return Err(Error::Malformed),
        })
    }

    fn read_key<'a>(self, reader: &mut Reader<'a>) -> Result<Key<'a>, Error> {
        match self {
            Self::ByteMap | Self::ByteSet => reader.vec().map(Key::Bytes),
            Self::InboxMap | Self::InboxSet => InboxId::read(reader).map(Key::Inbox),
            Self::Registry => ComponentId::read(reader).map(Key::Component),
        }
    }

    #[inline]
    fn read_value<'a>(self, reader: &mut Reader<'a>) -> Result<&'a [u8], Error> {
        if self.is_set() { Ok(&[]) } else { reader.vec() }
    }
}

impl Key<'_> {
    fn put(self, out: &mut Vec<u8>) -> Result<(), Error> {
        match self {
            Self::Bytes(bytes) => codec::put_vec(out, bytes)?,
            Self::Inbox(inbox) => inbox.put(out),
            Self::Component(id) => codec::put_varint(out, id.0.into())?,
        }
        Ok(())
    }
}

impl Mutation<'_> {
    pub(super) fn operation(&self) -> Operation {
        match self {
            Self::Insert(..) => Operation::Insert,
            Self::Update(..) => Operation::Update,
            Self::Delete(_) | Self::DeleteByHash(_) => Operation::Delete,
        }
    }
}
