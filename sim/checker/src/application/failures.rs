//! A program that ended or stood still, and a check of the user's that failed.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use tercet_text::units;

use super::advice::Cure;
use super::{Ending, Exchange, Found, History, Kind, Process};

const SIGNAL_BASE: u8 = 128;

impl History {
    pub(super) fn has_failed(&self) -> bool {
        self.stall.is_some() || self.crash().is_some()
    }

    fn crash(&self) -> Option<(&Process, u8)> {
        self.processes.iter().find_map(|process| match process.ending {
            Ending::Exited(code @ 1..) => Some((process, code)),
            _ => None,
        })
    }
}

pub(super) fn judge(history: &History) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    if let Some((process, code)) = history.crash() {
        let how = match code.checked_sub(SIGNAL_BASE) {
            Some(signal @ 1..=64) => format!("with code {code}, as from signal {signal}"),
            _ => format!("with code {code}"),
        };
        let detail = format!("It ended by itself {how}.{}", last_words(&process.last_lines));
        found.push(after_trouble(history, process, Kind::Crashed, detail));
    } else if let Some((stall, process)) = history.stall.zip(history.processes.last()) {
        let what = match process.ending {
            Ending::Exited(_) => "It ended with code 0 while input was waiting.".to_owned(),
            _ if stall.has_written => format!(
                "The cluster was healthy and it went on writing, yet for {} it committed nothing. With no fault it commits often.",
                units::span(stall.patience)
            ),
            _ => format!(
                "The cluster was healthy and input was waiting, yet for {} it neither wrote nor committed.",
                units::span(stall.patience)
            ),
        };
        found.push(after_trouble(history, process, Kind::Stuck, what + &last_words(&process.last_lines)));
    }
    if let Some((check, failure)) = history.verification.as_ref().and_then(|it| Some((it, it.failure.as_ref()?))) {
        let detail = format!("The check {failure}.{}", last_words(&check.last_lines));
        found.push(Found {
            kind: Kind::VerifyFailed,
            detail,
            cure: Cure::ReadTheCheck,
            records: vec![],
            story: vec![],
        });
    }
    found
}

/// A failed commit comes first, since the client hands that to the program, and retries most else by itself.
fn after_trouble<'a>(history: &'a History, process: &Process, kind: Kind, detail: String) -> Found<'a> {
    let is_its = |it: &&Exchange| {
        it.connected_us >= process.started_us && process.ended_us.is_none_or(|ended| it.request.at_us <= ended)
    };
    let troubles = history.exchanges.iter().filter(is_its).filter(|it| it.is_troubled());
    let is_commit = |it: &&Exchange| it.is_commit() || it.is(ApiKey::EndTxn);
    // One that only met a broker on its way out says no more than the other requests that did.
    let is_refusal = |error| ResponseError::try_from_code(error as i16).is_some_and(|it| !it.is_retriable());
    let is_alone = troubles.clone().all(|it| is_commit(&it));
    let commit = troubles.clone().filter(is_commit).rfind(|it| is_alone || is_refusal(it.request.error));
    let story = Vec::from_iter(commit.into_iter().chain(troubles.rev().take(3)));
    let cure = match (commit, story.is_empty()) {
        (Some(commit), _) if commit.is(ApiKey::OffsetCommit) => Cure::SurviveFailedCommit,
        (Some(_), _) => Cure::RewindAfterAbort,
        (None, false) => Cure::SurvivePassingErrors,
        (None, true) if process.ending == Ending::Stopped => Cure::MorePatience,
        (None, true) => Cure::ReadTheOutput,
    };
    Found { kind, detail, cure, records: Vec::new(), story }
}

fn last_words(lines: &[String]) -> String {
    match lines.is_empty() {
        true => " It printed nothing.".to_owned(),
        false => format!(" It last printed:\n{}", lines.join("\n")),
    }
}
