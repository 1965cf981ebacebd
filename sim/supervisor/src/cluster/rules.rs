//! Checking a rule against what brokers can do, and putting it in force.

use tercet_api::{Error, Injected, RuleRequest, Serve};
use tercet_faults::{FaultKind, RuleSpec};
use tercet_ids::TopicPartition;
use tercet_proto::rules::RuleTarget;
use tercet_wire::{error_name, error_named};

use super::Cluster;
use super::faults::{check_span, on_each};

/// The longest string that Kafka's protocol carries.
const NAME_BYTES_MAX: usize = i16::MAX as usize;

impl Serve<RuleRequest> for Cluster {
    async fn serve(&self, request: RuleRequest) -> Result<Injected, Error> {
        let principal = request.user.as_ref().map(|user| self.principal(user)).transpose()?;
        let rule = RuleSpec { principal, ..checked(&request, &self.0.rule_targets)? };
        let wanted = match &request.broker {
            Some(target) => on_each(&self.resolve_brokers(target, "have a rule").await?, FaultKind::Rule(rule)),
            None => vec![(FaultKind::Rule(rule), None)],
        };
        let image = self.survey().await.image;
        let mut injected = self.inject(wanted, request.for_ms).await?;
        if request.cluster_wide && injected.repeated.is_empty() {
            injected.faults.iter().for_each(|fault| self.count_cluster_wide(fault.id, request.skip, request.times));
        }
        // Not an error, since a client may be about to create it.
        match (&request.topic, request.partition) {
            (Some(topic), _) if !image.topics.contains_key(topic) => {
                injected.hints.push(format!("there is no topic {topic:?} yet"));
            }
            (Some(topic), Some(number)) if image.partition(&TopicPartition::new(topic, number)).is_none() => {
                injected.hints.push(format!("{topic} has no partition {number} yet"));
            }
            _ => {}
        }
        for fault in injected.faults.iter().filter(|fault| fault.hits > 0 && request.times.is_some()) {
            let id = fault.id;
            injected.hints.push(format!("this rule has fired before; to count afresh, first run `tercet heal {id}`"));
        }
        Ok(injected)
    }
}

fn checked(request: &RuleRequest, targets: &[RuleTarget]) -> Result<RuleSpec, Error> {
    let names = |has: fn(&RuleTarget) -> bool| targets.iter().filter(|t| has(t)).map(|t| t.name.clone()).collect();
    let api = targets.iter().find(|target| target.name.eq_ignore_ascii_case(&request.api));
    let problem = || format!("there is no API {:?} that a rule can match", request.api);
    let api = api.ok_or_else(|| misspelt(problem(), &request.api, names(|_| true)))?;
    if request.topic.is_some() && !api.has_topics {
        return Err(refusal(format!("a rule cannot match {} by topic", api.name), names(|target| target.has_topics)));
    }
    if request.group.is_some() && !api.has_groups {
        return Err(refusal(format!("a rule cannot match {} by group", api.name), names(|target| target.has_groups)));
    }
    if request.transactional_id.is_some() && !api.has_transactions {
        let problem = format!("a rule cannot match {} by transactional id", api.name);
        return Err(refusal(problem, names(|target| target.has_transactions)));
    }
    if [&request.topic, &request.group, &request.transactional_id, &request.client_id]
        .into_iter()
        .flatten()
        .any(|name| name.len() > NAME_BYTES_MAX)
    {
        return Err(Error::invalid(format!(
            "a topic, group, transactional id or client id has at most {NAME_BYTES_MAX} bytes"
        )));
    }
    if request.partition.is_some() && !api.has_partitions {
        let problem = format!("a rule cannot match {} by partition", api.name);
        return Err(refusal(problem, names(|target| target.has_partitions)));
    }
    if request.throttle_ms.is_some() && !api.has_throttle_time {
        let problem = format!("the response to {} has no throttle time", api.name);
        return Err(refusal(problem, names(|target| target.has_throttle_time)));
    }
    let &RuleRequest { partition, percent, skip, times, cluster_wide, .. } = request;
    let &RuleRequest { after_apply, delay_ms, hold, throttle_ms, drop_request, drop_response, .. } = request;
    if partition.is_some_and(|number| number < 0 || request.topic.is_none()) {
        return Err(Error::invalid("a partition is a number from 0, and needs its topic; give both"));
    }
    if percent.is_some_and(|percent| !(1..=100).contains(&percent)) {
        return Err(Error::invalid("a share of requests is from 1% to 100%; give a percentage in that range"));
    }
    let actions =
        [request.error.is_some(), delay_ms.is_some(), hold, throttle_ms.is_some(), drop_request, drop_response];
    if actions.iter().filter(|&&on| on).count() != 1 {
        return Err(Error::invalid(
            "give exactly one of error, delay_ms, hold, throttle_ms, drop_request and drop_response",
        ));
    }
    if after_apply && request.error.is_none() && !hold {
        return Err(Error::invalid("after_apply goes with an error or with hold; give one, or leave it out"));
    }
    if cluster_wide && (request.broker.is_some() || skip.or(times).is_none()) {
        return Err(Error::invalid(
            "a cluster-wide rule counts skip or times over all brokers; give one, and no broker",
        ));
    }
    check_span("a throttle time", throttle_ms)?;
    if times == Some(0) {
        return Err(Error::invalid("a rule fires 1 or more times; for no limit, leave times out"));
    }
    check_span("a delay", delay_ms)?;
    Ok(RuleSpec {
        api: api.name.clone(),
        api_key: api.api_key,
        topic: request.topic.clone(),
        partition,
        group: request.group.clone(),
        transactional_id: request.transactional_id.clone(),
        client_id: request.client_id.clone(),
        principal: None,
        percent,
        error: request.error.as_deref().map(known_error).transpose()?,
        after_apply,
        delay_ms,
        hold,
        throttle_ms,
        drop_request,
        drop_response,
        skip: skip.unwrap_or(0),
        times,
        cluster_wide,
    })
}

fn known_error(name: &str) -> Result<String, Error> {
    error_named(name).map(|error| error_name(error.code()).to_owned()).ok_or_else(|| {
        let is_known = |&code: &i16| error_named(error_name(code)).is_some_and(|error| error.code() == code);
        let names = (-1..=i16::from(u8::MAX)).filter(is_known).map(|code| error_name(code).to_owned());
        misspelt(format!("Kafka has no error {name:?}"), name.trim_end_matches("Exception"), names.collect())
    })
}

/// Goes by letters alone, so that a Java class, or a name with hyphens or spaces, finds its match too.
fn misspelt(problem: String, typed: &str, choices: Vec<String>) -> Error {
    let letters = |text: &str| text.to_uppercase().replace(|it: char| !it.is_alphanumeric(), "");
    let typed = letters(typed);
    let distance = |known: &&String| strsim::damerau_levenshtein(&letters(known), &typed);
    match choices.iter().min_by_key(distance).filter(|near| distance(near) <= typed.len() / 4).cloned() {
        Some(near) => Error { choices, ..Error::invalid(format!("{problem}; did you mean {near}?")) },
        None => refusal(problem, choices),
    }
}

/// Names every choice, since no other command lists them.
pub(super) fn refusal(problem: String, mut choices: Vec<String>) -> Error {
    choices.sort();
    let message = format!("{problem}; choose from {}", choices.join(", "));
    Error { choices, ..Error::invalid(message) }
}
