//! `kafka-metadata-quorum.sh`.

use tercet_ids::Uuid;

use super::connect::{BOOTSTRAP_CONTROLLER, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, connect, table};
use crate::{Quorum, QuorumReplica};

pub const TOOL: Tool = Tool {
    name: "metadata-quorum",
    summary: "Show which controller is active, and how far the others trail it",
    example: "describe --status",
    commands: COMMANDS,
    options: &[STATUS, REPLICATION, HUMAN_READABLE, BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[BOOTSTRAP_CONTROLLER, Opt::flag("controller-id", "the controllers are fixed.").or_short("i")],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const COMMANDS: &[&str] = &["describe"];
const STATUS: Opt = Opt::flag("status", "A summary of the quorum.");
const REPLICATION: Opt = Opt::flag("replication", "How much of the metadata log each node has.");
const HUMAN_READABLE: Opt = Opt::flag("human-readable", "With --replication, show times as milliseconds ago.");

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.command(COMMANDS)?;
    if options.has(STATUS) == options.has(REPLICATION) {
        return Err(Failure::Usage("describe takes exactly one of --status and --replication".to_owned()));
    }
    options.forbid(HUMAN_READABLE, &[STATUS])?;
    let client = connect::client(options, context).await?;
    let quorum = client.describe_quorum().await?;
    let leader = quorum.voters.iter().find(|voter| voter.id == quorum.leader);
    let leader = leader.ok_or_else(|| Failure::new("The quorum has no leader."))?;
    let text = if options.has(STATUS) {
        status(&client.describe_cluster(false).await?.id, &quorum, leader)
    } else {
        replication(&quorum, leader, options.has(HUMAN_READABLE).then(|| context.host.wall_ms()))
    };
    Ok(context.console.print(text).await?)
}

fn status(cluster_id: &str, quorum: &Quorum, leader: &QuorumReplica) -> String {
    let last = quorum.voters.iter().min_by_key(|voter| voter.log_end_offset).unwrap_or(leader);
    let lag_ms = match (leader.last_caught_up_ms, last.last_caught_up_ms) {
        _ if last.id == leader.id => 0,
        (Some(leader), Some(last)) => leader - last,
        _ => -1,
    };
    let list = |replicas: &[QuorumReplica]| format!("[{}]", table::join(replicas.iter().map(node), ", "));
    let lines = [
        ("ClusterId:", cluster_id.to_owned()),
        ("LeaderId:", leader.id.to_string()),
        ("LeaderEpoch:", quorum.leader_epoch.to_string()),
        ("HighWatermark:", quorum.high_watermark.to_string()),
        ("MaxFollowerLag:", leader.log_end_offset.saturating_sub(last.log_end_offset).to_string()),
        ("MaxFollowerLagTimeMs:", lag_ms.to_string()),
        ("CurrentVoters:", list(&quorum.voters)),
        ("CurrentObservers:", list(&quorum.observers)),
    ];
    lines.map(|(label, value)| format!("{label:24}{value}\n")).concat()
}

fn node(replica: &QuorumReplica) -> String {
    let mut text = format!(r#"{{"id": {}"#, replica.id);
    if replica.directory != Uuid::ZERO {
        text += &format!(r#", "directoryId": "{}""#, replica.directory);
    }
    if !replica.listeners.is_empty() {
        text += &format!(r#", "endpoints": ["{}"]"#, replica.listeners.join(r#"", ""#));
    }
    text + "}"
}

/// Given `now_ms`, times are shown as ages.
fn replication(quorum: &Quorum, leader: &QuorumReplica, now_ms: Option<i64>) -> String {
    let time = |ms: Option<i64>| match (ms, now_ms) {
        (Some(ms), Some(now_ms)) => format!("{} ms ago", now_ms.saturating_sub(ms).max(0)),
        (ms, _) => ms.unwrap_or(-1).to_string(),
    };
    let row = |replica: &QuorumReplica, status: &str| {
        [
            replica.id.to_string(),
            replica.directory.to_string(),
            replica.log_end_offset.to_string(),
            leader.log_end_offset.saturating_sub(replica.log_end_offset).to_string(),
            time(replica.last_fetch_ms),
            time(replica.last_caught_up_ms),
            status.to_owned(),
        ]
    };
    let headings =
        ["NodeId", "DirectoryId", "LogEndOffset", "Lag", "LastFetchTimestamp", "LastCaughtUpTimestamp", "Status"];
    let mut rows = vec![headings.map(str::to_owned), row(leader, "Leader")];
    rows.extend(quorum.voters.iter().filter(|voter| voter.id != leader.id).map(|voter| row(voter, "Follower")));
    rows.extend(quorum.observers.iter().map(|observer| row(observer, "Observer")));
    table::tabbed(&rows)
}
