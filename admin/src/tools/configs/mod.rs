//! `kafka-configs.sh`.

mod clients;
mod flags;

use std::collections::BTreeSet;

use flags::{ADD_CONFIG, ADD_CONFIG_FILE, DELETE_CONFIG, DESCRIBE, EVERY_SETTING, Task};
use tercet_settings::Overrides;

use super::failure::Failure;
use super::options::Options;
use super::{Tool, ToolContext, advice, connect, files, java};
use crate::{Client, ConfigChange, ConfigEntry, ConfigResource, Console, Synonym};

pub const TOOL: Tool = Tool {
    name: "configs",
    summary: "Show or change the settings of topics, groups and brokers, and users' quotas and passwords",
    example: "--alter --topic orders --add-config retention.ms=60000",
    commands: &[],
    options: flags::ALL,
    lacks: flags::LACKS,
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

/// Kafka's `ConfigSource`, by number.
const SOURCES: [&str; 9] = [
    "UNKNOWN",
    "DYNAMIC_TOPIC_CONFIG",
    "DYNAMIC_BROKER_CONFIG",
    "DYNAMIC_DEFAULT_BROKER_CONFIG",
    "STATIC_BROKER_CONFIG",
    "DEFAULT_CONFIG",
    "DYNAMIC_BROKER_LOGGER_CONFIG",
    "DYNAMIC_CLIENT_METRICS_CONFIG",
    "DYNAMIC_GROUP_CONFIG",
];

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let task = flags::check(options)?;
    let client = connect::client(options, context).await?;
    let shows_all = options.has(EVERY_SETTING);
    let resources = match task {
        Task::Alter(resource) => return alter(&resource, options, &client, context).await,
        Task::Clients(entities) if options.has(DESCRIBE) => {
            return clients::describe(&entities, &client, &context.console).await;
        }
        Task::Clients(entities) => {
            let (added, deleted) = changes(options, context).await?;
            clients::alter(&entities, &added, &deleted, &client).await?;
            let report = match entities[0] {
                (kind, None | Some("")) => format!("Completed updating default config for {kind} in the cluster."),
                (kind, Some(name)) => format!("Completed updating config for {} {name}.", kind.trim_end_matches('s')),
            };
            return Ok(context.console.println(report).await?);
        }
        Task::Describe(resource) if shows_all || exists(&resource, &client).await? => vec![resource],
        Task::Describe(resource) => {
            let (kind, name) = kind_and_name(&resource).unwrap_or_default();
            let verdict = format!("The {kind} '{name}' doesn't exist and doesn't have dynamic config.");
            return Ok(context.console.println(verdict).await?);
        }
        Task::DescribeTopics => {
            let mut names = client.list_topics().await?;
            java::sort_as_hash_map(&mut names, java::DEFAULT_CAPACITY, |name| name);
            names.into_iter().map(ConfigResource::Topic).collect()
        }
        Task::DescribeGroups => groups(&client).await?.into_iter().map(ConfigResource::Group).collect(),
        Task::DescribeClientMetrics => {
            client.list_client_metrics().await?.into_iter().map(ConfigResource::ClientMetrics).collect()
        }
        Task::DescribeBrokers => {
            let brokers = client.metadata(Some(&[])).await?.brokers.into_iter();
            brokers.map(|broker| ConfigResource::Broker(broker.id)).chain([ConfigResource::Cluster]).collect()
        }
    };
    describe(&resources, shows_all, &client, &context.console).await
}

async fn exists(resource: &ConfigResource, client: &Client) -> Result<bool, Failure> {
    Ok(match resource {
        ConfigResource::Topic(name) => client.metadata(Some(&[name])).await?.topics.contains_key(name),
        ConfigResource::Broker(id) | ConfigResource::Loggers(id) => {
            client.metadata(Some(&[])).await?.brokers.iter().any(|broker| broker.id == *id)
        }
        ConfigResource::Group(name) => groups(client).await?.contains(name),
        ConfigResource::ClientMetrics(name) => client.list_client_metrics().await?.contains(name),
        ConfigResource::Cluster => true,
    })
}

/// Those that exist, and those that only have settings.
async fn groups(client: &Client) -> Result<BTreeSet<String>, Failure> {
    let existing = client.list_groups().await?.into_iter().map(|group| group.name);
    let configured = client
        .list_configured_groups()
        .await
        .or_else(|error| if error.is_denial() { Ok(Default::default()) } else { Err(error) });
    Ok(existing.chain(configured?).collect())
}

async fn describe(
    resources: &[ConfigResource],
    shows_all: bool,
    client: &Client,
    console: &Console,
) -> Result<(), Failure> {
    // Kafka's tool prints a heading before it asks, so even a failure comes after one.
    let outcomes = client.describe_configs(resources).await.unwrap_or_else(|error| vec![Err(error)]);
    for (resource, outcome) in resources.iter().zip(outcomes) {
        let which = if shows_all { "All" } else { "Dynamic" };
        let heading = match kind_and_name(resource) {
            Some((kind, name)) => format!("{which} configs for {kind} {name} are:"),
            None => "Default configs for brokers in the cluster are:".to_owned(),
        };
        console.println(heading).await?;
        let mut entries = outcome?;
        entries.retain(|entry| shows_all || entry.source == resource.source());
        entries.sort_by(|left, right| left.name.cmp(&right.name));
        console.print(entries.iter().map(line).collect::<String>()).await?;
    }
    Ok(())
}

fn line(entry: &ConfigEntry) -> String {
    let synonym = |Synonym { name, value, source }: &Synonym| {
        let source = usize::try_from(*source).ok().and_then(|source| SOURCES.get(source)).unwrap_or(&SOURCES[0]);
        format!("{source}:{name}={}", value.as_deref().unwrap_or("null"))
    };
    let synonyms = entry.synonyms.iter().map(synonym).collect::<Vec<_>>().join(", ");
    let value = entry.value.as_deref().unwrap_or("null");
    format!("  {}={value} sensitive={} synonyms={{{synonyms}}}\n", entry.name, entry.is_sensitive)
}

/// What is to be set, and what is to be deleted.
async fn changes<'a>(options: &'a Options, context: &ToolContext) -> Result<(Overrides, Vec<&'a str>), Failure> {
    let added = match options.value(ADD_CONFIG)? {
        Some(list) => flags::pairs(list)?,
        None => files::properties(options, ADD_CONFIG_FILE, context).await?,
    };
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "$._-".contains(letter);
    if let Some(name) = added.keys().find(|name| !name.chars().all(is_legal)) {
        return Err(Failure::new(format!("Invalid character found for config key: {name}")));
    }
    let deleted = options.values(DELETE_CONFIG).flat_map(|list| list.split(',')).filter(|name| !name.is_empty());
    Ok((added, deleted.map(str::trim).collect()))
}

async fn alter(
    resource: &ConfigResource,
    options: &Options,
    client: &Client,
    context: &ToolContext,
) -> Result<(), Failure> {
    let (added, deleted) = changes(options, context).await?;
    let mut changes =
        Vec::from_iter(deleted.into_iter().map(|name| ConfigChange { name: name.to_owned(), value: None }));
    changes.extend(added.clone().into_iter().map(|(name, value)| ConfigChange { name, value: Some(value) }));
    client.alter_configs(resource, &changes).await.map_err(|error| match resource {
        ConfigResource::Topic(_) => advice::explain(error.into(), &added),
        ConfigResource::Group(_) => advice::explain_by(error.into(), &added, tercet_settings::check_group_setting),
        ConfigResource::Broker(_) | ConfigResource::Cluster => {
            advice::explain_by(error.into(), &added, tercet_settings::check_static)
        }
        ConfigResource::Loggers(_) | ConfigResource::ClientMetrics(_) => error.into(),
    })?;

    let report = match kind_and_name(resource) {
        Some((kind, name)) => format!("Completed updating config for {kind} {name}."),
        None => "Completed updating default config for brokers in the cluster.".to_owned(),
    };
    context.console.println(report).await?;
    let warnings = match resource {
        ConfigResource::Topic(_) => advice::topic_warnings(&added),
        ConfigResource::Group(_) | ConfigResource::Loggers(_) | ConfigResource::ClientMetrics(_) => String::new(),
        ConfigResource::Broker(_) | ConfigResource::Cluster => advice::broker_warnings(&added),
    };
    context.console.eprint(warnings).await;
    Ok(())
}

fn kind_and_name(resource: &ConfigResource) -> Option<(&'static str, String)> {
    match resource {
        ConfigResource::Topic(name) => Some(("topic", name.clone())),
        ConfigResource::Group(name) => Some(("group", name.clone())),
        ConfigResource::Broker(id) => Some(("broker", id.to_string())),
        ConfigResource::Loggers(id) => Some(("broker-logger", id.to_string())),
        ConfigResource::ClientMetrics(name) => Some(("client-metric", name.clone())),
        ConfigResource::Cluster => None,
    }
}
