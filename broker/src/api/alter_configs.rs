//! AlterConfigs (key 33), which replaces all of a resource's settings, and IncrementalAlterConfigs
//! (key 44), which changes those that it lists. The controller decides, except about loggers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use kafka_protocol::messages::{
    AlterConfigsRequest, AlterConfigsResponse, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
    alter_configs_response, incremental_alter_configs_response,
};
use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::pb::{self, ConfigChange, Failure, ResourceChange};

use super::{Call, Handler, Reply};
use crate::broker::Broker;
use crate::security::Listeners;
use tercet_settings::loggers::{self, LEVELS, LOGGERS, ROOT};

const BROKER: i32 = 4;
const BROKER_LOGGER: i32 = 8;
const SET: i8 = 0;
const DELETE: i32 = 1;

/// The two requests have the same fields, but for the operation, in types that are not related.
macro_rules! answer {
    ($request:ident, $call:ident, $replace:literal, $operation:expr, $result:ty) => {{
        let resources = $request.resources.iter().map(|resource| ResourceChange {
            resource_type: resource.resource_type.into(),
            name: resource.resource_name.to_string(),
            changes: Vec::from_iter(resource.configs.iter().map(|config| ConfigChange {
                name: config.name.to_string(),
                operation: i32::from($operation(config)),
                value: config.value.as_ref().map(ToString::to_string),
            })),
        });
        let outcomes = alter($call, resources.collect(), $request.validate_only, $replace).await;
        Vec::from_iter($request.resources.into_iter().zip(outcomes).map(|(resource, outcome)| {
            <$result>::default()
                .with_resource_type(resource.resource_type)
                .with_resource_name(resource.resource_name)
                .with_error_code(outcome.error_code().0)
                .with_error_message(outcome.message.map(Into::into))
        }))
    }};
}

impl Handler for AlterConfigsRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<AlterConfigsResponse> {
        let results = answer!(self, call, true, |_| SET, alter_configs_response::AlterConfigsResourceResponse);
        Reply::Send(AlterConfigsResponse::default().with_responses(results))
    }
}

impl Handler for IncrementalAlterConfigsRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<IncrementalAlterConfigsResponse> {
        use incremental_alter_configs_response::AlterConfigsResourceResponse;
        use kafka_protocol::messages::incremental_alter_configs_request::AlterableConfig;
        let results =
            answer!(self, call, false, |it: &AlterableConfig| it.config_operation, AlterConfigsResourceResponse);
        Reply::Send(IncrementalAlterConfigsResponse::default().with_responses(results))
    }
}

/// An outcome for each resource, in order.
async fn alter(call: &Call<'_>, resources: Vec<ResourceChange>, validate_only: bool, replace: bool) -> Vec<Failure> {
    let mut times: BTreeMap<(i32, &str), usize> = BTreeMap::new();
    resources.iter().for_each(|it| *times.entry((it.resource_type, &it.name)).or_default() += 1);
    let decide_here = |it: &ResourceChange| match refusal(it, times[&(it.resource_type, &*it.name)], call.broker.id) {
        Some(message) => Some(Failure::new(ErrorCode::INVALID_REQUEST, message)),
        None if is_for_listeners(it, call.broker.id) => check_listeners(call.broker, it, replace).err(),
        None if it.resource_type != BROKER_LOGGER || replace => None,
        None => Some(set_log_levels(call.broker, &it.changes, validate_only).err().unwrap_or_default()),
    };
    let refusals: Vec<Option<Failure>> = resources.iter().map(decide_here).collect();
    if refusals.iter().all(Option::is_some) {
        return refusals.into_iter().flatten().collect();
    }

    let renews = !validate_only && resources.iter().any(|it| is_for_listeners(it, call.broker.id));
    let passed = resources.into_iter().zip(&refusals).filter(|(_, refusal)| refusal.is_none());
    let request = pb::AlterConfigsRequest { resources: passed.map(|(it, _)| it).collect(), validate_only, replace };
    let (mut results, otherwise) = match call.broker.controller.ask(request, call.controller_deadline()).await {
        Ok(response) => (response.results.into_iter(), ErrorCode::UNKNOWN_SERVER_ERROR.into()),
        Err(failure) => (Vec::new().into_iter(), failure),
    };
    if renews {
        call.broker.listeners.forget();
    }
    refusals.into_iter().map(|own| own.or_else(|| results.next()).unwrap_or_else(|| otherwise.clone())).collect()
}

fn is_for_listeners(resource: &ResourceChange, here: BrokerId) -> bool {
    let is_theirs = |it: &ConfigChange| it.name.starts_with("listener.name.") || it.name.starts_with("sasl.");
    resource.resource_type == BROKER && resource.name.parse() == Ok(here) && resource.changes.iter().any(is_theirs)
}

/// Only this broker can tell whether the files that they name will do.
fn check_listeners(broker: &Broker, resource: &ResourceChange, replace: bool) -> Result<(), Failure> {
    let mut settings = broker.image().broker_configs.get(&broker.id).filter(|_| !replace).cloned().unwrap_or_default();
    for ConfigChange { name, operation, value } in &resource.changes {
        match (*operation, value) {
            (0, Some(value)) => _ = settings.insert(name.clone(), value.clone()),
            (DELETE, _) => _ = settings.remove(name),
            _ => {}
        }
    }
    Listeners::check(broker, &settings).map_err(|problem| Failure::new(ErrorCode::INVALID_REQUEST, problem))
}

fn set_log_levels(broker: &Broker, changes: &[ConfigChange], validate_only: bool) -> Result<(), Failure> {
    let mut levels = broker.log_levels.lock().clone();
    let invalid = |message: String| Err(Failure::new(ErrorCode::INVALID_REQUEST, message));
    for ConfigChange { name, operation, value } in changes {
        let level = value.as_deref().unwrap_or_default();
        match *operation {
            2 => return invalid("APPEND operation is not allowed for the BROKER_LOGGER resource".to_owned()),
            3 => return invalid("SUBTRACT operation is not allowed for the BROKER_LOGGER resource".to_owned()),
            ..=-1 | 4.. => {
                return invalid(format!(
                    "Unknown operation type {operation} is not allowed for the BROKER_LOGGER resource"
                ));
            }
            _ if LOGGERS.iter().all(|(known, _)| known != name) => {
                return Err(Failure::new(ErrorCode::INVALID_CONFIG, format!("Logger {name} does not exist!")));
            }
            DELETE if name == ROOT => {
                return invalid("Removing the log level of the root logger is not allowed".to_owned());
            }
            DELETE => levels.remove(name),
            _ if LEVELS.contains(&level) => levels.insert(name.clone(), level.to_owned()),
            _ => {
                let message = format!(
                    "Cannot set the log level of {name} to {level} as it is not a supported log level. Valid log levels are {}",
                    LEVELS.join(", ")
                );
                return Err(Failure::new(ErrorCode::INVALID_CONFIG, message));
            }
        };
    }
    if !validate_only {
        broker.host.set_log_filter(&loggers::filter(&levels));
        *broker.log_levels.lock() = levels;
    }
    Ok(())
}

/// What Kafka's brokers refuse before they ask the controller.
fn refusal(resource: &ResourceChange, times: usize, here: BrokerId) -> Option<String> {
    let ResourceChange { resource_type, name, changes } = resource;
    let null = changes.iter().filter(|change| change.value.is_none() && change.operation != DELETE);
    let null: Vec<&str> = null.map(|change| change.name.as_str()).collect();
    if times > 1 {
        Some("Each resource must appear at most once.".to_owned())
    } else if changes.iter().map(|change| &change.name).collect::<BTreeSet<_>>().len() < changes.len() {
        Some("Error due to duplicate config keys".to_owned())
    } else if !null.is_empty() {
        Some(format!("Null value not supported for : {}", null.join(", ")))
    } else if *resource_type != BROKER_LOGGER && (*resource_type != BROKER || name.is_empty()) {
        None
    } else {
        match name.parse::<BrokerId>() {
            Ok(id) if id == here => None,
            Ok(_) if *resource_type == BROKER => {
                Some(format!("Unexpected broker id, expected {here}, but received {name}"))
            }
            Ok(_) => Some(format!("Unexpected node id. Expected {here}, but received {name}")),
            Err(_) => Some(format!("Node id must be an integer, but it is: {name}")),
        }
    }
}
