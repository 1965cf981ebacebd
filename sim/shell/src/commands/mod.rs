//! The commands that act on a running cluster. They take their host, cluster and streams as
//! parameters, and so run alike on a live cluster and a virtual one.

mod attached;
mod check;
mod clients;
mod events;
mod evict;
mod faults;
mod heal;
mod line;
mod load;
mod log_maintenance;
mod membership;
mod output;
mod picture;
mod security;
mod size;
mod snapshots;
mod status;
pub mod text;
mod trace;
mod wait;
mod why;

pub use attached::{Attached, AttachedBroker, Brokers};
pub use line::{Words, run_line, with_typing_hint};
pub use load::Loads;
pub use output::{Failure, Format, exit_code};
use tercet_admin::Console;
use tercet_api::{
    AddBroker, CheckRequest, Evict, HealRequest, LeastAclsQuery, RemoveBroker, Restart, ResumeRequest, SnapshotName,
    StartRequest,
};
use tercet_host::Host;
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
    /// Stop nodes cleanly and start them again, together or one by one
    #[command(after_help = "Example: tercet restart all --rolling")]
    Restart(Args<Restart>),
    /// Start one more broker
    #[command(after_help = "Example: tercet add-broker --rack b")]
    AddBroker(Args<AddBroker>),
    /// Take a broker out of the cluster for good
    #[command(after_help = "Example: tercet remove-broker 4 --drain")]
    RemoveBroker(Args<RemoveBroker>),
    /// Keep the whole cluster's state under a name, or list what is kept
    #[command(after_help = "Example: tercet snapshot before-upgrade")]
    Snapshot(snapshots::Args),
    /// Go back to a snapshot, on the same ports; what came after it is lost
    #[command(after_help = "Example: tercet restore before-upgrade")]
    Restore(Args<SnapshotName>),
    /// Go back to how `up` left the cluster, on the same ports; what came after is lost
    #[command(after_help = "Example: tercet reset")]
    Reset(Format),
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
            Self::Restart(args) => membership::restart(args, context).await,
            Self::AddBroker(args) => membership::add(args, context).await,
            Self::RemoveBroker(args) => membership::remove(args, context).await,
            Self::Snapshot(args) => snapshots::run(args, context).await,
            Self::Restore(args) => snapshots::restore(args, context).await,
            Self::Reset(format) => snapshots::reset(format, context).await,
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
