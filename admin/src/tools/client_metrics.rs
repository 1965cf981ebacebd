//! `kafka-client-metrics.sh`. The subscriptions are stored, but no client is asked for metrics.

use tercet_ids::Uuid;

use super::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::table::join;
use super::{Tool, ToolContext, java};
use crate::{Client, ConfigChange, ConfigResource, Console};

pub const TOOL: Tool = Tool {
    name: "client-metrics",
    summary: "Show or change subscriptions to the metrics of clients",
    example: "--alter --name all --metrics org.apache.kafka.producer. --interval 30000",
    commands: &[],
    options: &[
        LIST,
        DESCRIBE,
        ALTER,
        DELETE,
        NAME,
        GENERATE_NAME,
        METRICS,
        INTERVAL,
        MATCH,
        BOOTSTRAP_SERVER,
        COMMAND_CONFIG,
    ],
    lacks: &[],
    failure_prefix: Some("Error while executing client metrics command : "),
    main: |options, context| Box::pin(main(options, context)),
};

const LIST: Opt = Opt::flag("list", "List the subscriptions.");
const DESCRIBE: Opt = Opt::flag("describe", "Show a subscription, or all of them.");
const ALTER: Opt = Opt::flag("alter", "Make or change a subscription. An empty value returns to the default.");
const DELETE: Opt = Opt::flag("delete", "Delete a subscription.");
const NAME: Opt = Opt::with_value("name", "name", "The subscription.");
const GENERATE_NAME: Opt = Opt::flag("generate-name", "With --alter, make up a name.");
const METRICS: Opt = Opt::with_value("metrics", "prefix,...", "The metrics, by the start of their names.");
const INTERVAL: Opt = Opt::with_value("interval", "ms", "How often clients are to send them.");
const MATCH: Opt = Opt::with_value("match", "selector=regex,...", "Which clients, as in client_id=billing.*");
const SETTINGS: [(Opt, &str); 3] = [(INTERVAL, "interval.ms"), (METRICS, "metrics"), (MATCH, "match")];

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (action, console) = (options.one_of(&[ALTER, DELETE, DESCRIBE, LIST])?, &context.console);
    options.forbid(LIST, &[NAME])?;
    if action != ALTER {
        options.forbid(action, &[GENERATE_NAME, INTERVAL, MATCH, METRICS])?;
    }
    if options.values(INTERVAL).any(|text| !text.is_empty() && text.parse::<i32>().is_err()) {
        return Err(Failure::Usage("Invalid interval value. Enter an integer, or leave empty to reset.".to_owned()));
    }
    let client = connect::client(options, context).await?;
    let (verb, name, changes) = match action {
        LIST => return Ok(console.println(client.list_client_metrics().await?.join("\n")).await?),
        DESCRIBE => return describe(options.value(NAME)?, &client, console).await,
        DELETE => {
            let changes = SETTINGS.map(|(_, name)| ConfigChange { name: name.to_owned(), value: None });
            ("Deleted", options.required(NAME)?.to_owned(), changes.into())
        }
        _ => {
            options.one_of(&[NAME, GENERATE_NAME])?;
            let made_up = || Uuid::from_random(context.host.random_bytes()).to_string();
            let changes = SETTINGS.into_iter().filter(|(option, _)| options.has(*option)).map(|(option, name)| {
                let value = Some(join(options.values(option), ",")).filter(|value| !value.is_empty());
                ConfigChange { name: name.to_owned(), value }
            });
            ("Altered", options.value(NAME)?.map_or_else(made_up, str::to_owned), Vec::from_iter(changes))
        }
    };
    client.alter_configs(&ConfigResource::ClientMetrics(name.clone()), &changes).await?;
    Ok(console.println(format!("{verb} client metrics config for {name}.")).await?)
}

async fn describe(only: Option<&str>, client: &Client, console: &Console) -> Result<(), Failure> {
    let mut names = client.list_client_metrics().await?;
    names.retain(|name| only.is_none_or(|only| only == name));
    if let Some(name) = only.filter(|_| names.is_empty()) {
        let verdict = format!("The client metric resource {name} doesn't exist and doesn't have dynamic config.");
        console.println(verdict).await?;
    }
    let resources = Vec::from_iter(names.iter().cloned().map(ConfigResource::ClientMetrics));
    for (name, entries) in names.iter().zip(client.describe_configs(&resources).await?) {
        let mut entries = entries?;
        java::sort_as_hash_map(&mut entries, java::DEFAULT_CAPACITY, |entry| &entry.name);
        let lines = entries.iter().map(|it| format!("  {}={}\n", it.name, it.value.as_deref().unwrap_or("null")));
        console.print(format!("Client metrics configs for {name} are:\n{}", String::from_iter(lines))).await?;
    }
    Ok(())
}
