//! `kafka-verifiable-share-consumer.sh`.

use std::time::Duration;

use super::{
    Fields, GROUP_ID, MAX_MESSAGES, TOPIC, VERBOSE, field, note_records, partitions, print, records_max, verdict,
};
use crate::tools::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::{Tool, ToolContext, advice, consumer_settings, files};
use crate::{Acknowledge, Acknowledged, ConfigChange, ConfigResource, ShareConsumer};

pub const TOOL: Tool = Tool {
    name: "verifiable-share-consumer",
    summary: "Read in a share group, and print each poll and acknowledgement as JSON",
    example: "--topic jobs --group-id workers --offset-reset-strategy earliest",
    commands: &[],
    options: &[TOPIC, GROUP_ID, MAX_MESSAGES, VERBOSE, MODE, RESET, COMMAND_CONFIG, BOOTSTRAP_SERVER],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const MODE: Opt = Opt::with_value(
    "acknowledgement-mode",
    "mode",
    "sync waits for each poll's acknowledgements. With async or the default, auto, they go with the next fetch.",
);
const RESET: Opt = Opt::with_value(
    "offset-reset-strategy",
    "strategy",
    "Set the group's share.auto.offset.reset first: earliest or latest.",
);
const POLL: Duration = Duration::from_millis(100);

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (topic, group, count) = (options.required(TOPIC)?, options.required(GROUP_ID)?, records_max(options)?);
    let is_sync = match options.value(MODE)?.unwrap_or("auto").to_lowercase().as_str() {
        "sync" => true,
        "auto" | "async" => false,
        other => return Err(Failure::Usage(format!("--acknowledgement-mode is {other}; use auto, sync or async"))),
    };
    let settings = files::properties(options, COMMAND_CONFIG, context).await?;
    context.console.eprint(advice::unread(&settings, &[connect::SETTINGS, consumer_settings::SHARE_SETTINGS])).await;
    let client = connect::client_with(options, context, &settings, "verifiable-share-consumer")?;
    let mut consumer = ShareConsumer::new(&client, consumer_settings::share(group, &settings)?, [topic]);
    client.lookup(Some(&[topic]), true).await?;
    let interrupt = context.console.stdin.catch_interrupt();
    print(context, "startup_complete", Vec::new()).await?;
    if let Some(strategy) = options.value(RESET)?.filter(|it| !it.is_empty()).map(str::to_lowercase) {
        let change = ConfigChange { name: "share.auto.offset.reset".to_owned(), value: Some(strategy.clone()) };
        client.alter_configs(&ConfigResource::Group(group.to_owned()), &[change]).await?;
        print(context, "offset_reset_strategy_set", vec![field("offsetResetStrategy", strategy)]).await?;
    }
    let ended = tokio::select! {
        biased;
        interrupt = interrupt => Err(Failure::Exit(interrupt as u8)),
        ended = consume(&mut consumer, count, is_sync, options, context) => ended,
    };
    let (outcomes, closed) = consumer.close().await;
    report(outcomes, context).await?;
    print(context, "shutdown_complete", Vec::new()).await?;
    ended.and(closed.map_err(Failure::from))
}

async fn consume(
    consumer: &mut ShareConsumer,
    count: u64,
    is_sync: bool,
    options: &Options,
    context: &ToolContext,
) -> Result<(), Failure> {
    let mut acknowledged = 0;
    while acknowledged < count {
        let records = consumer.poll(POLL).await?;
        if !records.is_empty() {
            let offsets = note_records(&records, options, context).await?;
            let summaries = partitions("partitions", offsets.iter().map(|(&it, offsets)| (it, summary(offsets))));
            print(context, "records_consumed", vec![field("count", records.len()), summaries]).await?;
            records.iter().for_each(|record| consumer.acknowledge(record, Acknowledge::Accept));
            if is_sync {
                consumer.commit().await;
            }
        }
        acknowledged += report(consumer.take_outcomes(), context).await?;
    }
    Ok(())
}

fn summary(offsets: &[i64]) -> Fields {
    vec![field("count", offsets.len()), field("offsets", offsets)]
}

/// Returns how many records were acknowledged.
async fn report(outcomes: Vec<Acknowledged>, context: &ToolContext) -> Result<u64, Failure> {
    let mut acknowledged = 0;
    for Acknowledged { partition, offsets, outcome } in outcomes {
        acknowledged += if outcome.is_ok() { offsets.len() as u64 } else { 0 };
        let each = partitions("partitions", [(&partition, summary(&Vec::from_iter(offsets.iter().map(|it| it.0))))]);
        print(context, "offsets_acknowledged", [vec![field("count", offsets.len()), each], verdict(outcome)].concat())
            .await?;
    }
    Ok(acknowledged)
}
