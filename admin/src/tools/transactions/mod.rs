//! `kafka-transactions.sh`.

mod hanging;

use tercet_ids::{Offset, ProducerEpoch, ProducerId, TopicPartition};
use tercet_records::{Marker, Outcome};

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, connect, table};
use crate::{ActiveProducer, Client, Error, TransactionFilter};

pub const TOOL: Tool = Tool {
    name: "transactions",
    summary: "List and describe transactions, and find and end those that hang",
    example: "describe --transactional-id pay",
    commands: COMMANDS,
    options: OPTIONS,
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const COMMANDS: &[&str] =
    &["list", "describe", "describe-producers", "find-hanging", "abort", "forceTerminateTransaction"];
const OPTIONS: &[Opt] = &[
    DURATION_FILTER,
    ID_PATTERN,
    TRANSACTIONAL_ID,
    TOPIC,
    PARTITION,
    BROKER_ID,
    MAX_TIMEOUT,
    START_OFFSET,
    PRODUCER_ID,
    PRODUCER_EPOCH,
    COORDINATOR_EPOCH,
    TERMINATED_ID,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];
const DURATION_FILTER: Opt = Opt::with_value("duration-filter", "ms", "For list: only those that began longer ago.");
const ID_PATTERN: Opt =
    Opt::with_value("transactional-id-pattern", "regex", "For list: only the ids that this matches as a whole.");
const TRANSACTIONAL_ID: Opt = Opt::with_value("transactional-id", "id", "For describe.");
const TOPIC: Opt = Opt::with_value("topic", "name", "For describe-producers, find-hanging and abort.");
const PARTITION: Opt = Opt::with_value("partition", "number", "For describe-producers, find-hanging and abort.");
const BROKER_ID: Opt =
    Opt::with_value("broker-id", "id", "For describe-producers and find-hanging: ask this broker, not the leader.");
const MAX_TIMEOUT: Opt = Opt::with_value(
    "max-transaction-timeout",
    "minutes",
    "For find-hanging: only those whose last record is older. The default is 15.",
);
const START_OFFSET: Opt = Opt::with_value("start-offset", "offset", "For abort: where the transaction begins.");
const PRODUCER_ID: Opt =
    Opt::with_value("producer-id", "id", "For abort, with the two epochs, in place of --start-offset.");
const PRODUCER_EPOCH: Opt = Opt::with_value("producer-epoch", "epoch", "For abort, with --producer-id.");
const COORDINATOR_EPOCH: Opt = Opt::with_value("coordinator-epoch", "epoch", "For abort, with --producer-id.");
const TERMINATED_ID: Opt = Opt::with_value(
    "transactionalId",
    "id",
    "For forceTerminateTransaction, which fences the producer and aborts its transaction.",
);

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let command = options.command(COMMANDS)?;
    let own: &[Opt] = match command {
        "list" => &[DURATION_FILTER, ID_PATTERN],
        "describe" => &[TRANSACTIONAL_ID],
        "describe-producers" => &[TOPIC, PARTITION, BROKER_ID],
        "find-hanging" => &[TOPIC, PARTITION, BROKER_ID, MAX_TIMEOUT],
        "abort" => &[TOPIC, PARTITION, START_OFFSET, PRODUCER_ID, PRODUCER_EPOCH, COORDINATOR_EPOCH],
        _ => &[TERMINATED_ID],
    };
    let is_foreign = |it: &&Opt| !own.contains(it) && ![BOOTSTRAP_SERVER, COMMAND_CONFIG].contains(it);
    if let Some(foreign) = OPTIONS.iter().filter(is_foreign).find(|it| options.has(**it)) {
        return Err(Failure::Usage(format!("{command} does not take --{}", foreign.name)));
    }
    let client = connect::client(options, context).await?;
    let text = match command {
        "list" => list(options, &client).await?,
        "describe" => describe(&required::<String>(options, TRANSACTIONAL_ID)?, &client).await?,
        "describe-producers" => describe_producers(options, &client).await?,
        "find-hanging" => hanging::find(options, &client).await?,
        "abort" => return abort(options, &client).await,
        _ => {
            let id: String = required(options, TERMINATED_ID)?;
            return client
                .fence_producer(&id)
                .await
                .map_err(failed(format!("force terminate transactional id `{id}`")));
        }
    };
    Ok(context.console.print(text).await?)
}

async fn list(options: &Options, client: &Client) -> Result<String, Failure> {
    let (older_than_ms, id_pattern) = (options.parsed(DURATION_FILTER)?, options.parsed(ID_PATTERN)?);
    let filter = TransactionFilter { older_than_ms, id_pattern, ..TransactionFilter::default() };
    let listed = client.list_transactions(&filter).await.map_err(failed("list transactions".to_owned()))?;
    let rows = listed
        .into_iter()
        .map(|it| [it.transactional_id, it.coordinator.to_string(), it.producer_id.to_string(), it.state]);
    Ok(tabbed(["TransactionalId", "Coordinator", "ProducerId", "TransactionState"], rows))
}

async fn describe(id: &str, client: &Client) -> Result<String, Failure> {
    let doing = format!("describe transaction state of transactional-id `{id}`");
    let found = client.describe_transaction(id).await.map_err(failed(doing))?;
    let headings = [
        "CoordinatorId",
        "TransactionalId",
        "ProducerId",
        "ProducerEpoch",
        "TransactionState",
        "TransactionTimeoutMs",
        "CurrentTransactionStartTimeMs",
        "TransactionDurationMs",
        "TopicPartitions",
    ];
    let row = [
        found.coordinator.to_string(),
        id.to_owned(),
        found.producer_id.to_string(),
        found.producer_epoch.to_string(),
        found.state,
        found.timeout_ms.to_string(),
        or_none(found.started_ms),
        or_none(found.started_ms.map(|at| client.host().wall_ms() - at)),
        table::join(&found.partitions, ","),
    ];
    Ok(tabbed(headings, [row]))
}

async fn describe_producers(options: &Options, client: &Client) -> Result<String, Failure> {
    let headings = [
        "ProducerId",
        "ProducerEpoch",
        "LatestCoordinatorEpoch",
        "LastSequence",
        "LastTimestamp",
        "CurrentTransactionStartOffset",
    ];
    let row = |it: ActiveProducer| {
        [
            it.id.to_string(),
            it.epoch.to_string(),
            it.coordinator_epoch.to_string(),
            it.last_sequence.to_string(),
            it.last_timestamp.to_string(),
            or_none(it.transaction_start),
        ]
    };
    Ok(tabbed(headings, producers(&partition(options)?, options, client).await?.into_iter().map(row)))
}

async fn abort(options: &Options, client: &Client) -> Result<(), Failure> {
    let partition = partition(options)?;
    let (producer_id, producer_epoch, coordinator_epoch) = match options.parsed::<Offset>(START_OFFSET)? {
        Some(start) => {
            let all = producers(&partition, options, client).await?;
            let found = all.into_iter().find(|it| it.transaction_start == Some(start)).ok_or_else(|| {
                Failure::new(format!(
                    "Could not find any open transactions starting at offset {start} on partition {partition}"
                ))
            })?;
            (found.id, found.epoch, found.coordinator_epoch)
        }
        None if options.has(PRODUCER_ID) => (
            ProducerId(required(options, PRODUCER_ID)?),
            ProducerEpoch(required(options, PRODUCER_EPOCH)?),
            required(options, COORDINATOR_EPOCH)?,
        ),
        None => {
            let advice = "abort needs --start-offset, or --producer-id, --producer-epoch and --coordinator-epoch";
            return Err(Failure::Usage(advice.to_owned()));
        }
    };
    let marker =
        Marker { producer_id, producer_epoch, outcome: Outcome::Abort, coordinator_epoch: coordinator_epoch.max(0) };
    client.write_marker(&partition, marker).await.map_err(failed(format!("abort the transaction in {partition}")))
}

async fn producers(name: &TopicPartition, options: &Options, client: &Client) -> Result<Vec<ActiveProducer>, Failure> {
    let outcomes = client.describe_producers(std::slice::from_ref(name), options.parsed(BROKER_ID)?).await;
    let found = outcomes.and_then(|mut all| all.remove(name).unwrap_or_else(|| Err(Error::left_out(name))));
    found.map_err(failed(format!("describe producers for partition {name}")))
}

fn partition(options: &Options) -> Result<TopicPartition, Failure> {
    Ok(TopicPartition::new(required::<String>(options, TOPIC)?, required(options, PARTITION)?))
}

fn required<T: std::str::FromStr>(options: &Options, option: Opt) -> Result<T, Failure> {
    options.parsed(option)?.ok_or_else(|| Failure::Usage(format!("argument --{} is required", option.name)))
}

fn failed(doing: String) -> impl FnOnce(Error) -> Failure {
    move |error| match Failure::from(error) {
        Failure::Failed { message, hint } => Failure::Failed { message: format!("Failed to {doing}: {message}"), hint },
        other => other,
    }
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "None".to_owned(), |value| value.to_string())
}

fn tabbed<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    table::tabbed(&Vec::from_iter(std::iter::once(headings.map(str::to_owned)).chain(rows)))
}
