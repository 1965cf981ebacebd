//! Deleting the segments that retention picks.

use tercet_ids::Offset;
use tercet_settings::TopicSettings;

use super::Log;
use crate::error::LogError;
use crate::retention::{self, Rule};
use crate::survey::{Survey, Surveyed};

impl Log {
    /// Deletes the oldest segments by log start, size and age. Does nothing while the cleaner is at work.
    /// Before any goes by size or age, `expiring` is told the offset below which they lie.
    pub fn retain(&mut self, expiring: &dyn Fn(Offset)) -> Result<(), LogError> {
        self.retain_by(Self::survey, expiring)
    }

    /// As [`Log::retain`], but leaves the segments that are within the topic's `retention_grace_ms`.
    pub fn retain_on_timer(&mut self, expiring: &dyn Fn(Offset)) -> Result<(), LogError> {
        self.retain_by(Self::survey_on_timer, expiring)
    }

    fn retain_by(
        &mut self,
        survey: for<'a> fn(&Self, &'a TopicSettings) -> Survey<'a>,
        expiring: &dyn Fn(Offset),
    ) -> Result<(), LogError> {
        self.ensure_whole()?;
        // An empty log loses nothing, and has only its file's date to go by, which is slow to ask of thousands.
        if self.is_cleaning() || (self.segments.len() == 1 && self.bytes() == 0) {
            return Ok(());
        }
        let plan = retention::plan(&survey(self, &self.settings));
        if plan.is_empty() {
            return Ok(());
        }
        // This can only make a segment younger, so the plan can only get shorter.
        self.check_timestamps_of(plan.partition_point(|&rule| rule != Rule::Time)..plan.len())?;
        let survey = survey(self, &self.settings);
        let plan = retention::plan(&survey).into_iter().zip(&survey.segments);
        let mut by_time = plan.clone().filter(|&(rule, _)| rule == Rule::Time);
        let in_seconds = by_time.find_map(|(_, segment)| Some((segment.base, survey.stamp_in_seconds(segment)?)));
        if let Some((_, last)) = plan.clone().rfind(|&(rule, _)| rule != Rule::LogStart) {
            expiring(last.end);
        }
        let causes: Vec<String> = plan.map(|(rule, segment)| retention::cause(&survey, rule, segment)).collect();
        if causes.is_empty() {
            return Ok(());
        }
        self.deleted_for_seconds = in_seconds;
        if causes.len() == self.segments.len() {
            self.roll("retention deletes every segment, and a log needs one")?;
        }
        // Only a damaged active segment can fail to roll.
        let count = causes.len().min(self.segments.len() - 1);
        let expired: Vec<_> = self.segments.drain(..count).collect();
        let first_base = self.segments[0].base;
        self.recovery_point = self.recovery_point.max(first_base);
        self.log_start = self.log_start.max(first_base);
        // Oldest first, so that a crash leaves no hole.
        for (segment, cause) in expired.iter().zip(causes) {
            self.discard(segment, cause)?;
        }
        // The log start is checkpointed only while it lies above the first base, so these must stay gone.
        self.dir.sync()?;
        // Last, or a crash could leave records without their epochs.
        let log_start = self.log_start;
        self.change_epochs(|epochs| epochs.truncate_below(log_start))
    }

    pub(crate) fn survey_on_timer<'a>(&self, settings: &'a TopicSettings) -> Survey<'a> {
        let mut survey = self.survey(settings);
        for (index, segment) in self.segments.iter().enumerate() {
            let written_ms = || segment.file.modified_ms().ok().flatten().unwrap_or(survey.now_ms);
            survey.segments[index].grace_ms = retention::grace_ms(&survey, &survey.segments[index], written_ms);
        }
        survey
    }

    pub(crate) fn survey<'a>(&self, settings: &'a TopicSettings) -> Survey<'a> {
        let now_ms = self.host.wall_ms();
        let mut bytes_after = self.bytes();
        let segments = self.segments().zip(&self.segments).map(|(facts, segment)| {
            bytes_after -= facts.bytes;
            // A file that cannot be inspected counts as new, which deletes nothing.
            let modified_ms = || segment.file.modified_ms().ok().flatten().unwrap_or(now_ms);
            Surveyed {
                base: facts.base_offset,
                end: facts.end_offset,
                bytes: facts.bytes,
                bytes_after,
                first_timestamp: facts.first_timestamp,
                timestamp: facts.largest_timestamp.unwrap_or_else(modified_ms),
                has_timestamp: facts.largest_timestamp.is_some(),
                grace_ms: 0,
            }
        });
        Survey {
            settings,
            warps: self.warps.clone(),
            now_ms,
            segments: segments.collect(),
            log_start: self.log_start,
            high_watermark: self.high_watermark,
            last_stable_offset: self.last_stable_offset(),
            first_dirty: self.cleaning.first_dirty.map_or(self.log_start, |offset| offset.max(self.log_start)),
            pass_unfinished: self.cleaning.memory.unfinished,
        }
    }
}
