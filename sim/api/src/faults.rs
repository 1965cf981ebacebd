//! The requests that cause faults. Each is declared once, as a route of the API and as a command.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_faults::{CertificateFlaw, DiskMode, Fault};
use tercet_text::units::{parse_ms, parse_size};

use crate::client::Control;
use crate::error::Error;
use crate::operation::operations;
use crate::requests::WAIT_MAX;

/// Gives each request a `for_ms`, a `target` if it is `on` one, a route, and a variant of [`FaultCommand`].
macro_rules! faults {
    ($(
        $(#[doc = $summary:literal])+
        $(#[command($($command:tt)*)])*
        $variant:ident($request:ident) at $path:literal $(on $target:ident)? { $($fields:tt)* }
    )*) => {
        $(
            #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
            #[serde(deny_unknown_fields)]
            pub struct $request {
                $(
                    /// 3, broker-3, controller-2, controller (the active one), leader:orders-0, follower:orders-0,
                    /// followers:orders-0, rack:NAME, coordinator:GROUP or transaction-coordinator:ID; or a list, as in 1,2
                    pub $target: String,
                )?
                $($fields)*
                /// Heal it after this long
                #[arg(long = "for", value_name = "DURATION", value_parser = parse_ms)]
                #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
                pub for_ms: Option<u64>,
            }
        )*

        operations! {
            pub trait ServesFaults;
            $($(#[doc = $summary])+ Change $path $request => Injected;)*
        }

        /// `O` holds the flags that choose how the answer is printed.
        #[derive(Clone, Debug, clap::Subcommand)]
        pub enum FaultCommand<O: clap::Args> {
            $(
                $(#[doc = $summary])+
                $(#[command($($command)*)])*
                $variant {
                    #[command(flatten)]
                    request: $request,
                    #[command(flatten)]
                    output: O,
                },
            )*
        }

        impl<O: clap::Args> FaultCommand<O> {
            pub async fn send(self, control: &Control) -> Result<(Injected, O), Error> {
                match self {
                    $(Self::$variant { request, output } => Ok((control.call(&request).await?, output)),)*
                }
            }
        }
    };
}

faults! {
    /// Stop a broker's fetching as a follower, while it still serves what it leads
    #[command(after_help = "Example: tercet stall follower:orders-0 --for 30s")]
    Stall(StallRequest) at "/v1/stall" on target {
        /// Only for this topic
        #[arg(long)]
        pub topic: Option<String>,
        /// Only for this partition of the topic
        #[arg(long, requires = "topic")]
        pub partition: Option<i32>,
    }

    /// End a node with SIGKILL
    #[command(after_help = "Example: tercet kill leader:orders-0")]
    Kill(KillRequest) at "/v1/kill" on target {}

    /// End a node by controlled shutdown
    #[command(after_help = "Example: tercet stop 2")]
    #[command(alias = "kafka-server-stop", alias = "kafka-server-stop.sh")]
    Stop(StopRequest) at "/v1/stop" {
        #[command(flatten)]
        #[schemars(with = "String")]
        pub target: StopTarget,
    }

    /// Freeze a node with SIGSTOP
    #[command(after_help = "Example: tercet pause coordinator:billing --for 10s")]
    Pause(PauseRequest) at "/v1/pause" on target {}

    /// Kill a node, and lose what it had not synced to its disk
    #[command(after_help = "Example: tercet powercut 1 --torn")]
    Powercut(PowercutRequest) at "/v1/powercut" on target {
        /// Keep a random part of what each file had not synced, perhaps with zeros or garbage after it
        #[arg(long)]
        #[serde(default)]
        pub torn: bool,
    }

    /// Kill a node, and empty its directory
    #[command(after_help = "Example: tercet wipe 3")]
    Wipe(WipeRequest) at "/v1/wipe" on target {}

    /// Hold all messages between two nodes, or between a broker and its clients
    #[command(after_help = "Example: tercet cut 1 clients")]
    Cut(CutRequest) at "/v1/cut" {
        /// A node or a role, as for `kill`; or `clients`, or `client:ID` for those with one client id
        #[arg(value_name = "A")]
        pub from: String,
        /// The other end
        #[arg(value_name = "B")]
        pub to: String,
        /// Only what goes from the first to the second, replies included
        #[arg(long)]
        #[serde(default)]
        pub one_way: bool,
    }

    /// Cut a node from every other node, but not from its clients
    #[command(after_help = "Example: tercet isolate leader:orders-0")]
    Isolate(IsolateRequest) at "/v1/isolate" on target {}

    /// Make a link delay, reorder or lose messages, or limit its rate
    #[command(after_help = "Example: tercet slow 1 2 --latency 200ms --loss 5%")]
    #[command(group = clap::ArgGroup::new("how").required(true).multiple(true))]
    Slow(SlowRequest) at "/v1/slow" {
        /// A node or a role, as for `kill`; or `clients`, or `client:ID` for those with one client id
        #[arg(value_name = "A")]
        pub from: String,
        /// The other end
        #[arg(value_name = "B")]
        pub to: String,
        /// Only what goes from the first to the second, replies included
        #[arg(long)]
        #[serde(default)]
        pub one_way: bool,
        /// What each message takes, in each direction
        #[arg(long = "latency", group = "how", value_name = "DURATION", value_parser = parse_ms)]
        #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
        pub latency_ms: Option<u64>,
        /// Each message takes up to this much longer, at random, so that calls between nodes overtake each other
        #[arg(long = "jitter", group = "how", value_name = "DURATION", value_parser = parse_ms)]
        #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
        pub jitter_ms: Option<u64>,
        /// How many messages in a hundred are lost. A loss resets a client's connection
        #[arg(long = "loss", group = "how", value_name = "PERCENT", value_parser = parse_percent)]
        #[schemars(range(min = 1, max = 100))]
        pub loss_percent: Option<u64>,
        /// How many bytes pass in a second, in each direction
        #[arg(long, group = "how", value_name = "SIZE", value_parser = parse_size)]
        #[schemars(range(min = 1))]
        pub rate: Option<u64>,
    }

    /// Make a node's disk full, failed or slow
    #[command(after_help = "Example: tercet disk 2 full --at 100MiB")]
    Disk(DiskRequest) at "/v1/disk" on target {
        pub mode: DiskMode,
        /// With full: how much its directory may hold [default: nothing more]
        #[arg(long = "at", value_name = "SIZE", value_parser = parse_size)]
        pub at_bytes: Option<u64>,
        /// With slow: how long a write takes [default: 500ms]
        #[arg(long = "latency", value_name = "DURATION", value_parser = parse_ms)]
        #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
        pub latency_ms: Option<u64>,
    }

    /// Fail, hold, delay, throttle or drop the matching requests of clients
    #[command(after_help = "Example: tercet rule --api Produce --error NOT_ENOUGH_REPLICAS --times 3")]
    #[command(group = clap::ArgGroup::new("action").required(true))]
    Rule(RuleRequest) at "/v1/rule" {
        /// The kind of request, as in Produce
        #[arg(long)]
        pub api: String,
        /// Only on this broker, by id or role [default: all]
        #[arg(long, value_name = "TARGET")]
        pub broker: Option<String>,
        /// Only requests that name this topic
        #[arg(long)]
        pub topic: Option<String>,
        /// Only requests that name this partition of the topic
        #[arg(long, requires = "topic")]
        pub partition: Option<i32>,
        /// Only requests that name this group
        #[arg(long)]
        pub group: Option<String>,
        /// Only requests that name this transactional id
        #[arg(long, value_name = "ID")]
        pub transactional_id: Option<String>,
        /// Only requests from clients with this id
        #[arg(long)]
        pub client_id: Option<String>,
        /// Only requests from this user
        #[arg(long, value_name = "NAME")]
        pub user: Option<String>,
        /// Only so many in a hundred of those, at random
        #[arg(long, value_parser = parse_percent)]
        #[schemars(range(min = 1, max = 100))]
        pub percent: Option<u64>,
        /// Answer with this error, as in NOT_ENOUGH_REPLICAS
        #[arg(long, group = "action", value_name = "NAME")]
        pub error: Option<String>,
        /// Carry the request out before answering with the error, or before holding the response
        #[arg(long, conflicts_with_all = ["delay_ms", "throttle_ms", "drop_request", "drop_response"])]
        #[serde(default)]
        pub after_apply: bool,
        /// Wait this long before carrying the request out
        #[arg(long = "delay", group = "action", value_name = "DURATION", value_parser = parse_ms)]
        #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
        pub delay_ms: Option<u64>,
        /// Keep the request until the rule is healed
        #[arg(long, group = "action")]
        #[serde(default)]
        pub hold: bool,
        /// Answer with this throttle time, and read nothing more from the connection until it is over
        #[arg(long = "throttle", group = "action", value_name = "DURATION", value_parser = parse_ms)]
        #[schemars(range(min = 1, max = WAIT_MAX.as_secs() * 1000))]
        pub throttle_ms: Option<u64>,
        /// Close the connection
        #[arg(long, group = "action")]
        #[serde(default)]
        pub drop_request: bool,
        /// Carry the request out, and close the connection
        #[arg(long, group = "action")]
        #[serde(default)]
        pub drop_response: bool,
        /// First let this many pass, on each broker
        #[arg(long, value_name = "N")]
        pub skip: Option<u64>,
        /// Act this often, on each broker [default: no limit]
        #[arg(long, value_name = "N")]
        #[schemars(range(min = 1))]
        pub times: Option<u64>,
        /// Count --skip and --times over all brokers together
        #[arg(long, conflicts_with = "broker")]
        #[serde(default)]
        pub cluster_wide: bool,
    }

    /// Have a broker show an expired, wrongly named, untrusted or new certificate
    #[command(after_help = "Example: tercet certificate leader:orders-0 expired --for 30s")]
    Certificate(CertificateRequest) at "/v1/certificate" {
        /// A broker or a role, as for `kill`; or `all`
        pub target: String,
        pub flaw: CertificateFlaw,
        /// Leave open connections alone, so that only new ones meet it
        #[arg(long)]
        #[serde(default)]
        pub keep_connections: bool,
    }

    /// Refuse a user's logins, and close its connections
    #[command(after_help = "Example: tercet revoke billing --for 10s")]
    Revoke(RevokeRequest) at "/v1/revoke" {
        /// A user's name, or a principal
        pub user: String,
        /// Leave open connections alone, as deleting a credential does
        #[arg(long)]
        #[serde(default)]
        pub keep_connections: bool,
    }

    /// Take a right away from a user, whatever the ACLs say
    #[command(after_help = "Example: tercet deny billing --topic invoices --operation Write")]
    #[command(group = clap::ArgGroup::new("resource").required(true))]
    Deny(DenyRequest) at "/v1/deny" {
        /// A user's name, or a principal. With no login, every client is ANONYMOUS
        pub user: String,
        /// On this topic, or * for all
        #[arg(long, group = "resource")]
        pub topic: Option<String>,
        /// On this group, or * for all
        #[arg(long, group = "resource")]
        pub group: Option<String>,
        /// On this transactional id, or * for all
        #[arg(long, group = "resource", value_name = "ID")]
        pub transactional_id: Option<String>,
        /// On the cluster
        #[arg(long, group = "resource")]
        #[serde(default)]
        pub cluster: bool,
        /// As in Read or Write [default: All]
        #[arg(long, value_name = "NAME")]
        pub operation: Option<String>,
    }

    /// Throttle clients with a quota, on each broker
    #[command(after_help = "Example: tercet quota --user billing --produce 10KB")]
    #[command(group = clap::ArgGroup::new("rates").required(true).multiple(true))]
    Quota(QuotaRequest) at "/v1/quota" {
        /// For this user's clients together [default: for each client id]
        #[arg(long, value_name = "NAME")]
        pub user: Option<String>,
        /// For the clients with this id together
        #[arg(long, value_name = "ID")]
        pub client_id: Option<String>,
        /// How many bytes they may write in a second
        #[arg(long = "produce", group = "rates", value_name = "SIZE", value_parser = parse_size)]
        #[schemars(range(min = 1))]
        pub producer_byte_rate: Option<u64>,
        /// How many bytes they may read in a second
        #[arg(long = "consume", group = "rates", value_name = "SIZE", value_parser = parse_size)]
        #[schemars(range(min = 1))]
        pub consumer_byte_rate: Option<u64>,
        /// Their share of a thread's time; 1% is about 50 requests a second
        #[arg(long = "requests", group = "rates", value_name = "PERCENT", value_parser = parse_percent)]
        #[schemars(range(min = 1))]
        pub request_percentage: Option<u64>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Injected {
    /// One for each node or link that was named. Repeating a fault gives the one already in force.
    pub faults: Vec<Fault>,
    /// Those of them that were in force already, as they were before.
    #[serde(default)]
    pub repeated: Vec<Fault>,
    /// What a person might otherwise be surprised by.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(into = "String", from = "String")]
#[command(group = clap::ArgGroup::new("node").required(true))]
pub struct StopTarget {
    /// A node or a role, as for `kill`
    #[arg(group = "node")]
    target: Option<String>,
    /// The node's id, as kafka-server-stop takes it
    #[arg(long, group = "node", value_name = "ID")]
    node_id: Option<u16>,
    /// Which kind of node --node-id means
    #[arg(long, conflicts_with = "target", default_value = "broker", value_parser = ["broker", "controller"])]
    process_role: String,
}

impl From<StopTarget> for String {
    fn from(StopTarget { target, node_id, process_role }: StopTarget) -> Self {
        target.or(node_id.map(|id| format!("{process_role}-{id}"))).unwrap_or_default()
    }
}

impl From<String> for StopTarget {
    fn from(target: String) -> Self {
        Self { target: Some(target), node_id: None, process_role: String::new() }
    }
}

fn parse_percent(text: &str) -> Result<u64, &'static str> {
    let text = text.trim();
    text.strip_suffix('%').unwrap_or(text).trim().parse().map_err(|_| "write a whole percentage, as in 20%")
}
