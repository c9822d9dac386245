//! Varints and length-prefixed vectors (REG-1).

use super::Error;

/// Bytes that are read from the front. It only ever borrows, so a length prefix allocates nothing.
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Reads one item that takes up all of `bytes`.
    pub(super) fn exactly<T>(
        bytes: &'a [u8],
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut reader = Self(bytes);
        let item = read(&mut reader)?;
        Error::Malformed.unless(reader.is_empty())?;
        Ok(item)
    }

    /// Reads the contents of the one vector that takes up all of `bytes`.
    pub(super) fn inside_vec(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::exactly(bytes, Self::vec).map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<&'a [u8; N], Error> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Error::Malformed)?;
        self.0 = rest;
        Ok(array)
    }

    pub(super) fn byte(&mut self) -> Result<u8, Error> {
        self.array().map(|&[byte]| byte)
    }

    /// The top two bits give the width, which must be the smallest that holds the value.
    #[inline]
    pub(super) fn varint(&mut self) -> Result<usize, Error> {
        let (value, least) = match self.0.first().ok_or(Error::Malformed)? >> 6 {
            0 => (u32::from(self.byte()?), 0),
            1 => (u32::from(u16::from_be_bytes(*self.array()?) & 0x3FFF), 0x40),
            2 => (u32::from_be_bytes(*self.array()?) & 0x3FFF_FFFF, 0x4000),
            _ => return Err(Error::Malformed),
        };
        Error::Malformed.unless(value >= least)?;
        Ok(value as usize)
    }

    #[inline]
    pub(super) fn vec(&mut self) -> Result<&'a [u8], Error> {
        let length = self.varint()?;
        self.0.split_off(..length).ok_or(Error::Malformed)
    }
}

pub(super) fn put_varint(out: &mut Vec<u8>, value: usize) -> Result<(), Error> {
    match value {
        ..0x40 => out.push(value as u8),
        0x40..0x4000 => out.extend((value as u16 | 0x4000).to_be_bytes()),
        0x4000..0x4000_0000 => out.extend((value as u32 | 0x8000_0000).to_be_bytes()),
        _ => return Err(Error::Malformed),
    }
    Ok(())
}

pub(super) fn put_vec(out: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Error> {
    put_varint(out, bytes.len())?;
    out.extend_from_slice(bytes);
    Ok(())
}

/// `bytes` behind their length.
pub(super) fn vec(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let mut out = Vec::with_capacity(4 + bytes.len());
    put_vec(&mut out, bytes)?;
    Ok(out)
}
