//! Cutting a `.log` file, so that a crash at any step loses nothing below the cut.
//!
//! A cut must not change what consumers have already been sent from the file. It therefore removes up to
//! 2 MiB too much, and writes that again. Those bytes are saved in `tercet-cutting` first:
//!
//! ```text
//! CRC-32C of the rest: u32 | version: u16 | the segment's base: i64 | their position: u64 | the bytes
//! ```
//!
//! A file that is empty or fails its CRC was never synced, so no such cut had begun.

use bytes::{Buf, Bytes};
use tercet_host::disk::rewritten_by_cut;
use tercet_ids::Offset;

use crate::error::LogError;
use crate::files::{CUTTING, Dir, LOG, LazyFile};

const VERSION: u16 = 1;

/// Shortens the segment at `base` to `size`, and syncs it. Sync the directory before the next append, or a
/// power cut could bring the saved bytes back, and have the cut made again.
pub(super) fn cut(dir: &Dir, base: Offset, file: &LazyFile, size: u64) -> Result<(), LogError> {
    let start = rewritten_by_cut(size).start;
    let at_risk = file.read_at(start, (size - start) as usize)?;
    let body = [&VERSION.to_be_bytes()[..], &base.0.to_be_bytes(), &start.to_be_bytes(), &at_risk].concat();
    let saved = dir.file(CUTTING);
    saved.overwrite(&[&crc32c::crc32c(&body).to_be_bytes()[..], &body].concat())?;
    saved.sync()?;
    dir.sync()?;
    file.cut_sparing_sent(size)?;
    // Or a power cut could bring the old records back, in front of new segments.
    file.sync()?;
    saved.remove()
}

/// Finishes a cut that a crash interrupted, and returns its segment's base.
pub(crate) fn recover(dir: &Dir) -> Result<Option<Offset>, LogError> {
    let saved = dir.file(CUTTING);
    let Some(mut body) = saved.read_whole()?.and_then(checked_body) else { return Ok(None) };
    let path = saved.path().to_owned();
    if let Ok(version @ 2..) = body.try_get_u16() {
        return Err(LogError::NotOurs { path, why: format!("is of version {version}, which a later Tercet wrote") });
    }
    let (Ok(base), Ok(start)) = (body.try_get_i64().map(Offset), body.try_get_u64()) else {
        return Err(LogError::Malformed { path, fault: "it is too short".to_owned() });
    };
    let file = dir.file_at(base, LOG);
    // A power cut may have taken unsynced bytes from further back. The saved ones would then follow a hole.
    if file.size()? >= Some(start) {
        file.set_size(start)?;
        file.write_at(start, &body)?;
    }
    file.sync()?;
    saved.remove()?;
    dir.sync()?;
    Ok(Some(base))
}

fn checked_body(mut content: Bytes) -> Option<Bytes> {
    let crc = content.try_get_u32().ok()?;
    (!content.is_empty() && crc == crc32c::crc32c(&content)).then_some(content)
}
