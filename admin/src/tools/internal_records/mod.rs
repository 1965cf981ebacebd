//! The records of Kafka's internal topics as JSON, with the names and the order of Kafka's schemas.

mod schemas;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Buf;
pub use schemas::{GROUPS, SHARE_STATE, TRANSACTIONS};
use serde_json::json;
use tercet_coordinator::codec::{DecodeError, Field as _, Reader};
use tercet_ids::Uuid;

use super::table::join;

/// One type of record.
pub struct Schema {
    kind: i16,
    key: &'static [Field],
    value: &'static [Field],
    version_max: i16,
    first_flexible: i16,
}

#[derive(Clone, Copy)]
struct Field {
    name: &'static str,
    kind: Kind,
    /// The first and the last version that have it.
    versions: (i16, i16),
    tag: Option<usize>,
}

#[derive(Clone, Copy)]
enum Kind {
    Int8,
    Int16,
    Port,
    Int32,
    Int64,
    Id,
    Text,
    Bytes,
    List(&'static Kind),
    Structures(&'static [Field]),
    Nullable(&'static [Field]),
    /// Bytes that a consumer wrote: a version, and then these.
    Embedded(&'static [Field]),
}

pub struct Decoded {
    pub kind: i16,
    pub key: String,
    /// With its version. `None` for a tombstone.
    pub value: Option<(i16, String)>,
}

/// `None` for a type of record that is not among `schemas`.
pub fn decode(
    schemas: &[Schema],
    mut key: &[u8],
    value: Option<&[u8]>,
    opens_embedded: bool,
) -> Result<Option<Decoded>, DecodeError> {
    let kind = key.try_get_i16()?;
    let Some(schema) = schemas.iter().find(|schema| schema.kind == kind) else { return Ok(None) };
    let value = value.map(|mut value| {
        let version = value.try_get_i16()?;
        if !(0..=schema.version_max).contains(&version) {
            return Err(DecodeError::UnknownVersion(version));
        }
        let mut reader = Reader::new(value, version, version >= schema.first_flexible);
        // A classic group's record begins with its protocol type.
        let is_consumer = String::read(&mut reader.clone()).is_ok_and(|protocol| protocol == "consumer");
        Ok((version, structure(schema.value, &mut reader, opens_embedded && is_consumer)?))
    });
    let key = structure(schema.key, &mut Reader::new(key, 0, false), false)?;
    Ok(Some(Decoded { kind, key, value: value.transpose()? }))
}

/// A tagged field is shown if it was written, which Kafka does unless it has its default.
fn structure(fields: &[Field], reader: &mut Reader<'_>, opens_embedded: bool) -> Result<String, DecodeError> {
    let fields = Vec::from_iter(fields.iter().filter(|it| (it.versions.0..=it.versions.1).contains(&reader.version)));
    let plain = fields.iter().map(|it| it.tag.is_none().then(|| value(it.kind, reader, opens_embedded)).transpose());
    let plain: Vec<Option<String>> = plain.collect::<Result<_, _>>()?;
    let mut tagged = reader.take_tagged_fields()?;
    let mut members = Vec::new();
    for (field, plain) in fields.iter().zip(plain) {
        let tagged =
            field.tag.and_then(|tag| tagged.get_mut(&tag)).map(|it| value(field.kind, it, false)).transpose()?;
        members.extend(plain.or(tagged).map(|text| format!(r#""{}":{text}"#, field.name)));
    }
    Ok(format!("{{{}}}", members.join(",")))
}

fn value(kind: Kind, reader: &mut Reader<'_>, opens_embedded: bool) -> Result<String, DecodeError> {
    let base64 = |bytes: Option<&[u8]>| json!(bytes.map(|bytes| STANDARD.encode(bytes))).to_string();
    Ok(match kind {
        Kind::Int8 => i8::read(reader)?.to_string(),
        Kind::Int16 => i16::read(reader)?.to_string(),
        Kind::Port => u16::read(reader)?.to_string(),
        Kind::Int32 => i32::read(reader)?.to_string(),
        Kind::Int64 => i64::read(reader)?.to_string(),
        Kind::Id => json!(Uuid::read(reader)?.to_string()).to_string(),
        Kind::Text => json!(Option::<String>::read(reader)?).to_string(),
        Kind::Bytes => base64(reader.take_nullable_bytes()?),
        Kind::List(&item) => list(reader, |reader| value(item, reader, opens_embedded))?,
        Kind::Structures(fields) => list(reader, |reader| structure(fields, reader, opens_embedded))?,
        Kind::Nullable(_) if i8::read(reader)? <= 0 => "null".to_owned(),
        Kind::Nullable(fields) => structure(fields, reader, opens_embedded)?,
        Kind::Embedded(fields) => {
            let bytes = reader.take_nullable_bytes()?;
            let open = |mut rest: &[u8]| {
                let version = rest.try_get_i16().ok()?;
                structure(fields, &mut Reader::new(rest, version, false), false).ok()
            };
            bytes.filter(|_| opens_embedded).and_then(open).unwrap_or_else(|| base64(bytes))
        }
    })
}

fn list<'a>(
    reader: &mut Reader<'a>,
    item: impl Fn(&mut Reader<'a>) -> Result<String, DecodeError>,
) -> Result<String, DecodeError> {
    let Some(count) = reader.take_count()? else { return Ok("null".to_owned()) };
    let items: Vec<String> = (0..count).map(|_| item(reader)).collect::<Result<_, _>>()?;
    Ok(format!("[{}]", join(items, ",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tagged_field_is_shown_in_its_place_and_damage_is_an_error() {
        let key = b"\0\x03\0\x01g";
        let value = b"\0\0\0\0\0\x07\x01\0\x08\0\0\0\0\0\0\0\x09";
        let decoded = decode(GROUPS, key, Some(value), false).unwrap().unwrap();
        assert_eq!(decoded.key, r#"{"groupId":"g"}"#);
        assert_eq!(decoded.value.unwrap(), (0, r#"{"epoch":7,"metadataHash":9}"#.to_owned()));
        assert!((0..value.len()).all(|length| decode(GROUPS, key, Some(&value[..length]), false).is_err()));
        assert!(decode(TRANSACTIONS, key, None, false).unwrap().is_none());
    }
}
