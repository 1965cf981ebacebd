//! The commands that cause faults.

use std::time::Duration;

use tercet_text::{printable, units};

use super::output::print_hints;
use super::{Context, Failure, Format};
use crate::control::{
    Control, CutRequest, DiskMode, DiskRequest, Error, Fault, FaultKind, Injected, NodeFaultRequest, PowercutRequest,
    RuleRequest, SlowRequest, StallRequest,
};

#[derive(Clone, Debug, clap::Subcommand)]
pub enum FaultCommand {
    /// Make a broker stop fetching as a follower, while it heartbeats and serves what it leads
    Stall(Timed<Stall>),
    /// End a node with SIGKILL
    Kill(Timed<Whom>),
    /// End a node by controlled shutdown
    #[command(alias = "kafka-server-stop", alias = "kafka-server-stop.sh")]
    Stop(Timed<Stop>),
    /// Freeze a node with SIGSTOP
    Pause(Timed<Whom>),
    /// Kill a node, and lose what it had not synced
    Powercut(Timed<Powercut>),
    /// Kill a node, and lose its disk
    Wipe(Timed<Whom>),
    /// Silence the link between two nodes, or between a broker and its clients
    Cut(Timed<Ends>),
    /// Cut a node from every other node, but not from its clients
    Isolate(Timed<Whom>),
    /// Make a link delay, reorder or lose messages, or limit its rate
    Slow(Timed<Slow>),
    /// Make a node's disk full, failed or slow
    Disk(Timed<Disk>),
    /// Fail, delay or drop the matching requests of clients
    Rule(Timed<Rule>),
}

#[derive(Clone, Debug, clap::Args)]
pub struct Timed<T: clap::Args> {
    #[command(flatten)]
    fault: T,
    /// Heal it after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = units::parse_duration)]
    span: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Whom {
    /// 3, broker-3, controller-2, controller (the active one), leader:orders-0, follower:orders-0, followers:orders-0
    /// or coordinator:GROUP
    pub(super) target: String,
}

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("whom").required(true))]
pub struct Stop {
    /// A node or a role, as for `kill`
    #[arg(group = "whom")]
    target: Option<String>,
    /// The node's id, as kafka-server-stop takes it
    #[arg(long, group = "whom", value_name = "ID")]
    node_id: Option<u16>,
    /// Which kind of node --node-id means
    #[arg(long, conflicts_with = "target", default_value = "broker", value_parser = ["broker", "controller"])]
    process_role: String,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Powercut {
    #[command(flatten)]
    whom: Whom,
    /// Keep a random part of what each file had not synced, perhaps with zeros or garbage after it
    #[arg(long)]
    torn: bool,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Stall {
    #[command(flatten)]
    whom: Whom,
    /// Only for this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only for this partition of the topic
    #[arg(long, requires = "topic")]
    partition: Option<i32>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Ends {
    /// A node or a role, as for `kill`, or `clients`
    #[arg(value_name = "A")]
    from: String,
    /// Likewise
    #[arg(value_name = "B")]
    to: String,
    /// Only what goes from A to B, replies included
    #[arg(long)]
    one_way: bool,
}

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("how").required(true).multiple(true))]
pub struct Slow {
    #[command(flatten)]
    ends: Ends,
    /// What each message takes, in each direction
    #[arg(long, group = "how", value_name = "DURATION", value_parser = units::parse_duration)]
    latency: Option<Duration>,
    /// Each message takes up to this much longer, at random, so that calls between nodes overtake each other
    #[arg(long, group = "how", value_name = "DURATION", value_parser = units::parse_duration)]
    jitter: Option<Duration>,
    /// The share of messages that are lost, as in 20%. A loss resets a client's connection
    #[arg(long, group = "how", value_name = "PERCENT", value_parser = parse_percent)]
    loss: Option<u64>,
    /// How much passes in a second, in each direction
    #[arg(long, group = "how", value_name = "SIZE", value_parser = units::parse_size)]
    rate: Option<u64>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Disk {
    #[command(flatten)]
    whom: Whom,
    mode: DiskMode,
    /// With full: how much its directory may hold [default: nothing more]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    at: Option<u64>,
    /// With slow: how long a write takes [default: 500ms]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    latency: Option<Duration>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct Rule {
    /// The kind of request, as in Produce
    #[arg(long)]
    api: String,
    /// Only on this broker, by id or role [default: all]
    #[arg(long, value_name = "TARGET")]
    broker: Option<String>,
    /// Only requests that name this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only requests that name this group
    #[arg(long)]
    group: Option<String>,
    /// Only requests from clients with this id
    #[arg(long)]
    client_id: Option<String>,
    /// Answer with this error, as in NOT_ENOUGH_REPLICAS
    #[arg(long, group = "action", value_name = "NAME")]
    error: Option<String>,
    /// Carry the request out before answering with the error
    #[arg(long, conflicts_with_all = ["delay", "drop_request", "drop_response"])]
    after_apply: bool,
    /// Wait this long before carrying the request out
    #[arg(long, group = "action", value_name = "DURATION", value_parser = units::parse_duration)]
    delay: Option<Duration>,
    /// Close the connection
    #[arg(long, group = "action")]
    drop_request: bool,
    /// Carry the request out, and close the connection
    #[arg(long, group = "action")]
    drop_response: bool,
    /// First let this many pass, on each broker
    #[arg(long, value_name = "N")]
    skip: Option<u64>,
    /// Act this often, on each broker [default: no limit]
    #[arg(long, value_name = "N")]
    times: Option<u64>,
}

impl FaultCommand {
    pub(super) async fn run(self, context: Context<'_>) -> Result<(), Failure> {
        let only_ends = matches!(self, Self::Kill(_) | Self::Stop(_));
        let (injected, format) = self.inject(&context.cluster.control).await;
        let injected = injected?;
        let line = |fault: &Fault| match injected.repeated.iter().any(|before| before.id == fault.id) {
            true => repeated(fault, only_ends),
            false => done(fault),
        };
        format.print(context.console, &injected, || injected.faults.iter().map(line).collect()).await?;
        print_hints(context.console, &injected.hints).await;
        Ok(())
    }

    async fn inject(self, control: &Control) -> (Result<Injected, Error>, Format) {
        let on_node =
            |args: Timed<Whom>| NodeFaultRequest { target: args.fault.target, for_ms: args.span.map(units::ms) };
        match self {
            Self::Kill(args @ Timed { format, .. }) => (control.kill(&on_node(args)).await, format),
            Self::Pause(args @ Timed { format, .. }) => (control.pause(&on_node(args)).await, format),
            Self::Powercut(Timed { fault: Powercut { whom, torn }, span, format }) => {
                let request = PowercutRequest { target: whom.target, torn, for_ms: span.map(units::ms) };
                (control.powercut(&request).await, format)
            }
            Self::Wipe(args @ Timed { format, .. }) => (control.wipe(&on_node(args)).await, format),
            Self::Isolate(args @ Timed { format, .. }) => (control.isolate(&on_node(args)).await, format),
            Self::Stop(Timed { fault: Stop { target, node_id, process_role }, span, format }) => {
                let target = target.or(node_id.map(|id| format!("{process_role}-{id}"))).unwrap_or_default();
                (control.stop(&NodeFaultRequest { target, for_ms: span.map(units::ms) }).await, format)
            }
            Self::Stall(Timed { fault: Stall { whom, topic, partition }, span, format }) => {
                let request = StallRequest { target: whom.target, topic, partition, for_ms: span.map(units::ms) };
                (control.stall(&request).await, format)
            }
            Self::Cut(Timed { fault: Ends { from, to, one_way }, span, format }) => {
                (control.cut(&CutRequest { from, to, one_way, for_ms: span.map(units::ms) }).await, format)
            }
            Self::Slow(Timed { fault, span, format }) => (control.slow(&fault.request(span)).await, format),
            Self::Disk(Timed { fault: Disk { whom, mode, at, latency }, span, format }) => {
                let (latency_ms, for_ms) = (latency.map(units::ms), span.map(units::ms));
                (
                    control.disk(&DiskRequest { target: whom.target, mode, at_bytes: at, latency_ms, for_ms }).await,
                    format,
                )
            }
            Self::Rule(Timed { fault, span, format }) => (control.rule(&fault.request(span)).await, format),
        }
    }
}

fn parse_percent(text: &str) -> Result<u64, &'static str> {
    let text = text.trim();
    text.strip_suffix('%').unwrap_or(text).trim().parse().map_err(|_| "write a whole percentage, as in 20%")
}

impl Slow {
    fn request(self, span: Option<Duration>) -> SlowRequest {
        SlowRequest {
            from: self.ends.from,
            to: self.ends.to,
            one_way: self.ends.one_way,
            latency_ms: self.latency.map(units::ms),
            jitter_ms: self.jitter.map(units::ms),
            loss_percent: self.loss,
            rate: self.rate,
            for_ms: span.map(units::ms),
        }
    }
}

impl Rule {
    fn request(self, span: Option<Duration>) -> RuleRequest {
        RuleRequest {
            broker: self.broker,
            api: self.api,
            topic: self.topic,
            group: self.group,
            client_id: self.client_id,
            error: self.error,
            after_apply: self.after_apply,
            delay_ms: self.delay.map(units::ms),
            drop_request: self.drop_request,
            drop_response: self.drop_response,
            skip: self.skip,
            times: self.times,
            for_ms: span.map(units::ms),
        }
    }
}

/// Where the usual words would claim an act that did not happen.
fn repeated(fault: &Fault, only_ends: bool) -> String {
    let (id, cause) = (fault.id, printable(&fault.to_string()));
    let end = if fault.until_ms.is_some() { ", which now ends as --for says" } else { "" };
    match (&fault.kind, fault.node) {
        (_, Some(node)) if only_ends => format!("{node} was already down by fault {id} ({cause}){end}.\n"),
        (FaultKind::Rule(_), _) => {
            format!("Fault {id} ({cause}) was already in force, and keeps its hit count of {}.\n", fault.hits)
        }
        _ => done(fault),
    }
}

fn done(fault: &Fault) -> String {
    let node = fault.node.map(String::from).unwrap_or_default();
    let between = |link: &crate::control::Link| match link.one_way {
        true => format!("from {} to {}", link.from, link.to),
        false => format!("between {} and {}", link.from, link.to),
    };
    let what = match &fault.kind {
        FaultKind::Stall { topic: None, .. } => format!("Stalled {node}"),
        FaultKind::Stall { topic: Some(topic), partition: None } => format!("Stalled {node} on {topic}"),
        FaultKind::Stall { topic: Some(topic), partition: Some(number) } => {
            format!("Stalled {node} on {topic}-{number}")
        }
        FaultKind::Kill => format!("Killed {node}"),
        FaultKind::Stop => format!("Stopped {node}"),
        FaultKind::Pause => format!("Paused {node}"),
        FaultKind::Powercut { .. } => format!("Cut the power of {node}"),
        FaultKind::Wipe => format!("Killed {node} and wiped its disk"),
        FaultKind::Isolate => format!("Isolated {node}"),
        FaultKind::Cut(link) => format!("Cut the link {}", between(link)),
        FaultKind::Slow { link, .. } => format!("Slowed the link {}", between(link)),
        FaultKind::Disk { mode: DiskMode::Full, at_bytes: Some(bytes), .. } => {
            format!("The disk of {node} is full at {}", units::size(*bytes))
        }
        FaultKind::Disk { mode: DiskMode::Full, .. } => format!("The disk of {node} is full"),
        FaultKind::Disk { mode: DiskMode::Fail, .. } => format!("The disk of {node} has failed"),
        FaultKind::Disk { mode: DiskMode::Slow, .. } => format!("The disk of {node} is slow"),
        FaultKind::Rule(_) => format!("Added {}", printable(&fault.to_string())),
    };
    format!("{what} (fault {}).\n", fault.id)
}
