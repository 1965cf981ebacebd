//! `kafka-verifiable-consumer.sh`.

use super::{GROUP_ID, MAX_MESSAGES, TOPIC, VERBOSE, field, note_records, partitions, print, records_max, verdict};
use crate::tools::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::consumer_settings::{self, STRATEGY};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::{Tool, ToolContext, advice};
use crate::{ConsumedRecord, GroupConsumer, Polled};

pub const TOOL: Tool = Tool {
    name: "verifiable-consumer",
    summary: "Read in a consumer group, and print each rebalance, poll and commit as JSON",
    example: "--topic orders --group-id billing --group-protocol consumer",
    commands: &[],
    options: &[
        TOPIC,
        GROUP_ID,
        MAX_MESSAGES,
        VERBOSE,
        AUTO_COMMIT,
        RESET_POLICY,
        PROTOCOL,
        REMOTE_ASSIGNOR,
        ASSIGNMENT_STRATEGY,
        INSTANCE_ID,
        SESSION_TIMEOUT,
        COMMAND_CONFIG,
        CONSUMER_CONFIG,
        BOOTSTRAP_SERVER,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const AUTO_COMMIT: Opt = Opt::flag("enable-autocommit", "Commit in the background, and not after each poll.");
const RESET_POLICY: Opt = Opt::with_value("reset-policy", "policy", "latest, none, or the default, earliest.");
const PROTOCOL: Opt = Opt::with_value("group-protocol", "protocol", "consumer, or the default, classic.");
const REMOTE_ASSIGNOR: Opt =
    Opt::with_value("group-remote-assignor", "name", "In the consumer protocol, uniform or range.");
const ASSIGNMENT_STRATEGY: Opt = Opt::with_value(
    "assignment-strategy",
    "class",
    "In the classic protocol, the assignor. The default is org.apache.kafka.clients.consumer.RangeAssignor.",
);
const INSTANCE_ID: Opt = Opt::with_value("group-instance-id", "id", "Be a static member.");
const SESSION_TIMEOUT: Opt = Opt::with_value("session-timeout", "ms", "In the classic protocol, the session timeout.");
const CONSUMER_CONFIG: Opt = Opt::with_value("consumer.config", "file", "Deprecated name of --command-config.");

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (topic, group, count) = (options.required(TOPIC)?, options.required(GROUP_ID)?, records_max(options)?);
    let mut settings = connect::settings_or_deprecated(options, CONSUMER_CONFIG, context).await?;
    let protocol = options.value(PROTOCOL)?.unwrap_or("classic");
    let given = [
        ("group.protocol", Some(protocol)),
        match protocol.eq_ignore_ascii_case("consumer") {
            true => ("group.remote.assignor", options.value(REMOTE_ASSIGNOR)?),
            false => (STRATEGY, options.value(ASSIGNMENT_STRATEGY)?.or(Some("range"))),
        },
        ("group.instance.id", options.value(INSTANCE_ID)?),
        ("session.timeout.ms", options.value(SESSION_TIMEOUT)?),
        ("auto.offset.reset", options.value(RESET_POLICY)?.or(Some("earliest"))),
        ("enable.auto.commit", Some(if options.has(AUTO_COMMIT) { "true" } else { "false" })),
    ];
    settings.extend(given.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))));
    context.console.eprint(advice::unread(&settings, &[connect::SETTINGS, consumer_settings::SETTINGS])).await;
    let client = connect::client_with(options, context, &settings, "verifiable-consumer")?;
    let mut consumer = GroupConsumer::new(&client, consumer_settings::group(group, &settings)?);
    client.lookup(Some(&[topic]), true).await?;
    consumer.subscribe([topic]);

    let mut interrupt = context.console.stdin.catch_interrupt();
    print(context, "startup_complete", Vec::new()).await?;
    let (mut read, mut ended) = (0, Ok(()));
    while read < count && ended.is_ok() {
        let polled = tokio::select! {
            biased;
            interrupt = &mut interrupt => Err(Failure::Exit(interrupt as u8)),
            polled = consumer.next() => polled.map_err(Failure::from),
        };
        ended = match polled {
            Ok(Polled::Records(records)) => {
                let (taken, rest) =
                    records.split_at(records.len().min((count - read).try_into().unwrap_or(usize::MAX)));
                consumer.put_back(rest);
                read += taken.len() as u64;
                handle(taken, &mut consumer, options, context).await
            }
            Ok(Polled::Assigned(all)) => rebalance("partitions_assigned", &all, context).await,
            Ok(Polled::Revoked(all) | Polled::Lost(all)) => rebalance("partitions_revoked", &all, context).await,
            Err(failure @ Failure::Exit(_)) => print(context, "shutdown_requested", Vec::new()).await.and(Err(failure)),
            Err(failure) => Err(failure),
        };
    }
    let held = consumer.assignment().to_vec();
    let closed = consumer.close().await;
    rebalance("partitions_revoked", &held, context).await?;
    print(context, "shutdown_complete", Vec::new()).await?;
    ended.and(closed.map_err(Failure::from))
}

async fn rebalance(name: &str, all: &[tercet_ids::TopicPartition], context: &ToolContext) -> Result<(), Failure> {
    if all.is_empty() && name == "partitions_revoked" {
        return Ok(());
    }
    print(context, name, vec![partitions("partitions", all.iter().map(|it| (it, Vec::new())))]).await
}

async fn handle(
    records: &[ConsumedRecord],
    consumer: &mut GroupConsumer,
    options: &Options,
    context: &ToolContext,
) -> Result<(), Failure> {
    let offsets = note_records(records, options, context).await?;
    let last = |offsets: &[i64]| offsets[offsets.len() - 1];
    let summaries = offsets.iter().map(|(&it, offsets)| {
        (it, vec![field("count", offsets.len()), field("minOffset", offsets[0]), field("maxOffset", last(offsets))])
    });
    print(context, "records_consumed", vec![field("count", records.len()), partitions("partitions", summaries)])
        .await?;
    if options.has(AUTO_COMMIT) {
        return Ok(());
    }
    let outcome = consumer.commit().await.map(drop);
    let next =
        partitions("offsets", offsets.iter().map(|(&it, offsets)| (it, vec![field("offset", last(offsets) + 1)])));
    print(context, "offsets_committed", [vec![next], verdict(outcome)].concat()).await
}
