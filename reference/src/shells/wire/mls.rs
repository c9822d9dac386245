//! The cleartext parts of MLS messages (RFC 9420, section 6). Nothing here verifies cryptography.

use bytes::{BufMut, Bytes};

const MLS_1_0: u16 = 1;
const PUBLIC_MESSAGE: u16 = 1;
const PRIVATE_MESSAGE: u16 = 2;

/// What a node can read of a group message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MlsHeader<'a> {
    /// The group that it is for.
    pub group_id: &'a [u8],
    /// The epoch that it was made in.
    pub epoch: u64,
    /// What it holds.
    pub content_type: ContentType,
}

/// What a group message holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentType {
    /// A message for the application.
    Application = 1,
    /// A proposed change to the group.
    Proposal = 2,
    /// The changes that begin the next epoch.
    Commit = 3,
}

/// Why bytes are not an MLS public or private message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MlsError {
    /// They end too early.
    #[error("the MLS message is cut short")]
    Truncated,
    /// A vector's length has the reserved prefix, or is not in its shortest form.
    #[error("the MLS message has a malformed length")]
    Length,
    /// The protocol version, which is not 1.
    #[error("MLS version {0} is not 1.0")]
    Version(u16),
    /// The wire format, which is neither 1 nor 2.
    #[error("MLS wire format {0} is neither a public nor a private message")]
    WireFormat(u16),
    /// A public message's sender type, which is not 1 to 4.
    #[error("MLS sender type {0} is unknown")]
    SenderType(u8),
    /// The content type, which is not 1 to 3.
    #[error("MLS content type {0} is unknown")]
    ContentType(u8),
}

/// Reads a public or private message as far as its content type.
pub fn mls_header(message: &[u8]) -> Result<MlsHeader<'_>, MlsError> {
    Ok(Reader(message).header()?.1)
}

/// A well-formed private message with `body` in place of the ciphertext.
///
/// # Panics
///
/// If `group_id` or `body` has 1 GiB or more, which MLS cannot encode.
pub fn private_message(
    group_id: &[u8],
    epoch: u64,
    content_type: ContentType,
    body: &[u8],
) -> Bytes {
    let authenticated_data = &[];
    let sender_data = &[];
    let mut message = Vec::new();
    message.put_u16(MLS_1_0);
    message.put_u16(PRIVATE_MESSAGE);
    put_vector(&mut message, group_id);
    message.put_u64(epoch);
    message.put_u8(content_type as u8);
    put_vector(&mut message, authenticated_data);
    put_vector(&mut message, sender_data);
    put_vector(&mut message, body);
    message.into()
}

/// Reads a private message to its end. A public message has no ciphertext.
pub(crate) fn ciphertext(message: &[u8]) -> Result<Option<&[u8]>, MlsError> {
    let mut reader = Reader(message);
    let (PRIVATE_MESSAGE, _) = reader.header()? else { return Ok(None) };
    let _authenticated_data = reader.vector()?;
    let _sender_data = reader.vector()?;
    reader.vector().map(Some)
}

/// The signature key of a key package's leaf, which XMTP calls the installation key.
#[cfg(feature = "node")]
pub fn installation_key(key_package: &[u8]) -> Result<&[u8], MlsError> {
    let mut reader = Reader(key_package);
    let _version_and_cipher_suite = reader.array::<4>()?;
    let _init_key = reader.vector()?;
    let _encryption_key = reader.vector()?;
    reader.vector()
}

pub(super) fn put_vector(message: &mut Vec<u8>, vector: &[u8]) {
    match vector.len() {
        length @ ..0x40 => message.put_u8(length as u8),
        length @ ..0x4000 => message.put_u16(0x4000 | length as u16),
        length @ ..0x4000_0000 => message.put_u32(0x8000_0000 | length as u32),
        length => panic!("an MLS vector cannot hold {length} bytes"),
    }
    message.put_slice(vector);
}

/// The bytes that are still to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Gives the wire format too.
    fn header(&mut self) -> Result<(u16, MlsHeader<'a>), MlsError> {
        let version = u16::from_be_bytes(self.array()?);
        if version != MLS_1_0 {
            return Err(MlsError::Version(version));
        }
        let format = u16::from_be_bytes(self.array()?);
        if format != PUBLIC_MESSAGE && format != PRIVATE_MESSAGE {
            return Err(MlsError::WireFormat(format));
        }
        let group_id = self.vector()?;
        let epoch = u64::from_be_bytes(self.array()?);
        if format == PUBLIC_MESSAGE {
            self.skip_sender()?;
            let _authenticated_data = self.vector()?;
        }
        let content_type = match self.array()? {
            [1] => ContentType::Application,
            [2] => ContentType::Proposal,
            [3] => ContentType::Commit,
            [other] => return Err(MlsError::ContentType(other)),
        };
        Ok((format, MlsHeader { group_id, epoch, content_type }))
    }

    /// Members and external senders have an index. New members have none.
    fn skip_sender(&mut self) -> Result<(), MlsError> {
        match self.array()? {
            [1 | 2] => self.array::<4>().map(drop),
            [3 | 4] => Ok(()),
            [other] => Err(MlsError::SenderType(other)),
        }
    }

    /// The top two bits of a length say how many bytes it has (section 2.1.2).
    fn vector(&mut self) -> Result<&'a [u8], MlsError> {
        let [first] = self.array()?;
        let (further_bytes, least) = match first >> 6 {
            0 => (0, 0),
            1 => (1, 0x40),
            2 => (3, 0x4000),
            _ => return Err(MlsError::Length),
        };
        let digits = self.take(further_bytes)?.iter();
        let length =
            digits.fold(usize::from(first & 0x3f), |high, &low| high << 8 | usize::from(low));
        if length < least {
            return Err(MlsError::Length);
        }
        self.take(length)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], MlsError> {
        self.0.split_off(..length).ok_or(MlsError::Truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], MlsError> {
        self.take(N)?.try_into().map_err(|_| MlsError::Truncated)
    }
}
