//! `wait`.

use std::time::Duration;

use tercet_api::{
    PartitionStatus, Reached, WaitGroup, WaitHealthy, WaitHighWatermark, WaitHits, WaitIsr, WaitLag, WaitLeader,
    WaitLogStart, WaitOffset, WaitTransaction, Waited,
};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_proto::events::list;
use tercet_proto::node::NodeId;
use tercet_text::{counted, printable, units};

use super::{Context, Failure, Format};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    condition: Condition,
    /// When to give up, and print the last state and recent events
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = units::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Debug, clap::Subcommand)]
enum Condition {
    /// Until every node serves, and every partition has a leader and a full ISR
    #[command(after_help = "Example: tercet wait healthy")]
    Healthy,
    /// Until a partition's ISR is as described
    #[command(
        group = clap::ArgGroup::new("wanted").required(true),
        after_help = "Example: tercet wait isr orders-0 --without 3",
        override_usage = "tercet wait isr <PARTITION> <BROKERS|--size <N>|--without <BROKER>> [OPTIONS]"
    )]
    Isr {
        /// As in orders-0
        partition: TopicPartition,
        /// The whole ISR, as in 1,2
        #[arg(group = "wanted", value_name = "BROKERS", value_delimiter = ',', value_parser = broker)]
        members: Option<Vec<BrokerId>>,
        /// It has this many members
        #[arg(long, group = "wanted", value_name = "N")]
        size: Option<usize>,
        /// This broker is not in it
        #[arg(long, group = "wanted", value_name = "BROKER", value_parser = broker)]
        without: Option<BrokerId>,
    },
    /// Until a running broker leads a partition
    #[command(after_help = "Example: tercet wait leader orders-0 --not 1")]
    Leader {
        /// As in orders-0
        partition: TopicPartition,
        /// A broker that does not count
        #[arg(long, value_name = "BROKER", value_parser = broker)]
        not: Option<BrokerId>,
    },
    /// Until the leader's high watermark is at least this
    #[command(after_help = "Example: tercet wait high-watermark orders-0 100")]
    HighWatermark(Mark),
    /// Until the leader's log start offset is at least this
    #[command(after_help = "Example: tercet wait log-start orders-0 10")]
    LogStart(Mark),
    /// Until a consumer group is stable with so many members
    #[command(after_help = "Example: tercet wait group billing --members 2")]
    Group {
        group: String,
        #[arg(long, value_name = "N")]
        members: usize,
    },
    /// Until a consumer group's committed offsets are at most this many records behind, in all
    #[command(after_help = "Example: tercet wait lag billing 0")]
    Lag { group: String, lag: u64 },
    /// Until a transactional id is in a state
    #[command(after_help = "Example: tercet wait transaction pay Ongoing")]
    Transaction {
        #[arg(value_name = "ID")]
        transactional_id: String,
        /// Empty, Ongoing, PrepareCommit, PrepareAbort, CompleteCommit or CompleteAbort
        state: String,
    },
    /// Until a fault has acted at least so often
    #[command(after_help = "Example: tercet wait hits 1 3")]
    Hits {
        /// As `faults` numbers it
        id: u64,
        hits: u64,
    },
}

#[derive(Clone, Debug, clap::Args)]
struct Mark {
    /// As in orders-0
    partition: TopicPartition,
    #[arg(allow_negative_numbers = true)]
    offset: Offset,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Failure> {
    let control = &context.cluster.control;
    let timeout_ms = Some(units::ms(args.timeout));
    let waited = match args.condition {
        Condition::Healthy => control.call(&WaitHealthy { timeout_ms }).await?,
        Condition::Isr { partition, members, size, without } => {
            control.call(&WaitIsr { partition, members, size, without, timeout_ms }).await?
        }
        Condition::Leader { partition, not } => control.call(&WaitLeader { partition, not, timeout_ms }).await?,
        Condition::HighWatermark(Mark { partition, offset }) => {
            let reached = control.call(&WaitHighWatermark(WaitOffset { partition, offset, timeout_ms })).await?;
            return args.format.print(context.console, &reached, || describe_offsets(&reached)).await;
        }
        Condition::LogStart(Mark { partition, offset }) => {
            let reached = control.call(&WaitLogStart(WaitOffset { partition, offset, timeout_ms })).await?;
            return args.format.print(context.console, &reached, || describe_offsets(&reached)).await;
        }
        Condition::Group { group, members } => {
            let settled = control.call(&WaitGroup { group, members, timeout_ms }).await?;
            let state =
                format!("Group {} is {} with {}", settled.group, settled.state, counted(members as u64, "member"));
            return args.format.print(context.console, &settled, || sentence(&state, settled.waited_ms)).await;
        }
        Condition::Transaction { transactional_id, state } => {
            let reached = control.call(&WaitTransaction { transactional_id, state, timeout_ms }).await?;
            let state = format!("Transactional id {} is in state {}", reached.transactional_id, reached.state);
            return args.format.print(context.console, &reached, || sentence(&state, reached.waited_ms)).await;
        }
        Condition::Hits { id, hits } => {
            let reached = control.call(&WaitHits { id, hits, timeout_ms }).await?;
            let state = format!("Fault {id} has {}", counted(reached.hits, "hit"));
            return args.format.print(context.console, &reached, || sentence(&state, reached.waited_ms)).await;
        }
        Condition::Lag { group, lag } => {
            let lag = control.call(&WaitLag { group, lag, timeout_ms }).await?;
            let state = format!("Group {} has lag {}", lag.group, lag.lag);
            return args.format.print(context.console, &lag, || sentence(&state, lag.waited_ms)).await;
        }
    };
    args.format.print(context.console, &waited, || describe(&waited)).await
}

fn describe(waited: &Waited) -> String {
    let state = match &waited.partition {
        None => "The cluster is healthy".to_owned(),
        Some(PartitionStatus { topic, partition, leader, isr, .. }) => {
            format!("{topic}-{partition} has leader {} and ISR {}", list(leader.as_slice()), list(isr))
        }
    };
    sentence(&state, waited.waited_ms)
}

fn sentence(state: &str, waited_ms: u64) -> String {
    format!("{} (waited {}).\n", printable(state), units::elapsed(waited_ms))
}

fn describe_offsets(Reached { waited_ms, partition, log_start, high_watermark }: &Reached) -> String {
    let PartitionStatus { topic, partition, .. } = partition;
    sentence(&format!("{topic}-{partition} has log start {log_start} and high watermark {high_watermark}"), *waited_ms)
}

fn broker(text: &str) -> Result<BrokerId, &'static str> {
    match text.parse().or_else(|_| format!("broker-{}", text.trim()).parse()) {
        Ok(NodeId::Broker(id)) => Ok(id),
        _ => Err("write a broker's id, as in 3 or broker-3"),
    }
}
