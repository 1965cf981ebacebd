//! Zigzag varints, and the byte strings whose length is one.
//!
//! Readers take from the front of a slice, and give `None` if it ends too soon.

#[inline(always)]
pub(super) fn take_i32(input: &mut &[u8]) -> Option<i32> {
    let zigzag = take_groups(input, 5)? as u32;
    Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
}

#[inline(always)]
pub(super) fn take_i64(input: &mut &[u8]) -> Option<i64> {
    let zigzag = take_groups(input, 10)?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[inline(always)]
fn take_groups(input: &mut &[u8], groups_max: u32) -> Option<u64> {
    let mut value = 0;
    for group in 0..groups_max {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << (7 * group);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// `Some(None)` is null, which any negative length means.
#[inline(always)]
pub(super) fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(take_i32(input)?) {
        Ok(length) => input.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

pub(super) fn put(out: &mut Vec<u8>, value: i64) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

pub(super) fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(bytes.unwrap_or_default());
}

pub(super) fn size_of_bytes(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| size(bytes.len() as i64) + bytes.len())
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}
