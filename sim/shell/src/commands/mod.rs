//! The commands that act on a running cluster. They take their host, cluster and streams as
//! parameters, and so run alike on a live cluster and a virtual one.

mod check;
mod clients;
mod events;
mod evict;
mod faults;
mod heal;
mod line;
mod load;
mod log_maintenance;
mod output;
mod picture;
mod security;
mod size;
mod status;
pub mod text;
mod trace;
mod wait;
mod why;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use line::{Words, run_line, with_typing_hint};
pub use load::Loads;
pub use output::{Failure, Format, exit_code};
use tercet_admin::{Client, Console, Login, ToolContext};
use tercet_api::{
    CheckRequest, ClientConfigQuery, Control, Error, Evict, HealRequest, LeastAclsQuery, ResumeRequest, StartRequest,
};
use tercet_host::{Address, Host};
use tercet_ids::{BrokerId, ControllerId};
use tercet_security::ClientSecurity;
use tercet_supervisor::{Cluster, LogRoot};
pub use text::Look;

#[derive(Clone, Debug, clap::Subcommand)]
pub enum Command {
    /// Show the nodes, the partitions and the faults in force
    #[command(after_help = "Example: tercet status")]
    Status(Format),
    /// Show a topic's replicas side by side, segment by segment
    #[command(after_help = "Example: tercet replicas orders")]
    Replicas(picture::Args),
    /// Print what has happened in the cluster, and why
    #[command(after_help = "Example: tercet events --topic orders --tail 20")]
    Events(events::Args),
    /// List the clients, with the settings that their requests reveal, and warn of risky ones
    #[command(after_help = "Example: tercet clients")]
    Clients(Format),
    /// Print clients' latest requests, and what came of each
    #[command(after_help = "Example: tercet trace --topic orders --errors")]
    Trace(trace::Args),
    /// Print the settings with which a client connects, passwords included
    #[command(after_help = "Example: tercet client-config --user billing --format librdkafka")]
    ClientConfig(security::ClientConfigArgs),
    /// Print the least ACLs that cover what users have done, as commands
    #[command(after_help = "Example: tercet least-acls --user billing")]
    LeastAcls(Args<LeastAclsQuery>),
    /// Write generated records to a topic, one to a batch, or read it as a consumer group
    #[command(after_help = "Example: tercet load orders --count 1000")]
    Load(load::Args),
    #[command(flatten)]
    Fault(tercet_api::FaultCommand<Format>),
    /// List the faults in force, with their ids and hit counts
    #[command(after_help = "Example: tercet faults")]
    Faults(Format),
    /// Start a node again, on its own files and ports
    #[command(after_help = "Example: tercet start 3")]
    Start(Args<StartRequest>),
    /// Let a paused node run again
    #[command(after_help = "Example: tercet resume 3")]
    Resume(Args<ResumeRequest>),
    /// Expire the members of a consumer group now, forcing a rebalance
    #[command(after_help = "Example: tercet evict billing")]
    Evict(Args<Evict>),
    /// Lift one fault, or lift all and start every node that is down
    #[command(after_help = "Example: tercet heal")]
    Heal(Args<HealRequest>),
    /// List acknowledged records that were lost, and replicas that differ from their leader
    #[command(after_help = "Example: tercet check --expect-down 3")]
    Check(Args<CheckRequest>),
    /// Seal the active segment of each of a topic's replicas now
    #[command(after_help = "Example: tercet roll orders")]
    Roll(log_maintenance::Args),
    /// Run the cleaner over a topic's replicas now
    #[command(after_help = "Example: tercet compact prices")]
    Compact(log_maintenance::Args),
    /// Apply retention to a topic's replicas now
    #[command(after_help = "Example: tercet retain orders")]
    Retain(log_maintenance::Args),
    /// Age all that is stored, and let retention and the cleaner catch up
    #[command(after_help = "Example: tercet warp 8d")]
    Warp(log_maintenance::WarpArgs),
    /// Say why each segment is still there, and when it will go
    #[command(after_help = "Example: tercet why orders --set retention.ms=60000")]
    Why(why::Args),
    /// Work out how much disk a topic needs; this needs no cluster
    #[command(after_help = "Example: tercet size --per-day 40GB --retention 7d")]
    Size(size::Args),
    /// Wait until the cluster is in some state
    #[command(after_help = "Example: tercet wait leader orders-0 --not 1")]
    Wait(wait::Args),
}

// The flags of a command that are simply those of its request.
#[derive(Clone, Debug, clap::Args)]
pub struct Args<R: clap::Args> {
    #[command(flatten)]
    request: R,
    #[command(flatten)]
    format: Format,
}

/// A running cluster, as a command reaches it.
#[derive(Clone)]
pub struct Attached {
    pub control: Control,
    /// Where Kafka clients connect.
    pub brokers: BTreeMap<BrokerId, Address>,
    /// What the brokers call themselves in metadata.
    pub advertised: BTreeMap<BrokerId, Address>,
    pub controllers: Vec<ControllerId>,
    pub log_roots: BTreeMap<BrokerId, Arc<dyn LogRoot>>,
    /// How its Kafka clients get in.
    pub security: ClientSecurity,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub host: &'a Host,
    pub cluster: &'a Attached,
    pub console: &'a Console,
    pub look: Look,
}

impl Command {
    pub async fn run(self, context: Context<'_>) -> Result<(), Failure> {
        match self {
            Self::Status(format) => status::run(format, context).await,
            Self::Replicas(args) => picture::run(args, context).await,
            Self::Events(args) => events::run(args, context).await,
            Self::Clients(format) => clients::run(format, context).await,
            Self::Trace(args) => trace::run(args, context).await,
            Self::ClientConfig(args) => security::client_config(args, context).await,
            Self::LeastAcls(args) => security::least_acls(args, context).await,
            // Boxed, or the nested futures of a Kafka client are too deep for the compiler.
            Self::Load(args) => Box::pin(load::run(args, context)).await,
            Self::Fault(command) => faults::run(command, context).await,
            Self::Faults(format) => heal::faults(format, context).await,
            Self::Start(args) => heal::start(args, context).await,
            Self::Resume(args) => heal::resume(args, context).await,
            Self::Check(args) => check::run(args, context).await,
            Self::Evict(args) => evict::run(args, context).await,
            Self::Heal(args) => heal::heal(args, context).await,
            Self::Roll(args) => log_maintenance::roll(args, context).await,
            Self::Compact(args) => log_maintenance::compact(args, context).await,
            Self::Retain(args) => log_maintenance::retain(args, context).await,
            Self::Warp(args) => log_maintenance::warp(args, context).await,
            Self::Why(args) => why::run(args, context).await,
            Self::Size(args) => args.run(context.console).await,
            Self::Wait(args) => wait::run(args, context).await,
        }
    }
}

impl Attached {
    pub fn in_process(cluster: &Cluster) -> Self {
        let layout = cluster.layout();
        let brokers =
            BTreeMap::from_iter(layout.brokers.iter().map(|(&id, broker)| (id, broker.client.advertise.clone())));
        Self {
            control: Control::new(cluster.host().clone(), Arc::new(cluster.router())),
            advertised: brokers.clone(),
            brokers,
            controllers: layout.controllers.keys().copied().collect(),
            log_roots: layout.brokers.iter().map(|(&id, broker)| (id, cluster.log_root(broker))).collect(),
            security: layout.security.own.clone(),
        }
    }

    pub fn client(&self, host: &Host) -> Client {
        Client::new(host, self.brokers.values().cloned().collect()).secured(self.security.clone())
    }

    /// The same cluster, where Kafka clients log in as this user, if one is named.
    pub async fn as_user(&self, user: Option<&str>, host: &Host) -> Result<Self, Error> {
        let Some(user) = user else { return Ok(self.clone()) };
        let settings =
            self.control.call(&ClientConfigQuery { user: Some(user.to_owned()), ..Default::default() }).await?;
        Ok(Self { security: ClientSecurity::new(&settings.java, host).map_err(Error::failed)?, ..self.clone() })
    }

    /// What makes Kafka's tools use this cluster unless they are told another.
    pub fn tool_context(&self, host: &Host, console: &Console) -> ToolContext {
        ToolContext {
            host: host.clone(),
            console: console.clone(),
            bootstrap: self.brokers.values().cloned().collect(),
            address_map: self.brokers.clone().into_iter().collect(),
            login: Login {
                security: self.security.clone(),
                brokers: self.brokers.values().chain(self.advertised.values()).cloned().collect(),
            },
        }
    }
}
