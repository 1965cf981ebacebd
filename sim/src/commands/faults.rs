//! `stall`, `kill`, `stop`, `start` and `heal`.

use super::output::print_hints;
use super::{Context, Failure, Format};
use crate::cluster::Target;
use crate::control::{Fault, FaultKind, HealRequest, Healed, Injected, StallRequest, TargetRequest};

#[derive(Clone, Debug, clap::Args)]
pub struct TargetArgs {
    /// 3, broker-3, controller-2, controller (the active one), leader:orders-0, follower:orders-0, followers:orders-0
    /// or coordinator:GROUP
    target: String,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("whom").required(true))]
pub struct StopArgs {
    /// A node or a role, as for `kill`
    #[arg(group = "whom")]
    target: Option<String>,
    /// The node's id, as kafka-server-stop takes it
    #[arg(long, group = "whom", value_name = "ID")]
    node_id: Option<u16>,
    /// Which kind of node --node-id means
    #[arg(long, conflicts_with = "target", default_value = "broker", value_parser = ["broker", "controller"])]
    process_role: String,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Debug, clap::Args)]
pub struct StallArgs {
    #[command(flatten)]
    whom: TargetArgs,
    /// Only for this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only for this partition of the topic
    #[arg(long, requires = "topic")]
    partition: Option<i32>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct HealArgs {
    /// The fault to lift, as `status` numbers it
    id: Option<u64>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn stall(args: StallArgs, context: Context<'_>) -> Result<(), Failure> {
    let request = StallRequest { target: args.whom.target, topic: args.topic, partition: args.partition };
    print_injected(context.cluster.control.stall(&request).await?, args.whom.format, context).await
}

pub(super) async fn kill(TargetArgs { target, format }: TargetArgs, context: Context<'_>) -> Result<(), Failure> {
    print_injected(context.cluster.control.kill(&TargetRequest { target }).await?, format, context).await
}

pub(super) async fn stop(args: StopArgs, context: Context<'_>) -> Result<(), Failure> {
    let StopArgs { target, node_id, process_role, format } = args;
    let target = target.or(node_id.map(|id| format!("{process_role}-{id}"))).unwrap_or_default();
    print_injected(context.cluster.control.stop(&TargetRequest { target }).await?, format, context).await
}

pub(super) async fn start(TargetArgs { target, format }: TargetArgs, context: Context<'_>) -> Result<(), Failure> {
    let named = match target.parse() {
        Ok(Target::Node(node)) => node.to_string(),
        _ => target.clone(),
    };
    let healed = context.cluster.control.start(&TargetRequest { target }).await?;
    print_healed(healed, &format!("{named} is running already."), format, context).await
}

pub(super) async fn heal(HealArgs { id, format }: HealArgs, context: Context<'_>) -> Result<(), Failure> {
    let healed = context.cluster.control.heal(&HealRequest { id }).await?;
    print_healed(healed, "There was nothing to heal.", format, context).await
}

async fn print_injected(injected: Injected, format: Format, context: Context<'_>) -> Result<(), Failure> {
    format.print(context.console, &injected, || injected.faults.iter().map(done).collect()).await?;
    print_hints(context.console, &injected.hints).await;
    Ok(())
}

fn done(Fault { id, kind, node, .. }: &Fault) -> String {
    let what = match kind {
        FaultKind::Stall { topic: None, .. } => format!("Stalled {node}"),
        FaultKind::Stall { topic: Some(topic), partition: None } => format!("Stalled {node} on {topic}"),
        FaultKind::Stall { topic: Some(topic), partition: Some(number) } => {
            format!("Stalled {node} on {topic}-{number}")
        }
        FaultKind::Kill => format!("Killed {node}"),
        FaultKind::Stop => format!("Stopped {node}"),
    };
    format!("{what} (fault {id}).\n")
}

async fn print_healed(healed: Healed, nothing: &str, format: Format, context: Context<'_>) -> Result<(), Failure> {
    let text = || {
        let lifted = healed.healed.iter().map(|fault| format!("Lifted fault {} ({fault}).\n", fault.id));
        let text: String = lifted.chain(healed.started.iter().map(|node| format!("Started {node}.\n"))).collect();
        if text.is_empty() { format!("{nothing}\n") } else { text }
    };
    format.print(context.console, &healed, text).await?;
    print_hints(context.console, &healed.hints).await;
    Ok(())
}
