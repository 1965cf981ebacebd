//! `status`.

use tercet_api::{NodeState, PartitionStatus, Status, StatusQuery, Summary};
use tercet_proto::events::list;
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::node::NodeId;
use tercet_text::printable;

use super::heal::fault_table;
use super::text::{BAD, BEHIND, FAINT, GOOD, Line, PLAIN, STRONG, table};
use super::{Context, Failure, Format};

/// How many partitions, and how many problems, are listed.
const LISTED_MAX: usize = 24;

pub(super) async fn run(format: Format, context: Context<'_>) -> Result<(), Failure> {
    let status = context.cluster.control.call(&StatusQuery {}).await?;
    format.print(context.console, &status, || context.look.render(&describe(&status, context.host.wall_ms()))).await
}

fn describe(status: &Status, now_ms: i64) -> Vec<Line> {
    let Summary { dir, bootstrap, security_protocol, control, .. } = &status.summary;
    let verdict = if status.healthy { Line::new(GOOD.bold(), "healthy") } else { Line::new(BAD.bold(), "not healthy") };
    let mut head = vec![Line::new(PLAIN, format!("The cluster in {dir} is ")).join(verdict).then(PLAIN, ".")];
    head.extend(status.problems.iter().take(LISTED_MAX).map(|problem| Line::new(PLAIN, format!("  - {problem}"))));
    head.extend(more(status.problems.len()));

    let addresses = [
        ("bootstrap", Some(bootstrap)),
        ("protocol", Some(security_protocol).filter(|it| *it != "PLAINTEXT")),
        ("control", control.as_ref()),
    ]
    .into_iter();
    let addresses =
        addresses.filter_map(|(name, value)| Some(Line::new(FAINT, name).padded_to(11).then(PLAIN, value?)));
    let mut sections = vec![head, addresses.collect(), nodes(&status.summary)];
    if !status.partitions.is_empty() {
        sections.push(partitions(&status.partitions));
    }
    if !status.faults.is_empty() {
        sections.push(fault_table(&status.faults, now_ms));
    }
    sections.join(&Line::default())
}

fn nodes(summary: &Summary) -> Vec<Line> {
    let row = |node: NodeId, state: NodeState, remark: Line, pid: Option<u32>| {
        let style = match state {
            NodeState::Running => GOOD,
            NodeState::Starting | NodeState::Stopping => BEHIND,
            NodeState::Paused | NodeState::Unresponsive | NodeState::Down => BAD,
        };
        let pid = pid.map_or_else(|| "-".to_owned(), |pid| pid.to_string());
        vec![Line::new(PLAIN, node), Line::new(style, state).join(remark), Line::new(PLAIN, pid)]
    };
    let brokers = summary.brokers.iter().map(|broker| {
        let remark = if broker.fenced { Line::new(BAD, ", fenced") } else { Line::default() };
        let mut row = row(NodeId::Broker(broker.id), broker.state, remark, broker.pid);
        row.push(Line::new(PLAIN, &broker.address));
        row.extend(broker.rack.iter().map(|rack| Line::new(PLAIN, printable(rack))));
        row
    });
    let controllers = summary.controllers.iter().map(|controller| {
        let remark = if controller.active { Line::new(STRONG, ", active") } else { Line::default() };
        row(NodeId::Controller(controller.id), controller.state, remark, controller.pid)
    });
    let has_racks = summary.brokers.iter().any(|broker| broker.rack.is_some());
    table(&["NODE", "STATE", "PID", "ADDRESS", "RACK"][..4 + usize::from(has_racks)], brokers.chain(controllers))
}

fn partitions(partitions: &[PartitionStatus]) -> Vec<Line> {
    let is_whole =
        |partition: &PartitionStatus| partition.leader.is_some() && partition.isr.len() >= partition.replicas.len();
    let mut listed: Vec<&PartitionStatus> = partitions.iter().collect();
    if listed.len() > LISTED_MAX {
        listed.sort_by_key(|partition| (is_internal_topic(&partition.topic), is_whole(partition)));
    }
    let rows = listed.into_iter().take(LISTED_MAX).map(|partition| {
        vec![
            Line::new(PLAIN, format!("{}-{}", partition.topic, partition.partition)),
            partition.leader.map_or_else(|| Line::new(BAD, "none"), |leader| Line::new(PLAIN, leader)),
            Line::new(PLAIN, partition.leader_epoch),
            Line::new(PLAIN, list(&partition.replicas)),
            Line::new(if is_whole(partition) { GOOD } else { BEHIND }, list(&partition.isr)),
        ]
    });
    let mut lines = table(&["PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR"], rows);
    lines.extend(more(partitions.len()));
    lines
}

fn more(all: usize) -> Option<Line> {
    (all > LISTED_MAX).then(|| Line::new(FAINT, format!("and {} more, which --json lists", all - LISTED_MAX)))
}
