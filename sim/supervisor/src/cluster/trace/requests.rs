//! Picking the requests that were asked for, and putting them in the API's words.

use tercet_api::{Error, RequestOutcome, TraceQuery, TracedEntry, TracedRequest};
use tercet_proto::pb::{self, Ending};
use tercet_proto::rules::RuleTarget;
use tercet_text::printable;
use tercet_wire::error_name;

use crate::cluster::rules::refusal;

pub(super) struct Filter<'a> {
    query: &'a TraceQuery,
    apis: &'a [RuleTarget],
    /// Empty for all.
    api_keys: Vec<i32>,
}

impl<'a> Filter<'a> {
    pub fn new(query: &'a TraceQuery, apis: &'a [RuleTarget]) -> Result<Self, Error> {
        let key_of = |name: &str| match apis.iter().find(|api| api.name.eq_ignore_ascii_case(name.trim())) {
            Some(api) => Ok(api.api_key.into()),
            None => Err(refusal(format!("there is no API {name:?}"), apis.iter().map(|it| it.name.clone()).collect())),
        };
        let api_keys = query.api.iter().flat_map(|names| names.split(',')).map(key_of).collect::<Result<_, _>>()?;
        Ok(Self { query, apis, api_keys })
    }

    pub fn admitted(&self, number: Option<u64>, request: pb::TracedRequest) -> Option<TracedRequest> {
        let query = self.query;
        let is_named = query.client_id.as_ref().is_none_or(|id| *id == request.client_id)
            && (self.api_keys.is_empty() || self.api_keys.contains(&request.api_key))
            && query.topic.as_ref().is_none_or(|topic| request.entries.iter().any(|entry| entry.topic == *topic))
            && (query.group.is_none() || query.group == request.group)
            && (query.transactional_id.is_none() || query.transactional_id == request.transactional_id);
        let request = is_named.then(|| self.in_words(number, request))?;
        let lists_idle = query.all || !self.api_keys.is_empty();
        let is_listed = (lists_idle || !request.is_idle()) && (!query.errors || request.has_failed());
        is_listed.then(|| TracedRequest { text: printable(&request.to_string()), ..request })
    }

    fn in_words(&self, number: Option<u64>, request: pb::TracedRequest) -> TracedRequest {
        let api = self.apis.iter().find(|api| i32::from(api.api_key) == request.api_key);
        TracedRequest {
            number,
            at_us: request.at_us,
            took_us: request.took_us,
            broker: request.broker,
            api: api.map(|api| api.name.clone()).unwrap_or_default(),
            version: request.version,
            outcome: outcome(request.ending()),
            error: error(request.error),
            fault: request.fault,
            acks: request.acks,
            commits: request.commits,
            client_id: request.client_id,
            peer: request.peer,
            group: request.group,
            transactional_id: request.transactional_id,
            entries: request.entries.into_iter().map(entry).collect(),
            entries_left_out: request.entries_left_out,
            text: String::new(),
        }
    }
}

fn entry(entry: pb::TracedEntry) -> TracedEntry {
    let pb::TracedEntry { topic, partition, offset, bytes, records, producer_id, sequence, .. } = entry;
    TracedEntry { topic, partition, offset, error: error(entry.error), bytes, records, producer_id, sequence }
}

fn error(code: i32) -> Option<String> {
    (code != 0).then(|| error_name(code as i16).to_owned())
}

fn outcome(ending: Ending) -> RequestOutcome {
    match ending {
        Ending::Waiting => RequestOutcome::Waiting,
        Ending::Answered => RequestOutcome::Answered,
        Ending::NoAnswerExpected => RequestOutcome::NoAnswerExpected,
        Ending::ConnectionClosed => RequestOutcome::ConnectionClosed,
        Ending::ClientGone => RequestOutcome::ClientGone,
        Ending::BrokerEnded => RequestOutcome::BrokerEnded,
    }
}
