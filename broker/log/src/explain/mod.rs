//! Why each segment is still there, and when that will change, in plain words.
//!
//! Nothing here decides anything. Every verdict and number comes from [`retention`] and [`cleaner`].

mod notes;
mod segments;
#[cfg(test)]
mod tests;

use tercet_ids::Offset;
use tercet_settings::TopicSettings;

use crate::cleaner::{self, Dirtiness};
use crate::log::Log;
use crate::retention::{self, Rule};
use crate::survey::Survey;

/// Every text is one or more whole sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub segments: Vec<SegmentExplanation>,
    /// About the log as a whole, the likeliest culprit first.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentExplanation {
    pub base_offset: Offset,
    pub bytes: u64,
    /// Retention would delete it at its next check.
    pub goes_now: bool,
    pub text: String,
}

/// A log, and what has been decided about it.
struct Case<'a> {
    log: &'a Log,
    survey: Survey<'a>,
    plan: Vec<Rule>,
    dirtiness: Dirtiness,
    first_uncleanable: usize,
    /// For each segment, the earlier one that `retention.ms` reaches last, if that is later than itself.
    shields: Vec<Option<usize>>,
}

impl Log {
    /// What would happen under `settings`, which need not be the log's own. Changes nothing.
    pub fn explain(&self, settings: &TopicSettings) -> Explanation {
        let survey = self.survey_on_timer(settings);
        let plan = retention::plan(&survey);
        let case = Case {
            log: self,
            dirtiness: cleaner::dirtiness(&survey),
            first_uncleanable: cleaner::first_uncleanable(&survey),
            shields: shields(&survey, plan.len()),
            plan,
            survey,
        };
        let segments = case.survey.segments.iter().enumerate().map(|(index, segment)| SegmentExplanation {
            base_offset: segment.base,
            bytes: segment.bytes,
            goes_now: index < case.plan.len(),
            text: segments::describe(&case, index),
        });
        Explanation { segments: segments.collect(), notes: notes::all(&case) }
    }
}

fn shields(survey: &Survey<'_>, first_kept: usize) -> Vec<Option<usize>> {
    let wait = |index: usize| retention::ms_to_go(survey, &survey.segments[index]);
    let (mut shields, mut latest) = (vec![None; first_kept], first_kept);
    for index in first_kept..survey.segments.len() {
        if wait(index) >= wait(latest) {
            latest = index;
        }
        shields.push(Some(latest).filter(|&latest| latest != index));
    }
    shields
}

impl Case<'_> {
    fn cleaning_grace_ms(&self) -> i64 {
        self.log.cleaning_grace_ms_under(self.survey.settings)
    }

    fn is_uncleanable(&self) -> bool {
        self.log.cleaning_failure().is_some()
    }

    /// A command to type, for this log's topic.
    fn command(&self, verb: &str) -> String {
        format!("`tercet {verb} {}`", self.log.name.topic)
    }
}

fn capitalized(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
