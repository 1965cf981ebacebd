//! Applies the rule, if any, that matches a request.

mod subjects;

use std::time::Duration;

use kafka_protocol::protocol::Request;
use tercet_proto::events::EventKind;
use tercet_proto::rules::{Action, Rule, RuleTarget};

use super::refusal::{Refusal, name};
use super::{APIS, Call, Handler, Reply};

/// A rule that fires on every request must not push every other event out of the stream.
const EVENTS_PER_RULE: u64 = 20;

/// What rules need of a request.
pub(super) trait Subject: Request {
    const HAS_TOPICS: bool = false;
    const HAS_GROUPS: bool = false;
    const HAS_TRANSACTIONS: bool = false;

    /// The response that fails all of it with `code`; `None` if the client expects no response.
    fn failure(&self, version: i16, code: i16) -> Option<Self::Response>;

    fn names_topic(&self, _: &Topic<'_>) -> bool {
        false
    }

    fn names_group(&self, _: &str) -> bool {
        false
    }

    fn names_transaction(&self, _: &str) -> bool {
        false
    }

    /// Takes out one topic's part, if the request can be split and has other parts.
    fn take_topic(&mut self, _: &Topic<'_>) -> Option<Self> {
        None
    }

    /// Puts the response to such a part after that to the rest.
    fn merge(_: &mut Self::Response, _: Self::Response) {}
}

/// Newer versions name a topic by its id.
pub(super) struct Topic<'a> {
    name: &'a str,
    id: Option<uuid::Uuid>,
}

/// The requests that a rule can name.
pub fn rule_targets() -> Vec<RuleTarget> {
    let target = |api: &super::Api| RuleTarget {
        api_key: api.key,
        name: name(api.key),
        has_topics: api.has_topics,
        has_groups: api.has_groups,
        has_transactions: api.has_transactions,
    };
    APIS.iter().map(target).collect()
}

fn topic<'a>(rule: &'a Rule, call: &Call<'_>) -> Option<Topic<'a>> {
    let name = rule.topic.as_deref()?;
    Some(Topic { name, id: call.broker.image().topics.get(name).map(|topic| topic.id.into()) })
}

pub(super) async fn answer<H: Handler>(request: H, call: &Call<'_>) -> Reply<H::Response> {
    let fired = call.broker.faults.lock().fire(H::KEY, |rule| {
        rule.client_id.as_ref().is_none_or(|id| id == call.client_id)
            && rule.group.as_ref().is_none_or(|group| request.names_group(group))
            && rule.transactional_id.as_ref().is_none_or(|id| request.names_transaction(id))
            && topic(rule, call).is_none_or(|topic| request.names_topic(&topic))
    });
    match fired {
        None => call.carry_out(request).await,
        // Boxed, so that requests that no rule touches do not carry its size.
        Some((rule, times)) => Box::pin(interfere(request, call, rule, times)).await,
    }
}

async fn interfere<H: Handler>(mut request: H, call: &Call<'_>, rule: Rule, times: u64) -> Reply<H::Response> {
    if times <= EVENTS_PER_RULE {
        call.broker
            .events
            .emit(EventKind::FaultFired { id: rule.id }, describe(H::KEY, call.client_id, rule.action, times));
    }
    let unheard = Call { is_withheld: true, ..*call };
    match rule.action {
        Action::DropRequest => Reply::Close(Refusal::Rule),
        Action::DropResponse => {
            unheard.carry_out(request).await;
            Reply::Close(Refusal::Rule)
        }
        Action::Delay { ms } => {
            let healed = call.broker.faults_replaced.wait_for(|()| !call.broker.faults.lock().has_rule(rule.id));
            let _ = call.broker.host.timeout(Duration::from_millis(ms), healed).await;
            call.carry_out(request).await
        }
        Action::Error { code, after_apply } => {
            let (failing, rest) = match topic(&rule, call).and_then(|topic| request.take_topic(&topic)) {
                Some(part) => (part, Some(request)),
                None => (request, None),
            };
            let failure = failing.failure(call.version, code);
            if after_apply {
                unheard.carry_out(failing).await;
            }
            let rest = match rest {
                Some(rest) => Some(call.carry_out(rest).await),
                None => None,
            };
            match (failure, rest) {
                // As for any failed acks=0 write.
                (None, _) => Reply::Close(Refusal::Rule),
                (Some(failure), None) => Reply::Send(failure),
                (Some(failure), Some(mut reply)) => {
                    if let Reply::Send(response) | Reply::SendFromFiles(response, _) = &mut reply {
                        H::merge(response, failure);
                    }
                    reply
                }
            }
        }
    }
}

fn describe(key: i16, client_id: &str, action: Action, times: u64) -> String {
    let what = match action {
        Action::Error { code, after_apply: false } => format!("was answered with {}", tercet_wire::error_name(code)),
        Action::Error { code, .. } => format!("was carried out, and answered with {}", tercet_wire::error_name(code)),
        Action::Delay { ms } => format!("was delayed by {ms} ms"),
        Action::DropRequest => "was dropped".to_owned(),
        Action::DropResponse => "was carried out, and its response dropped".to_owned(),
    };
    let last = if times == EVENTS_PER_RULE { " (further hits are only counted)" } else { "" };
    format!("the {} request of client \"{}\" {what}{last}", name(key), client_id.escape_debug())
}
