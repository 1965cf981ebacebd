//! Remembering damage. It is kept with its segment, and so is forgotten when that goes.

use std::io;

use super::{Log, Notice};
use crate::error::{IoContext, LogError};
use crate::segment::Segment;

impl Log {
    /// Why the cleaner has given this log up, for as long as the segment at fault is there.
    pub fn cleaning_failure(&self) -> Option<&str> {
        self.segments.iter().find_map(|it| it.damage.get(&it.uncleanable_at?)).map(String::as_str)
    }

    /// Notes the error that ended a pass. Returns `false` if an earlier pass ended at the same byte.
    pub fn cleaning_failed(&mut self, error: &LogError) -> bool {
        let Some((segment, position)) = self.place_of_damage(error) else { return true };
        segment.damage.insert(position, error.to_string());
        segment.uncleanable_at.replace(position) != Some(position)
    }

    /// Gives one notice for each file and byte, however often a fetcher comes back to it.
    pub(super) fn note_damage(&mut self, error: &LogError) {
        if let Some((segment, position)) = self.place_of_damage(error)
            && segment.damage.insert(position, error.to_string()).is_none()
        {
            self.notices.push(Notice::Damaged { cause: error.to_string() });
        }
    }

    fn place_of_damage(&mut self, error: &LogError) -> Option<(&mut Segment, u64)> {
        let LogError::Damaged { path, position, .. } = error else { return None };
        Some((self.segments.iter_mut().find(|segment| segment.file.path() == path)?, *position))
    }

    /// After a failed swap the files are not the segments that the log lists.
    pub(super) fn ensure_whole(&self) -> Result<(), LogError> {
        if !self.half_swapped {
            return Ok(());
        }
        Err(io::Error::other("the cleaner's swap failed, and only opening the log again finishes it"))
            .during("use", &self.dir.path)
    }
}
