//! Kafka's format for the records of coordinators.
//!
//! A key begins with a 16-bit type, and a value with a 16-bit version. A null value deletes its key. [`schema!`]
//! declares a key or value as Kafka's JSON schemas do: its fields in order, and the versions that have each.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes};
use tercet_ids::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is malformed")]
    Malformed,
    #[error("it is of version {0}, which this Tercet does not read")]
    UnknownVersion(i16),
}

/// Any of the records that one kind of state machine stores.
pub trait CoordinatorRecord: Sized + Send {
    /// Which state machine it belongs to, such as a group's id.
    fn owner(&self) -> &str;

    fn encode(&self) -> (Vec<u8>, Option<Vec<u8>>);

    /// `None` for a type of key that other state machines use in the same topic.
    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Self>, DecodeError>;
}

pub trait Key: Field {
    const TYPE: i16;

    fn encode(&self) -> Vec<u8> {
        Writer::encode(self, Self::TYPE, false)
    }

    /// `None` if the key is of another type.
    fn decode(mut bytes: &[u8]) -> Result<Option<Self>, DecodeError> {
        if bytes.try_get_i16()? != Self::TYPE {
            return Ok(None);
        }
        Self::read(&mut Reader::plain(bytes)).map(Some)
    }
}

pub trait Value: Field {
    /// Those that Tercet writes, or once wrote.
    const VERSIONS: &[i16];
    /// From this version on, lengths are varints and structures end in tagged fields.
    const FIRST_FLEXIBLE: i16;

    fn encode(&self, version: i16) -> Vec<u8> {
        Writer::encode(self, version, version >= Self::FIRST_FLEXIBLE)
    }

    fn decode(mut rest: &[u8]) -> Result<Self, DecodeError> {
        let version = rest.try_get_i16()?;
        if !Self::VERSIONS.contains(&version) {
            return Err(DecodeError::UnknownVersion(version));
        }
        Self::read(&mut Reader { rest, version, is_flexible: version >= Self::FIRST_FLEXIBLE })
    }
}

pub trait Field: Sized {
    fn write(&self, writer: &mut Writer);
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;
}

pub struct Writer {
    bytes: Vec<u8>,
    pub version: i16,
    is_flexible: bool,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
    pub version: i16,
    is_flexible: bool,
}

/// Declares a structure. A field may name the versions that have it, and its value in the others.
macro_rules! schema {
    (
        $(#[$doc:meta])*
        struct $name:ident {
            $($field:ident: $type:ty $(, in $versions:pat => else $absent:expr)?;)*
        }
        $(tagged { $($tag:literal => $tagged:ident: $tagged_type:ty;)* })?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $(pub $field: $type,)*
            $($(pub $tagged: Option<$tagged_type>,)*)?
        }

        impl $crate::codec::Field for $name {
            fn write(&self, writer: &mut $crate::codec::Writer) {
                $($(if matches!(writer.version, $versions))? { self.$field.write(writer) })*
                let tagged = [$($(self.$tagged.as_ref().map(|value| ($tag, writer.tagged_field(value))),)*)?];
                writer.put_tagged_fields(&tagged);
            }

            fn read(reader: &mut $crate::codec::Reader<'_>) -> Result<Self, $crate::codec::DecodeError> {
                $(let $field = $(if !matches!(reader.version, $versions) { $absent } else)? { <$type>::read(reader)? };)*
                let _tagged = reader.take_tagged_fields()?;
                Ok(Self {
                    $($field,)*
                    $($($tagged: _tagged.get(&$tag).map(|&(mut it)| <$tagged_type>::read(&mut it)).transpose()?,)*)?
                })
            }
        }
    };
}
pub(crate) use schema;

impl From<bytes::TryGetError> for DecodeError {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Malformed
    }
}

/// How wide a length is in the versions that are not flexible.
#[derive(Clone, Copy)]
enum Width {
    Short,
    Int,
}

impl Writer {
    fn encode(field: &impl Field, version: i16, is_flexible: bool) -> Vec<u8> {
        let mut writer = Self { bytes: version.to_be_bytes().into(), version, is_flexible };
        field.write(&mut writer);
        writer.bytes
    }

    pub(crate) fn key(kind: i16) -> Self {
        Self { bytes: kind.to_be_bytes().into(), version: 0, is_flexible: false }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn put_varint(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes.put_u8(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.put_u8(number as u8);
    }

    /// Requests are refused before any text gets too long for its width.
    fn put_length(&mut self, length: Option<usize>, width: Width) {
        match width {
            _ if self.is_flexible => self.put_varint(length.map_or(0, |length| length + 1)),
            Width::Short => self.bytes.put_i16(length.map_or(-1, |length| length as i16)),
            Width::Int => self.bytes.put_i32(length.map_or(-1, |length| length as i32)),
        }
    }

    fn put_sized(&mut self, bytes: Option<&[u8]>, width: Width) {
        self.put_length(bytes.map(<[u8]>::len), width);
        self.bytes.put_slice(bytes.unwrap_or_default());
    }

    pub(crate) fn tagged_field(&self, field: &impl Field) -> Vec<u8> {
        let mut writer = Self { bytes: Vec::new(), ..*self };
        field.write(&mut writer);
        writer.bytes
    }

    pub(crate) fn put_tagged_fields(&mut self, fields: &[Option<(usize, Vec<u8>)>]) {
        if !self.is_flexible {
            return;
        }
        self.put_varint(fields.iter().flatten().count());
        for (tag, bytes) in fields.iter().flatten() {
            self.put_varint(*tag);
            self.put_varint(bytes.len());
            self.bytes.put_slice(bytes);
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(rest: &'a [u8], version: i16, is_flexible: bool) -> Self {
        Self { rest, version, is_flexible }
    }

    /// For bytes with no version in front, and no varints.
    pub(crate) fn plain(rest: &'a [u8]) -> Self {
        Self::new(rest, 0, false)
    }

    /// The length of a list, or `None` for null.
    pub fn take_count(&mut self) -> Result<Option<usize>, DecodeError> {
        self.take_length(Width::Int)
    }

    pub fn take_nullable_bytes(&mut self) -> Result<Option<&'a [u8]>, DecodeError> {
        self.take_sized(Width::Int)
    }

    fn take_varint(&mut self) -> Result<usize, DecodeError> {
        let mut number = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.rest.try_get_u8()?;
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(DecodeError::Malformed)
    }

    fn take_length(&mut self, width: Width) -> Result<Option<usize>, DecodeError> {
        Ok(match width {
            _ if self.is_flexible => self.take_varint()?.checked_sub(1),
            Width::Short => self.rest.try_get_i16()?.try_into().ok(),
            Width::Int => self.rest.try_get_i32()?.try_into().ok(),
        })
    }

    fn take_bytes(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        self.rest.split_off(..length).ok_or(DecodeError::Malformed)
    }

    fn take_sized(&mut self, width: Width) -> Result<Option<&'a [u8]>, DecodeError> {
        self.take_length(width)?.map(|length| self.take_bytes(length)).transpose()
    }

    pub fn take_tagged_fields(&mut self) -> Result<BTreeMap<usize, Self>, DecodeError> {
        let mut fields = BTreeMap::new();
        for _ in 0..if self.is_flexible { self.take_varint()? } else { 0 } {
            let (tag, length) = (self.take_varint()?, self.take_varint()?);
            fields.insert(tag, Self { rest: self.take_bytes(length)?, ..*self });
        }
        Ok(fields)
    }
}

macro_rules! number_fields {
    ($($type:ty: $put:ident, $get:ident;)*) => {
        $(impl Field for $type {
            fn write(&self, writer: &mut Writer) {
                writer.bytes.$put(*self);
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Ok(reader.rest.$get()?)
            }
        })*
    };
}

number_fields! {
    i8: put_i8, try_get_i8;
    i16: put_i16, try_get_i16;
    u16: put_u16, try_get_u16;
    i32: put_i32, try_get_i32;
    i64: put_i64, try_get_i64;
}

impl Field for Uuid {
    fn write(&self, writer: &mut Writer) {
        writer.bytes.put_slice(&self.0);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.take_bytes(size_of::<Self>()).map(Self::from_slice)
    }
}

impl Field for Option<String> {
    fn write(&self, writer: &mut Writer) {
        writer.put_sized(self.as_deref().map(str::as_bytes), Width::Short);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(reader.take_sized(Width::Short)?.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    }
}

impl Field for String {
    fn write(&self, writer: &mut Writer) {
        writer.put_sized(Some(self.as_bytes()), Width::Short);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Option::<String>::read(reader)?.ok_or(DecodeError::Malformed)
    }
}

impl Field for Bytes {
    fn write(&self, writer: &mut Writer) {
        writer.put_sized(Some(self), Width::Int);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.take_nullable_bytes()?.map(Bytes::copy_from_slice).ok_or(DecodeError::Malformed)
    }
}

impl<T: Field> Field for Vec<T> {
    fn write(&self, writer: &mut Writer) {
        writer.put_length(Some(self.len()), Width::Int);
        self.iter().for_each(|item| item.write(writer));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Option::<Self>::read(reader)?.ok_or(DecodeError::Malformed)
    }
}

impl<T: Field> Field for Option<Vec<T>> {
    fn write(&self, writer: &mut Writer) {
        match self {
            Some(items) => items.write(writer),
            None => writer.put_length(None, Width::Int),
        }
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.take_count()?.map(|count| (0..count).map(|_| T::read(reader)).collect()).transpose()
    }
}
