//! Changing the settings of a topic, a group, a broker or all brokers. The messages are Kafka's.

use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::{ConfigResource, Image, Partition, Record};
use tercet_proto::pb::{AlterConfigsRequest, AlterConfigsResponse, ConfigChange, Failure, ResourceChange};
use tercet_settings::{FEATURES, Overrides, SettingError, client_metrics, list_default, shown, validate_dynamic};

use super::Draft;
use super::checks::invalid_config;

const TOPIC: i32 = 2;
const BROKER: i32 = 4;
const CLIENT_METRICS: i32 = 16;
const GROUP: i32 = 32;
/// Every node holds them all in memory.
const NAMED_MAX: usize = 10_000;
const VALUE_BYTES_MAX: usize = i16::MAX as usize;
const SET: i32 = 0;
const DELETE: i32 = 1;
const MIN_ISR: &str = "min.insync.replicas";

pub fn alter(draft: &mut Draft<'_>, request: &AlterConfigsRequest) -> AlterConfigsResponse {
    let answer = |asked| alter_one(draft, request, asked).err().unwrap_or_default();
    AlterConfigsResponse { failure: None, results: request.resources.iter().map(answer).collect() }
}

fn alter_one(draft: &mut Draft<'_>, request: &AlterConfigsRequest, asked: &ResourceChange) -> Result<(), Failure> {
    if let GROUP | CLIENT_METRICS = asked.resource_type {
        return alter_named(draft, request, asked);
    }
    let (resource, stored) = look_up(&draft.image, asked)?;
    let is_topic = matches!(resource, ConfigResource::Topic(_));
    let mut given = stored.clone();
    given.retain(|name, _| !request.replace || FEATURES.contains(&name.as_str()));
    for change in &asked.changes {
        let name = match (is_topic, change.operation) {
            (true, DELETE) => draft.fixed.stored_topic_name(&change.name),
            (true, _) => draft.fixed.topic_setting_name(&change.name),
            (false, _) => &change.name,
        };
        apply(&mut given, name, change)?;
    }
    let configs = if is_topic {
        draft.fixed.validate_topic(&given, &stored).map_err(|error| invalid_config(error.to_string()))?
    } else {
        validate_dynamic(&given, resource == ConfigResource::Cluster)
            .map_err(|error| Failure::new(ErrorCode::INVALID_REQUEST, error.to_string()))?
    };
    // Eligible replicas are safe only while the controller and every broker agree on the min ISR.
    match (resource, configs.contains_key(MIN_ISR)) {
        (ConfigResource::Broker(_), true) => {
            return Err(invalid_config("Broker-level min.insync.replicas cannot be altered while ELR is enabled."));
        }
        (ConfigResource::Cluster, false) => {
            return Err(invalid_config("Cluster-level min.insync.replicas cannot be removed while ELR is enabled."));
        }
        _ => {}
    }
    if request.validate_only || configs == stored {
        return Ok(());
    }
    let name = match resource {
        ConfigResource::Cluster => "all brokers".to_owned(),
        ConfigResource::Broker(id) => format!("broker {id}"),
        ConfigResource::Topic(_) => format!("topic {}", asked.name),
    };
    draft.tell(EventKind::SettingsChanged { resource: name }, differences(&stored, &configs));
    if configs.get(MIN_ISR) != stored.get(MIN_ISR) {
        clear_eligible_replicas(draft, resource);
    }
    draft.record(Record::Configs { resource, configs });
    Ok(())
}

/// For a group or a subscription to clients' metrics, which need only a name.
fn alter_named(draft: &mut Draft<'_>, request: &AlterConfigsRequest, asked: &ResourceChange) -> Result<(), Failure> {
    let (name, is_group) = (asked.name.clone(), asked.resource_type == GROUP);
    let (kind, all, unnamed) = match is_group {
        true => ("group", &draft.image.group_configs, "Default group resources are not allowed."),
        false => ("subscription", &draft.image.client_metrics_configs, "Subscription name can't be empty"),
    };
    if name.is_empty() {
        return Err(Failure::new(ErrorCode::INVALID_REQUEST, unnamed));
    }
    let stored = all.get(&name).cloned().unwrap_or_default();
    let mut given = if request.replace { Overrides::new() } else { stored.clone() };
    asked.changes.iter().try_for_each(|change| apply(&mut given, &change.name, change))?;
    let layers = draft.image.settings(draft.fixed, None);
    let configs = if is_group { layers.validate_group(&given) } else { client_metrics::validate(&given) };
    let configs = configs.map_err(|error| match error {
        SettingError::UnknownClientMetricsSetting { .. } | SettingError::PushInterval(_) => {
            Failure::new(ErrorCode::INVALID_REQUEST, error.to_string())
        }
        _ => invalid_config(error.to_string()),
    })?;
    if request.validate_only || configs == stored {
        return Ok(());
    }
    if stored.is_empty() && all.size() >= NAMED_MAX {
        return Err(invalid_config(format!("At most {NAMED_MAX} {kind}s may have settings; delete those of another.")));
    }
    let resource = format!("{kind} {}", name.escape_debug());
    draft.tell(EventKind::SettingsChanged { resource }, differences(&stored, &configs));
    draft.record(match is_group {
        true => Record::GroupConfigs { group: name, configs },
        false => Record::ClientMetricsConfigs { name, configs },
    });
    Ok(())
}

fn look_up(image: &Image, asked: &ResourceChange) -> Result<(ConfigResource, Overrides), Failure> {
    let name = &asked.name;
    match (asked.resource_type, name.parse::<BrokerId>()) {
        (TOPIC, _) if name.is_empty() => {
            Err(Failure::new(ErrorCode::INVALID_REQUEST, "Default topic resources are not allowed."))
        }
        (TOPIC, _) => match image.topics.get(name) {
            Some(topic) => Ok((ConfigResource::Topic(topic.id), topic.configs.clone())),
            None => {
                Err(Failure::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, format!("The topic '{name}' does not exist.")))
            }
        },
        (BROKER, _) if name.is_empty() => Ok((ConfigResource::Cluster, image.cluster_configs.clone())),
        (BROKER, Ok(id)) if image.brokers.contains_key(&id) => {
            Ok((ConfigResource::Broker(id), image.broker_configs.get(&id).cloned().unwrap_or_default()))
        }
        (BROKER, _) => Err(Failure::new(ErrorCode::BROKER_ID_NOT_REGISTERED, format!("No node with id {name} found."))),
        (other, _) => Err(Failure::new(ErrorCode::INVALID_REQUEST, format!("Unknown resource type {other}"))),
    }
}

fn apply(settings: &mut Overrides, name: &str, change: &ConfigChange) -> Result<(), Failure> {
    let value = change.value.as_deref().unwrap_or_default();
    if value.len() > VALUE_BYTES_MAX {
        return Err(invalid_config(format!(
            "The configuration value cannot be added because it exceeds the maximum value size of {VALUE_BYTES_MAX} bytes."
        )));
    }
    let verb = match change.operation {
        SET => {
            settings.insert(name.to_owned(), value.to_owned());
            return Ok(());
        }
        DELETE => {
            settings.remove(name);
            return Ok(());
        }
        2 => "APPEND",
        3 => "SUBTRACT",
        other => return Err(Failure::new(ErrorCode::INVALID_REQUEST, format!("Unknown operations type {other}"))),
    };
    let default = list_default(name)
        .ok_or_else(|| invalid_config(format!("Can't {verb} to key {name} because its type is not LIST.")))?;
    let old = settings.get(name).map_or(default, String::as_str);
    let mut items: Vec<&str> = old.split(',').filter(|item| !item.is_empty()).collect();
    for item in value.split(',').map(str::trim) {
        match (verb, items.iter().position(|present| *present == item)) {
            ("APPEND", None) => items.push(item),
            ("SUBTRACT", Some(position)) => _ = items.remove(position),
            _ => {}
        }
    }
    let new = items.join(",");
    settings.insert(name.to_owned(), new);
    Ok(())
}

/// They left the ISR under another minimum, so they may not hold what is committed under this one.
fn clear_eligible_replicas(draft: &mut Draft<'_>, resource: ConfigResource) {
    let before = draft.image.clone();
    for (topic, number, state) in before.partitions().filter(|(_, _, state)| !state.elr.is_empty()) {
        if resource == ConfigResource::Cluster || resource == ConfigResource::Topic(topic.id) {
            let state = Partition { elr: Vec::new(), partition_epoch: state.partition_epoch.next(), ..state.clone() };
            draft.record(Record::Partition { topic_id: topic.id, number, state });
        }
    }
}

fn differences(old: &Overrides, new: &Overrides) -> String {
    let set = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let unset = old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("{name} was unset"));
    set.map(|(name, value)| format!("{name}={} was set", shown(name, value)))
        .chain(unset)
        .collect::<Vec<_>>()
        .join(", ")
}
