//! Picking the requests that were asked for.

use tercet_api::{Error, TraceQuery, TracedRequest};
use tercet_proto::pb;
use tercet_proto::rules::RuleTarget;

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

    pub fn admitted(&self, number: Option<u64>, request: pb::TracedRequest) -> Option<TracedRequest> {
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
