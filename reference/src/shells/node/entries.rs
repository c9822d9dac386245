//! Counts the entries of a request before it is decoded (SUB-37).
//!
//! An empty entry takes two bytes on the wire and a hundred in memory, so a limit on a request's
//! size is no limit on what decoding it builds.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use self::Field::{List, Message, Numbers};
use super::refusal::Refusal;
use super::writer::MAX_BATCH;
use crate::cores::subscribe::{Binding, Limits};

/// A stream's [`Limits`] can raise these two.
const MAX_REMOVES: usize = 1_000_000;
const MAX_CURSOR_ENTRIES: usize = 1_000_000;
/// More than the adds and the removes of one Update have together by default.
const MAX_TOPICS: usize = 250_000;

/// The fields of a message that are repeated or lead to a repeated one, by number.
#[derive(Clone, Copy)]
pub(super) struct Shape(&'static [(u32, Field)]);

#[derive(Clone, Copy)]
enum Field {
    /// A single message, or bytes that the node decodes as one.
    Message(Shape),
    /// A repeated message, or repeated bytes.
    List(Kind, Shape),
    /// A repeated number, which may be packed.
    Numbers,
}

/// Each kind of entry has its own limit and its own cost.
#[derive(Clone, Copy)]
enum Kind {
    Envelope,
    /// What a query asks for, or an identity update does.
    Item,
    Add,
    Remove,
    CursorEntry,
    /// One that a request of `xmtp.backend.v1` names. Its own limits are checked once it is decoded.
    Topic,
}

const FLAT: Shape = Shape(&[]);
const ENVELOPES: Shape = Shape(&[(1, List(Kind::Envelope, FLAT))]);
const ITEMS: Shape = Shape(&[(1, List(Kind::Item, FLAT))]);
const CURSOR: Shape = Shape(&[(1, List(Kind::CursorEntry, FLAT))]);

const PUBLISH_IDENTITY_UPDATE: Shape = Shape(&[(1, Message(ITEMS))]);

const AUTHENTICATED_DATA: Shape = Shape(&[(3, Message(CURSOR))]);
const CLIENT_ENVELOPE: Shape = Shape(&[(1, Message(AUTHENTICATED_DATA))]);
const PAYER_ENVELOPE: Shape = Shape(&[(1, Message(CLIENT_ENVELOPE))]);
const PUBLISH_PAYER_ENVELOPES: Shape = Shape(&[(1, List(Kind::Envelope, PAYER_ENVELOPE))]);

const QUERY: Shape = Shape(&[(1, List(Kind::Item, FLAT)), (2, Numbers), (3, Message(CURSOR))]);
const QUERY_ENVELOPES: Shape = Shape(&[(1, Message(QUERY))]);

const V3_MUTATE: Shape = Shape(&[(1, List(Kind::Add, FLAT)), (2, List(Kind::Remove, FLAT))]);
const V3_SUBSCRIBE: Shape = Shape(&[(1, Message(Shape(&[(1, Message(V3_MUTATE))])))]);

const D14N_ADD: Shape = Shape(&[(2, Message(CURSOR))]);
const D14N_MUTATE: Shape = Shape(&[(1, List(Kind::Add, D14N_ADD)), (2, List(Kind::Remove, FLAT))]);
const D14N_SUBSCRIBE: Shape = Shape(&[(1, Message(Shape(&[(1, Message(D14N_MUTATE))])))]);

const BACKEND_UPDATE: Shape = Shape(&[(2, List(Kind::Topic, FLAT)), (3, List(Kind::Topic, FLAT))]);

impl Shape {
    pub(super) const BACKEND_SUBSCRIBE: Self = Self(&[(1, Message(BACKEND_UPDATE))]);
    /// A request of `xmtp.backend.v1` that lists topics.
    pub(super) const BACKEND_LIST: Self = Self(&[(1, List(Kind::Topic, FLAT))]);

    /// The request of the unary method with this name, in whichever of XMTP's services has it.
    pub(super) fn of_method(name: &str) -> Option<Self> {
        Some(match name {
            "SendGroupMessages" | "SendWelcomeMessages" | "Publish" => ENVELOPES,
            "Query" | "QueryNewest" => Self::BACKEND_LIST,
            "GetNewestGroupMessage" | "FetchKeyPackages" => ITEMS,
            "GetIdentityUpdates" | "GetInboxIds" => ITEMS,
            "PublishIdentityUpdate" => PUBLISH_IDENTITY_UPDATE,
            "PublishPayerEnvelopes" => PUBLISH_PAYER_ENVELOPES,
            "QueryEnvelopes" => QUERY_ENVELOPES,
            "QueryGroupMessages" | "QueryWelcomeMessages" => FLAT,
            "UploadKeyPackage" | "GetSyncCursor" | "GetConfiguration" => FLAT,
            _ => return None,
        })
    }

    pub(super) fn of_subscribe(binding: Binding) -> Self {
        match binding {
            Binding::V3 => V3_SUBSCRIBE,
            Binding::D14n => D14N_SUBSCRIBE,
        }
    }

    /// The memory that the entries of `request` will take, if there are not too many.
    pub(super) fn measure(self, request: &[u8], limits: &Limits) -> Result<usize, Refusal> {
        let mut tally = Tally { limits, counts: [0; 6], bytes: 0 };
        tally.message(self, request)?;
        Ok(tally.bytes)
    }
}

struct Tally<'a> {
    limits: &'a Limits,
    counts: [usize; 6],
    bytes: usize,
}

impl Tally<'_> {
    /// A malformed message is counted up to its fault, which is as far as a decoder builds it.
    fn message(&mut self, shape: Shape, mut bytes: &[u8]) -> Result<(), Refusal> {
        if shape.0.is_empty() {
            return Ok(());
        }
        while let Some((number, contents)) = next_field(&mut bytes) {
            match shape.0.iter().find(|(known, _)| *known == number) {
                None => {}
                Some(&(_, Message(inner))) => self.message(inner, contents)?,
                Some(&(_, List(kind, inner))) => {
                    self.count(kind, 1)?;
                    self.message(inner, contents)?;
                }
                Some((_, Numbers)) => {
                    // Only the last byte of a varint lacks the high bit.
                    let packed = contents.iter().filter(|byte| byte.is_ascii()).count();
                    self.count(Kind::Item, packed.max(1))?;
                }
            }
        }
        Ok(())
    }

    fn count(&mut self, kind: Kind, entries: usize) -> Result<(), Refusal> {
        let (limit, bytes_each) = match kind {
            Kind::Envelope | Kind::Item => (MAX_BATCH, 512),
            Kind::Add => (self.limits.adds, 400),
            Kind::Topic => (MAX_TOPICS, 400),
            Kind::Remove => (self.limits.topics.max(MAX_REMOVES), 128),
            Kind::CursorEntry => (self.limits.cursor_entries.max(MAX_CURSOR_ENTRIES), 48),
        };
        self.bytes += entries * bytes_each;
        self.counts[kind as usize] += entries;
        if self.counts[kind as usize] <= limit {
            return Ok(());
        }
        Err(match kind {
            Kind::Envelope => Refusal::TooManyEnvelopes(limit),
            Kind::Item => Refusal::TooManyEntries(limit, "entries"),
            Kind::Topic => Refusal::TooManyEntries(limit, "topics"),
            Kind::Add => Refusal::TooManyEntries(limit, "adds"),
            Kind::Remove => Refusal::TooManyEntries(limit, "removes"),
            Kind::CursorEntry => Refusal::TooManyEntries(limit, "cursor entries"),
        })
    }
}

/// A field's number, and its contents if it has a length. Gives `None` at the end or at a fault.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (number, wire_type) = decode_key(bytes).ok()?;
    if wire_type != WireType::LengthDelimited {
        skip_field(wire_type, number, bytes, DecodeContext::default()).ok()?;
        return Some((number, &[]));
    }
    let length = decode_varint(bytes).ok()?.try_into().ok()?;
    Some((number, bytes.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use prost::Message as _;
    use prost_types::field_descriptor_proto::Label;
    use prost_types::{DescriptorProto, FileDescriptorSet};

    use super::*;
    use crate::shells::wire::FILE_DESCRIPTOR_SET;

    #[test]
    fn every_repeated_field_of_every_request_is_counted() {
        let files = FileDescriptorSet::decode(FILE_DESCRIPTOR_SET).unwrap();
        for service in files.file.iter().flat_map(|file| &file.service) {
            for method in &service.method {
                let shape = match (service.name(), method.name()) {
                    ("MlsApi", "Subscribe") => Shape::of_subscribe(Binding::V3),
                    ("SubscriptionService", "Subscribe") => Shape::BACKEND_SUBSCRIBE,
                    (_, "SubscribeStatic") => Shape::BACKEND_LIST,
                    (_, "Subscribe") => Shape::of_subscribe(Binding::D14n),
                    (_, name) => Shape::of_method(name).expect(name),
                };
                assert_covers(shape, method.input_type(), &files);
            }
        }
    }

    fn assert_covers(shape: Shape, name: &str, files: &FileDescriptorSet) {
        for field in &find(name, files).field {
            let known = shape.0.iter().find(|(number, _)| *number == field.number() as u32);
            let (is_counted, inner) = match known {
                None => (false, FLAT),
                Some(&(_, Message(inner))) => (false, inner),
                Some(&(_, List(_, inner))) => (true, inner),
                Some((_, Numbers)) => (true, FLAT),
            };
            assert_eq!(is_counted, field.label() == Label::Repeated, "{name}.{}", field.name());
            if field.r#type() == prost_types::field_descriptor_proto::Type::Message {
                assert_covers(inner, field.type_name(), files);
            }
        }
    }

    fn find<'a>(name: &str, files: &'a FileDescriptorSet) -> &'a DescriptorProto {
        let mut messages = Vec::new();
        for file in &files.file {
            messages.extend(file.message_type.iter().map(|m| (format!(".{}", file.package()), m)));
        }
        loop {
            let (scope, message) = messages.pop().expect(name);
            let path = format!("{scope}.{}", message.name());
            if path == name {
                return message;
            }
            messages.extend(message.nested_type.iter().map(|nested| (path.clone(), nested)));
        }
    }
}
