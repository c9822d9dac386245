//! The plain way to apply a delta, as libxmtp does: decode the snapshot with tls_codec into a sorted
//! list, change that, and encode it again. It is the tests' oracle and the benchmarks' baseline.

use std::fmt::Debug;

use lockstep_reference::components::{Error, Key, Mutation, Shape};
use sha2::{Digest, Sha256};
use tls_codec::{Deserialize, Serialize, TlsVarInt, VLBytes};

pub(crate) fn apply(shape: Shape, prior: &[u8], mutations: &[Mutation]) -> Result<Vec<u8>, Error> {
    let bytes =
        |key: Key| if let Key::Bytes(bytes) = key { Some(VLBytes::from(bytes)) } else { None };
    let inbox = |key: Key| if let Key::Inbox(inbox) = key { Some((0_u8, inbox.0)) } else { None };
    let component = |key: Key| match key {
        Key::Component(id) => TlsVarInt::try_from(u64::from(id.0)).ok(),
        _ => None,
    };
    let value = |value: &[u8]| VLBytes::from(value);
    match shape {
        Shape::ByteMap => change(prior, mutations, bytes, value),
        Shape::InboxMap => change(prior, mutations, inbox, value),
        Shape::ByteSet => change(prior, mutations, bytes, |_| ()),
        Shape::InboxSet => change(prior, mutations, inbox, |_| ()),
        _ => change(prior, mutations, component, value),
    }
}

fn change<K, V>(
    prior: &[u8],
    mutations: &[Mutation],
    key: impl Fn(Key) -> Option<K>,
    value: impl Fn(&[u8]) -> V,
) -> Result<Vec<u8>, Error>
where
    K: Clone + Debug + Ord + Serialize + Deserialize,
    V: Debug + Serialize + Deserialize,
{
    let mut entries = Vec::<(K, V)>::tls_deserialize_exact(prior).or(Err(Error::Malformed))?;
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        return Err(Error::Malformed);
    }
    let hash = |key: &K| Sha256::digest(key.tls_serialize_detached().unwrap_or_default());
    let resolve = |mutation: &Mutation| match *mutation {
        Mutation::Insert(named, _) | Mutation::Update(named, _) | Mutation::Delete(named) => {
            key(named).ok_or(Error::Malformed)
        }
        Mutation::DeleteByHash(wanted) => {
            let mut keys = entries.iter().map(|(key, _)| key);
            keys.find(|key| hash(key)[..] == *wanted).cloned().ok_or(Error::KeyNotFound)
        }
    };
    let keys: Vec<_> = mutations.iter().map(resolve).collect::<Result<_, _>>()?;
    for (key, mutation) in keys.into_iter().zip(mutations) {
        match (entries.binary_search_by(|(other, _)| other.cmp(&key)), mutation) {
            (Err(at), Mutation::Insert(_, new)) => entries.insert(at, (key, value(new))),
            (Ok(_), Mutation::Insert(..)) => return Err(Error::KeyExists),
            (Ok(at), Mutation::Update(_, new)) => entries[at].1 = value(new),
            (Ok(at), _) => _ = entries.remove(at),
            (Err(_), _) => return Err(Error::KeyNotFound),
        }
    }
    entries.tls_serialize_detached().or(Err(Error::Malformed))
}
