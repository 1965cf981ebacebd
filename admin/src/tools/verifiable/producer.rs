//! `kafka-verifiable-producer.sh`.

use futures_util::FutureExt;

use super::{MAX_MESSAGES, TOPIC, field, key_and_value, line, print, records_max};
use crate::tools::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::console_producer::flags::{SETTINGS, Sending};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::pace::Pace;
use crate::tools::{Tool, ToolContext, advice, java};
use crate::{Delivery, Error, Producer, Record};

pub const TOOL: Tool = Tool {
    name: "verifiable-producer",
    summary: "Write 0, 1, 2 and so on, and print what became of each as JSON",
    example: "--topic orders --max-messages 100 --throughput 10",
    commands: &[],
    options: &[
        TOPIC,
        MAX_MESSAGES,
        THROUGHPUT,
        ACKS,
        VALUE_PREFIX,
        REPEATING_KEYS,
        CREATE_TIME,
        COMMAND_CONFIG,
        PRODUCER_CONFIG,
        BOOTSTRAP_SERVER,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const THROUGHPUT: Opt = Opt::with_value("throughput", "rate", "Records a second. By default, as many as can be.");
const ACKS: Opt =
    Opt::with_value("acks", "acks", "0, 1, or the default, -1. Nothing is retried unless the file sets retries.");
const VALUE_PREFIX: Opt = Opt::with_value("value-prefix", "number", "Put this and a dot before each value.");
const REPEATING_KEYS: Opt =
    Opt::with_value("repeating-keys", "count", "Give the records keys from 0 to below this, in turn.");
const CREATE_TIME: Opt =
    Opt::with_value("message-create-time", "ms", "The first record's timestamp, from which the others count on.");
const PRODUCER_CONFIG: Opt = Opt::with_value("producer.config", "file", "Deprecated name of --command-config.");

const ROUND_RECORDS: u64 = 1000;

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (host, topic, count) = (&context.host, options.required(TOPIC)?, records_max(options)?);
    let rate = options.parsed::<i32>(THROUGHPUT)?.unwrap_or(-1);
    let prefix = options.parsed::<i32>(VALUE_PREFIX)?.map(|number| format!("{number}.")).unwrap_or_default();
    let keys = options.within(REPEATING_KEYS, 1..=u64::MAX)?;
    let first_ms = options.within(CREATE_TIME, -1..=i64::MAX)?.filter(|&ms| ms >= 0);
    let mut settings = connect::settings_or_deprecated(options, PRODUCER_CONFIG, context).await?;
    for (name, default) in [("acks", options.within(ACKS, -1..=1)?.unwrap_or(-1)), ("retries", 0)] {
        settings.entry(name.to_owned()).or_insert_with(|| default.to_string());
    }
    context.console.eprint(advice::unread(&settings, &[connect::SETTINGS, SETTINGS])).await;
    let client = connect::client_with(options, context, &settings, "verifiable-producer")?;
    client.metadata(Some(&[])).await?;
    let mut producer = Producer::new(&client, Sending::read(&settings)?.producer);

    let mut interrupt = context.console.stdin.catch_interrupt().fuse();
    print(context, "startup_complete", Vec::new()).await?;
    let (began, pace, mut sent, mut acked, mut ended) = (host.now(), Pace::new(host, rate.into()), 0, 0_u64, Ok(()));
    while sent < count {
        // Only between rounds, so that every record that was sent gets its line.
        let due = tokio::select! {
            biased;
            interrupt = &mut interrupt => {
                ended = Err(Failure::Exit(interrupt as u8));
                break;
            }
            due = pace.due(sent) => due.min(ROUND_RECORDS).min(count - sent),
        };
        let timestamp = first_ms.map(|ms| ms.saturating_add((host.now() - began).as_millis() as i64));
        let records = Vec::from_iter((sent..sent + due).map(|number| {
            let key = keys.map(|keys| (number % keys).to_string().into());
            Record { key, timestamp, ..Record::new(format!("{prefix}{number}")) }
        }));
        let outcomes = producer.send_all(topic, &records).await;
        (sent, acked) = (sent + due, acked + outcomes.iter().flatten().count() as u64);
        let lines = records.iter().zip(outcomes).map(|(record, outcome)| report(context, topic, record, outcome));
        context.console.print(String::from_iter(lines)).await?;
    }
    print(context, "shutdown_complete", Vec::new()).await?;
    let average = acked as f64 / (host.now() - began).as_secs_f64().max(0.001);
    let totals = vec![
        field("sent", sent),
        field("acked", acked),
        field("target_throughput", rate),
        field("avg_throughput", average),
    ];
    print(context, "tool_data", totals).await?;
    ended
}

fn report(context: &ToolContext, topic: &str, record: &Record, outcome: Result<Delivery, Error>) -> String {
    let (name, more) = match outcome {
        Ok(Delivery { partition, offset }) => {
            ("producer_send_success", [field("partition", partition), field("offset", offset.map_or(-1, |it| it.0))])
        }
        Err(error) => {
            let class = format!("class {}", java::class(&error));
            ("producer_send_error", [field("exception", class), field("message", error.to_string())])
        }
    };
    line(context, name, [key_and_value(&record.key, &record.value), vec![field("topic", topic)], more.into()].concat())
}
