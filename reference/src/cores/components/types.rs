//! What a component may hold (REG-6, REG-7).

use super::{ComponentId, Error, Shape};

/// The types that an entry can give a component, with their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
#[non_exhaustive]
pub enum ComponentType {
    /// Any bytes.
    Bytes = 1,
    /// UTF-8.
    String = 2,
    /// See [`Shape::ByteMap`].
    ByteMap = 3,
    /// See [`Shape::InboxMap`].
    InboxMap = 4,
    /// See [`Shape::ByteSet`].
    ByteSet = 5,
    /// See [`Shape::InboxSet`].
    InboxSet = 6,
}

/// A type, whether from an entry or built in.
#[derive(Clone, Copy)]
pub(super) enum Type {
    Scalar(Scalar),
    Collection(Shape),
}

#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Bytes,
    String,
    Fixed(usize),
}

impl Type {
    pub(super) fn built_in(id: ComponentId) -> Option<Self> {
        use ComponentId as Id;
        Some(match id {
            Id::REGISTRY => Self::Collection(Shape::Registry),
            Id::SUPER_ADMINS | Id::ADMINS | Id::DM_MEMBERS => Self::Collection(Shape::InboxSet),
            Id::MEMBERSHIP => Self::Collection(Shape::InboxMap),
            Id::NAME | Id::DESCRIPTION | Id::IMAGE_URL | Id::APP_DATA | Id::FLOOR => {
                Self::Scalar(Scalar::String)
            }
            Id::DISAPPEAR_FROM | Id::DISAPPEAR_IN => Self::Scalar(Scalar::Fixed(8)),
            Id::COMMIT_LOG_SIGNER => Self::Scalar(Scalar::Fixed(32)),
            Id::ONESHOT_MESSAGE | Id::CREATOR | Id::CONVERSATION_TYPE => {
                Self::Scalar(Scalar::Bytes)
            }
            _ => return None,
        })
    }

    pub(super) fn numbered(number: i32) -> Option<Self> {
        Some(match ComponentType::from_repr(number)? {
            ComponentType::Bytes => Self::Scalar(Scalar::Bytes),
            ComponentType::String => Self::Scalar(Scalar::String),
            ComponentType::ByteMap => Self::Collection(Shape::ByteMap),
            ComponentType::InboxMap => Self::Collection(Shape::InboxMap),
            ComponentType::ByteSet => Self::Collection(Shape::ByteSet),
            ComponentType::InboxSet => Self::Collection(Shape::InboxSet),
        })
    }

    /// Whether a stored value is of this type.
    pub(super) fn check(self, value: &[u8]) -> Result<(), Error> {
        match self {
            Self::Scalar(scalar) => scalar.check(value),
            Self::Collection(shape) => shape.walk(value, drop),
        }
    }
}

impl Scalar {
    pub(super) fn check(self, value: &[u8]) -> Result<(), Error> {
        Error::Malformed.unless(match self {
            Self::Bytes => true,
            Self::String => str::from_utf8(value).is_ok(),
            Self::Fixed(length) => value.len() == length,
        })
    }
}
