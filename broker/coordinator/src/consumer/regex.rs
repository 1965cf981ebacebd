//! Subscriptions by regular expression, which the coordinator matches against the topics.

use kafka_protocol::ResponseError;
use regex_lite::{Regex, RegexBuilder};
use tercet_proto::metadata::Image;
use tercet_settings::GroupSettings;

use super::ConsumerGroup;
use super::records::ResolvedRegex;
use crate::modern::{Change, Refusal};
use crate::runtime::Now;

/// Room for an alternation of a thousand names.
const COMPILED_BYTES_MAX: usize = 2 << 20;

const COMPILED_BYTES_MIN: usize = 16 << 10;
/// Matching costs a regex's size times the bytes of all topics' names, and the partition's other groups wait for it.
const COST_MAX: u64 = 1 << 33;

pub(super) fn check(pattern: &str, image: &Image) -> Result<(), Refusal> {
    let name_bytes: usize = image.topics.keys().map(String::len).sum();
    let affordable = usize::try_from(COST_MAX / name_bytes.max(1) as u64).unwrap_or(usize::MAX);
    let size_limit = affordable.clamp(COMPILED_BYTES_MIN, COMPILED_BYTES_MAX);
    // First alone, since `a)(b` would be valid in brackets.
    Regex::new(pattern).and_then(|_| for_whole_names(pattern, size_limit)).map(drop).map_err(|error| {
        let message = format!("SubscribedTopicRegex `{pattern}` is not a valid regular expression: {error}.");
        Refusal(ResponseError::InvalidRegularExpression, message)
    })
}

fn for_whole_names(pattern: &str, size_limit: usize) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(&format!("^(?:{pattern})$")).size_limit(size_limit).build()
}

impl ConsumerGroup {
    pub(super) fn drop_unused_regexes(&mut self) {
        let in_use = &self.latest.counts.regexes;
        let unused = Vec::from_iter(self.latest.details.keys().filter(|regex| in_use.count(regex) == 0).cloned());
        unused.into_iter().for_each(|regex| self.put(Change::Detail(regex, None)));
    }

    /// Matches those that are new, or all if topics have been created, unless the last time is too recent.
    pub(super) fn resolve_regexes(
        &mut self,
        settings: &GroupSettings,
        image: &Image,
        is_hidden: Option<&(dyn Fn(&str) -> bool + Sync)>,
        now: Now,
    ) {
        // Any commit may have changed an ACL.
        let basis = if is_hidden.is_some() { image.offset } else { image.topics_created };
        let has_new_topics = self.memory.regexes_matched.is_none_or(|(matched, _)| matched != basis);
        let due =
            self.latest.counts.regexes.keys().filter(|&it| has_new_topics || !self.latest.details.contains_key(it));
        let due = Vec::from_iter(due.cloned());
        if due.is_empty()
            || self.memory.regexes_matched.is_some_and(|(_, at)| now.instant < at + settings.regex_interval)
        {
            return;
        }
        self.memory.regexes_matched = Some((basis, now.instant));
        let mut changed = None;
        for pattern in due {
            let regex = for_whole_names(&pattern, COMPILED_BYTES_MAX).ok();
            let matching = image.topics.keys().filter(|name| regex.as_ref().is_some_and(|it| it.is_match(name)));
            let matching = matching.filter(|name| !is_hidden.is_some_and(|it| it(name)));
            let (topics, known) = (Vec::from_iter(matching.cloned()), self.latest.details.get(&pattern));
            if known.is_some_and(|it| it.topics == topics) {
                continue;
            }
            if known.is_some() || !topics.is_empty() {
                changed = Some(pattern.clone());
            }
            let (version, resolved_at_ms) = (image.offset.cast_signed(), now.wall_ms);
            self.put(Change::Detail(pattern, Some(ResolvedRegex { topics, version, resolved_at_ms })));
        }
        if let Some(pattern) = changed {
            self.raise_epoch(format!("the topics that match {} have changed", pattern.escape_debug()), image);
        }
    }
}
