//! `kafka-console-share-consumer.sh`.

use super::flags::{
    self, COMMAND_CONFIG, COMMAND_PROPERTY, CONSUMER_PROPERTY, FORMATTER, FORMATTER_CONFIG, FORMATTER_PROPERTY,
    KEY_DESERIALIZER, Limits, MAX_MESSAGES, PROPERTY, SYSTEST_EVENTS, TIMEOUT_MS, TOPIC, VALUE_DESERIALIZER,
};
use super::formatter::Formatter;
use crate::tools::connect::{self, BOOTSTRAP_SERVER};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::{Tool, ToolContext, advice, consumer_settings};
use crate::{Acknowledge, Acknowledged, Console, ConsumedRecord, ShareConsumer};

pub const TOOL: Tool = Tool {
    name: "console-share-consumer",
    summary: "Print and acknowledge records as a member of a share group",
    example: "--topic jobs --group workers",
    commands: &[],
    options: &[
        TOPIC,
        GROUP,
        RELEASE,
        REJECT,
        REJECT_ON_ERROR,
        MAX_MESSAGES,
        TIMEOUT_MS,
        FORMATTER_PROPERTY,
        FORMATTER_CONFIG,
        FORMATTER,
        KEY_DESERIALIZER,
        VALUE_DESERIALIZER,
        SYSTEST_EVENTS,
        COMMAND_PROPERTY,
        COMMAND_CONFIG,
        PROPERTY,
        CONSUMER_PROPERTY,
        CONSUMER_CONFIG,
        BOOTSTRAP_SERVER,
    ],
    lacks: &[Opt::flag(
        "from-beginning",
        "the group decides where it starts. Before its first member comes, run \
         `tercet configs --alter --group GROUP --add-config share.auto.offset.reset=earliest`.",
    )],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const GROUP: Opt = Opt::with_value("group", "group", "The share group. The default is console-share-consumer.");
const RELEASE: Opt = Opt::flag("release", "Release each record for another delivery, and do not accept it.");
const REJECT: Opt = Opt::flag("reject", "Reject each record, so that it is never delivered again.");
const REJECT_ON_ERROR: Opt =
    Opt::flag("reject-message-on-error", "Reject a record that cannot be deserialized, and go on.");
const CONSUMER_CONFIG: Opt = Opt::with_value("consumer-config", "file", "Deprecated name of --command-config.");

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    let topic = options.required(TOPIC)?;
    options.forbid(REJECT, &[RELEASE])?;
    let settings = super::settings(options, CONSUMER_CONFIG, context).await?;
    console.eprint(advice::unread(&settings, &[connect::SETTINGS, consumer_settings::SHARE_SETTINGS])).await;
    let config = consumer_settings::share(
        flags::group_name(options, &settings)?.unwrap_or("console-share-consumer"),
        &settings,
    )?;
    let how = [(RELEASE, Acknowledge::Release), (REJECT, Acknowledge::Reject)].into_iter().find(|it| options.has(it.0));
    let (limits, formatter) = (Limits::read(options)?, super::formatter(options, context).await?);
    let client = connect::client_with(options, context, &settings, "console-share-consumer")?;
    client.lookup(Some(&[topic]), true).await?;

    let mut worker = Worker {
        poll_records_max: config.records_max,
        consumer: ShareConsumer::new(&client, config, [topic]),
        formatter,
        how: how.map_or(Acknowledge::Accept, |(_, how)| how),
        rejects_errors: options.has(REJECT_ON_ERROR),
        count: 0,
    };
    let ended = tokio::select! {
        biased;
        interrupt = console.stdin.catch_interrupt() => Err(Failure::Exit(interrupt as u8)),
        ended = worker.consume(&limits, context) => ended,
    };
    let (outcomes, closed) = worker.consumer.close().await;
    warn_of_failures(outcomes, console).await;
    if let Err(error) = closed {
        console.eprintln(format!("Warning: could not acknowledge and leave, so records may come again: {error}")).await;
    }
    console.eprintln(format!("Processed a total of {} messages", worker.count)).await;
    if options.has(SYSTEST_EVENTS) {
        console.println("shutdown_complete").await?;
    }
    ended
}

struct Worker {
    consumer: ShareConsumer,
    poll_records_max: i32,
    formatter: Formatter,
    how: Acknowledge,
    rejects_errors: bool,
    count: u64,
}

impl Worker {
    /// As in Kafka, a timeout or a failure to fetch ends the tool with exit code 0.
    async fn consume(&mut self, limits: &Limits, context: &ToolContext) -> Result<(), Failure> {
        let console = &context.console;
        while self.count < limits.records_max {
            // Each record that it acquires uses up a delivery, whether or not it is printed.
            if let Ok(left) = i32::try_from(limits.records_max - self.count) {
                self.consumer.limit_records(left.min(self.poll_records_max));
            }
            let polled = self.consumer.poll(limits.patience).await;
            warn_of_failures(self.consumer.take_outcomes(), console).await;
            match polled {
                Ok(records) if records.is_empty() => {
                    let cause = self.consumer.last_error().map(|error| format!(" The last error was: {error}"));
                    let waited = limits.patience.as_millis();
                    console.eprintln(format!("No record came for {waited} ms.{}", cause.unwrap_or_default())).await;
                    break;
                }
                Ok(records) => {
                    for (record, _) in records.iter().zip(self.count..limits.records_max) {
                        self.handle(record, console).await?;
                    }
                }
                Err(error) => {
                    console.eprintln(format!("Error processing message, terminating consumer process: {error}")).await;
                    break;
                }
            }
        }
        Ok(())
    }

    /// A record is acknowledged only once it has been written.
    async fn handle(&mut self, record: &ConsumedRecord, console: &Console) -> Result<(), Failure> {
        let mut out = Vec::new();
        let written = self.formatter.write(record, &mut out);
        self.count += 1;
        console.print(out).await?;
        if let Err(problem) = &written {
            let message = format!("Cannot print offset {} of {}: {problem}.", record.offset, record.partition);
            if !self.rejects_errors {
                return Err(
                    Failure::new(message).or_hint(Some("--reject-message-on-error goes on past it.".to_owned()))
                );
            }
            console.eprintln(message).await;
        }
        self.consumer.acknowledge(record, if written.is_ok() { self.how } else { Acknowledge::Reject });
        Ok(())
    }
}

async fn warn_of_failures(outcomes: Vec<Acknowledged>, console: &Console) {
    for Acknowledged { partition, offsets, outcome } in outcomes {
        if let Err(error) = outcome {
            let records = tercet_text::counted(offsets.len() as u64, "record");
            console.eprintln(format!("Warning: {records} of {partition} may come again: {error}")).await;
        }
    }
}
