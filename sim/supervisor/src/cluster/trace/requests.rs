//! Picking the requests that were asked for.

use std::cmp::Reverse;

use tercet_api::{Error, TraceQuery, TracedRequest};
use tercet_proto::pb;
use tercet_proto::rules::RuleTarget;

use super::Collected;
use crate::cluster::rules::refusal;

pub(super) struct Filter<'a> {
    query: &'a TraceQuery,
    /// Empty for all.
    api_keys: Vec<i32>,
}

impl<'a> Filter<'a> {
    pub fn new(query: &'a TraceQuery, apis: &[RuleTarget]) -> Result<Self, Error> {
        let key_of = |name: &str| match apis.iter().find(|api| api.name.eq_ignore_ascii_case(name.trim())) {
            Some(api) => Ok(api.api_key.into()),
            None => Err(refusal(format!("there is no API {name:?}"), apis.iter().map(|it| it.name.clone()).collect())),
        };
        let api_keys = query.api.iter().flat_map(|names| names.split(',')).map(key_of).collect::<Result<_, _>>()?;
        Ok(Self { query, api_keys })
    }

    /// Oldest first, by time and not by number, which depends on when the brokers were asked.
    pub fn latest(&self, collected: &Collected) -> Vec<TracedRequest> {
        let tail = self.query.tail.unwrap_or(usize::MAX);
        let trim = |requests: &mut Vec<TracedRequest>| {
            requests.sort_by_key(|it| (it.at_us, it.broker, it.number.unwrap_or(u64::MAX)));
            requests.drain(..requests.len().saturating_sub(tail));
        };
        let mut requests = Vec::from_iter(collected.waiting().filter_map(|it| self.admitted(None, it.clone())));
        let mut chunks = Vec::from_iter(collected.finished().chunks_after(self.query.after));
        chunks.sort_by_key(|&(latest_us, _)| Reverse(latest_us));
        for (latest_us, chunk) in chunks {
            if requests.len() >= tail {
                trim(&mut requests);
                if requests.first().is_none_or(|oldest| latest_us < oldest.at_us) {
                    break;
                }
            }
            requests.extend(chunk.filter_map(|(number, request)| self.admitted(Some(number), request)));
        }
        trim(&mut requests);
        requests
    }

    fn admitted(&self, number: Option<u64>, request: pb::TracedRequest) -> Option<TracedRequest> {
        let query = self.query;
        let is_named = query.client_id.as_ref().is_none_or(|id| *id == request.client_id)
            && query
                .user
                .as_ref()
                .is_none_or(|it| it == request.principal.as_deref().unwrap_or(tercet_security::ANONYMOUS))
            && (self.api_keys.is_empty() || self.api_keys.contains(&request.api_key))
            && query.topic.as_ref().is_none_or(|topic| request.entries.iter().any(|entry| entry.topic == *topic))
            && (query.group.is_none() || query.group == request.group)
            && (query.transactional_id.is_none() || query.transactional_id == request.transactional_id);
        let request = is_named.then(|| TracedRequest::from_record(number, request))?;
        let lists_idle = query.all || !self.api_keys.is_empty();
        let is_listed = (lists_idle || !request.is_idle()) && (!query.errors || request.has_failed());
        is_listed.then_some(request)
    }
}

#[cfg(test)]
mod tests {
    use tercet_ids::BrokerId;
    use tercet_proto::trace::RequestLog;

    use super::*;

    #[test]
    fn a_tail_is_the_end_of_the_whole_whichever_broker_was_asked_last() {
        let mut collected = Collected::default();
        for (broker, step) in [(1, 3), (2, 7), (3, 2)] {
            let mut log = RequestLog::<{ 1 << 20 }>::default();
            let request = |at_us| pb::TracedRequest { at_us, broker, client_id: "x".repeat(99), ..Default::default() };
            (0..2000).for_each(|number| log.push(&request(number * step)));
            collected
                .add(BrokerId(broker), pb::TracePage { finished: log.encoded(), last: 2000, ..Default::default() });
        }
        let latest = |tail| {
            let query = TraceQuery { tail, all: true, ..TraceQuery::default() };
            Vec::from_iter(Filter::new(&query, &[]).unwrap().latest(&collected).iter().map(|it| it.number))
        };
        let whole = latest(None);
        assert_eq!(whole.len(), 6000);
        for tail in [0, 1, 1500, 5999, 7000] {
            assert_eq!(latest(Some(tail)), whole[6000_usize.saturating_sub(tail)..]);
        }
    }
}
