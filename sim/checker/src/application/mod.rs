//! `chaos`: judging a user's program by its requests, and by what the cluster holds at the end.
//!
//! Nothing is known of the program's insides. So each finding needs requests that prove it, and what could have
//! an innocent cause is left unjudged.

mod advice;
mod failures;
mod history;
mod reads;
#[cfg(test)]
mod tests;
mod writes;

pub use history::{Ending, Exchange, Fed, History, Log, Outcome, Output, Process, Stall, Stored, Verification};
use serde::Serialize;
use tercet_api::TracedRequest;

use self::advice::{Cure, Library};
pub use self::writes::MOVED_ON_US;

/// Of a finding's records.
const RECORDS_LISTED_MAX: usize = 10;
const REQUESTS_LISTED_MAX: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    LostWrite,
    AbandonedWrite,
    DuplicateWrite,
    ReorderedWrite,
    SkippedRead,
    MissingOutput,
    DuplicateOutput,
    Stuck,
    Crashed,
    VerifyFailed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// How many records it concerns, or else 1.
    pub count: u64,
    pub detail: String,
    pub advice: String,
    /// The first few.
    pub records: Vec<String>,
    /// Those that tell the story, as `trace` prints them.
    pub requests: Vec<String>,
    /// When it first showed, in microseconds since 1970.
    pub at_us: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// What the evidence cannot tell apart. It accuses nobody.
    pub unjudged: Vec<String>,
}

/// A finding before it is put in words for one client library.
struct Found<'a> {
    kind: Kind,
    detail: String,
    cure: Cure,
    records: Vec<String>,
    /// The first is what went wrong.
    story: Vec<&'a Exchange>,
}

pub fn judge(history: &History) -> Judgement {
    let mut unjudged = Vec::new();
    let mut found = writes::judge(history, &mut unjudged);
    found.extend(reads::skipped(history));
    let explained_by = found
        .iter()
        .map(|it| it.kind)
        .find(|kind| matches!(kind, Kind::LostWrite | Kind::AbandonedWrite | Kind::SkippedRead));
    found.extend(reads::missing_output(history, explained_by, &mut unjudged));
    found.extend(reads::duplicate_output(history));
    found.extend(failures::judge(history));
    found.sort_by_key(|it| it.kind);
    Judgement { findings: found.into_iter().map(|it| it.in_words(history)).collect(), unjudged }
}

impl Found<'_> {
    fn in_words(self, history: &History) -> Finding {
        let Self { kind, detail, cure, mut records, mut story } = self;
        let library = Library::of(history, story.first().copied());
        let at_us = story.first().map(|it| it.request.at_us);
        let count = records.len().max(1) as u64;
        records.truncate(RECORDS_LISTED_MAX);
        story.truncate(REQUESTS_LISTED_MAX);
        story.sort_by_key(|it| it.request.at_us);
        story.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let requests = story.iter().map(|it| TracedRequest::from_record(None, it.request.clone()).text).collect();
        Finding { kind, count, detail, advice: cure.in_words_of(library), records, requests, at_us }
    }
}
