//! Applies the rule, if any, that matches a request.

mod subjects;
mod throttle;

use std::time::Duration;

use kafka_protocol::protocol::Request;
use tercet_proto::events::EventKind;
use tercet_proto::rules::{Action, Rule, RuleTarget};
use tercet_wire::api_name;

pub(super) use self::throttle::Throttled;
use super::handler::Delivery;
use super::refusal::Refusal;
use super::session::Muted;
use super::{APIS, Call, Handler, Reply, trace};

/// A rule that fires on every request must not push every other event out of the stream.
const EVENTS_PER_RULE: u64 = 20;

/// What rules need of a request.
pub(super) trait Subject: Request {
    const HAS_TOPICS: bool = false;
    const HAS_PARTITIONS: bool = false;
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

    /// Takes out one topic's or partition's part, if the request can be split and has other parts.
    fn take_topic(&mut self, _: &Topic<'_>) -> Option<Self> {
        None
    }

    /// Puts the response to such a part after that to the rest.
    fn merge(_: &mut Self::Response, _: Self::Response, _: &Topic<'_>) {}
}

/// Newer versions name a topic by its id.
pub(super) struct Topic<'a> {
    name: &'a str,
    id: Option<uuid::Uuid>,
    /// `None` for all.
    partition: Option<i32>,
}

/// The requests that a rule can name.
pub fn rule_targets() -> Vec<RuleTarget> {
    let target = |api: &super::Api| RuleTarget {
        api_key: api.key,
        name: api_name(api.key),
        has_topics: api.has_topics,
        has_partitions: api.has_partitions,
        has_groups: api.has_groups,
        has_transactions: api.has_transactions,
        has_throttle_time: api.has_throttle_time,
    };
    APIS.iter().map(target).collect()
}

fn topic<'a>(rule: &'a Rule, call: &Call<'_>) -> Option<Topic<'a>> {
    let name = rule.topic.as_deref()?;
    Some(Topic {
        name,
        id: call.broker.image().topics.get(name).map(|topic| topic.id.into()),
        partition: rule.partition,
    })
}

pub(super) async fn answer<H: Handler>(request: H, call: &Call<'_>) -> Reply<H::Response> {
    let rules = call.broker.faults.lock().rules_matching(H::KEY, |rule| {
        rule.client_id.as_ref().is_none_or(|id| id == call.client_id)
            && rule.principal.as_ref().is_none_or(|it| **it == *call.session.principal())
            && rule.group.as_ref().is_none_or(|group| request.names_group(group))
            && rule.transactional_id.as_ref().is_none_or(|id| request.names_transaction(id))
            && topic(rule, call).is_none_or(|topic| request.names_topic(&topic))
    });
    let broker = call.broker;
    for rule in rules {
        if rule.percent.is_some_and(|percent| broker.host.random_below(100) >= percent) {
            continue;
        }
        let verdict = if rule.cluster_wide { Some(broker.claims.fires(&broker.host, rule.id).await) } else { None };
        let fired = broker.faults.lock().count(&rule, verdict);
        if let Some(times) = fired {
            // Boxed, so that requests that no rule touches do not carry its size.
            return Box::pin(interfere(request, call, rule, times)).await;
        }
    }
    call.carry_out(request).await
}

/// The trace shows what came of it, though the client will not hear.
async fn carry_out_unheard<H: Handler>(request: H, call: &Call<'_>) {
    trace::note_reply::<H>(&Call { delivery: Delivery::Never, ..*call }.carry_out(request).await, call);
}

async fn interfere<H: Handler>(mut request: H, call: &Call<'_>, rule: Rule, times: u64) -> Reply<H::Response> {
    if times <= EVENTS_PER_RULE {
        call.broker
            .events
            .emit(EventKind::FaultFired { id: rule.id }, describe(H::KEY, call.client_id, rule.action, times));
    }
    call.session.trace.note(|traced| traced.fault = Some(rule.id));
    match rule.action {
        Action::DropRequest => Reply::Close(Refusal::Rule),
        Action::DropResponse => {
            carry_out_unheard(request, call).await;
            Reply::Close(Refusal::Rule)
        }
        Action::Delay { ms } => {
            let _ = call.broker.host.timeout(Duration::from_millis(ms), call.broker.healed(rule.id)).await;
            call.carry_out(request).await
        }
        Action::Hold { after_apply: false } => {
            call.broker.healed(rule.id).await;
            call.carry_out(request).await
        }
        Action::Hold { after_apply: true } => {
            let reply = Call { delivery: Delivery::WhenHealed { rule: rule.id }, ..*call }.carry_out(request).await;
            trace::note_reply::<H>(&reply, call);
            call.broker.healed(rule.id).await;
            reply
        }
        Action::Throttle { ms } => {
            call.session.mute(Muted { fault: Some(rule.id), time: Duration::from_millis(ms) });
            call.carry_out(request).await
        }
        Action::Error { code, after_apply } => {
            let topic = topic(&rule, call);
            let (failing, rest) = match topic.as_ref().and_then(|topic| request.take_topic(topic)) {
                Some(part) => (part, Some(request)),
                None => (request, None),
            };
            let failure = failing.failure(call.version, code);
            if after_apply {
                carry_out_unheard(failing, call).await;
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
                    if let Reply::Send(response) | Reply::SendFromFiles(response, _) = &mut reply
                        && let Some(topic) = &topic
                    {
                        H::merge(response, failure, topic);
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
        Action::Hold { after_apply: false } => "is held".to_owned(),
        Action::Hold { after_apply: true } => "is carried out, and its response held".to_owned(),
        Action::Throttle { ms } => format!("was throttled for {ms} ms"),
        Action::DropRequest => "was dropped".to_owned(),
        Action::DropResponse => "was carried out, and its response dropped".to_owned(),
    };
    let last = if times == EVENTS_PER_RULE { " (further hits are only counted)" } else { "" };
    format!("the {} request of client \"{}\" {what}{last}", api_name(key), client_id.escape_debug())
}
