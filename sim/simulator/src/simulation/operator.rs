//! An operator who uses Kafka's tools while the faults go on, on a topic and groups of its own.
//!
//! Any line may fail. What is judged is that no node dies of it, that the rest of the load keeps its guarantees,
//! and that `check` finds the operator's topic whole at the end.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use tercet_shell::commands::Look;
use tercet_shell::terminal::Terminal;

use super::rng::Rng;
use crate::cluster::VirtualCluster;
use crate::scenario::CapturedOutput;

/// The name of its topic, and of its consumer group.
pub const OWN: &str = "scratch";

const RNG_STREAM: u64 = 60;
const PAUSE_MAX_MS: u64 = 4000;
/// The operator then gives a procedure up, with its background loads.
const PATIENCE: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_secs(1);

const CREATE: &str = "topics --create --if-not-exists --topic scratch --partitions 2 --config segment.ms=20000";
const WRITE: &str = "load scratch --count 20 --keys 5 --timeout 5s";
const READ_IN_BACKGROUND: &str = "load scratch --group scratch --rate 5 --timeout 30s --background";

/// Each follows [`CREATE`]. On a healthy cluster with ACLs, each of its lines succeeds.
fn procedures() -> Vec<Vec<String>> {
    let alter = |entity: &str, name: &str, value: &str| {
        let change = format!("configs --alter --{entity} scratch");
        [format!("{change} --add-config {name}={value}"), format!("{change} --delete-config {name}")]
    };
    let under = |entity, name, value, lines: &[&str]| {
        let [set, unset] = alter(entity, name, value);
        [vec![set], each(lines), vec![unset]].concat()
    };
    let member = |name: &str, flags: &str| format!("{READ_IN_BACKGROUND} {name} {flags}");
    let reassign = |flags: &str| {
        let plan = r#"{"partitions": [{"topic": "scratch", "partition": 1, "replicas": [3, 1, 2]}]}"#;
        format!("echo '{plan}' | reassign-partitions {flags} --reassignment-json-file /dev/stdin")
    };
    let delete_records = r#"echo '{"partitions": [{"topic": "scratch", "partition": 0, "offset": -1}]}' | delete-records --offset-json-file /dev/stdin"#;
    let transact = "load scratch --keys 5 --timeout 5s --transactional-id scratch --transaction-timeout 5s";
    let right = "--allow-principal User:scratch --operation Read --topic scratch";
    let share = "load scratch --group scratch-queue --protocol share --work 300ms --renew --background worker";
    vec![
        each(&[WRITE, "topics --describe --topic scratch", "topics --delete --topic scratch"]),
        each(&["topics --alter --topic scratch --partitions 3", WRITE, "log-dirs --describe --topic-list scratch"]),
        each(&[WRITE, delete_records, "get-offsets --topic scratch --time earliest", "retain scratch"]),
        each(&[
            &format!("{WRITE} --acks 0"),
            &format!("{WRITE} --backfill 10m"),
            "get-offsets --topic scratch --time max-timestamp",
            "get-offsets --topic scratch --time 1767225660000",
        ]),
        under("topic", "cleanup.policy", "[compact,delete]", &[WRITE, WRITE, "roll scratch", "compact scratch"]),
        under("topic", "retention.bytes", "1000", &[WRITE, "roll scratch", "retain scratch"]),
        under("topic", "compression.type", "zstd", &[WRITE, "configs --describe --all --topic scratch"]),
        ["gzip", "snappy", "lz4"].map(|codec| under("topic", "compression.type", codec, &[WRITE])).concat(),
        each(&[
            WRITE,
            "why scratch",
            "why scratch-0",
            "streams-groups --list",
            "streams-groups --describe --all-groups --members",
        ]),
        each(&[&format!("acls --add {right}"), "acls --list", &format!("acls --remove --force {right}")]),
        under("topic", "message.timestamp.type", "LogAppendTime", &[WRITE]),
        under("topic", "flush.messages", "1", &[WRITE]),
        under("client", "producer_byte_rate", "200", &["load scratch --count 20 --keys 5 --client-id scratch"]),
        under("group", "consumer.session.timeout.ms", "9000", &["groups --list", "configs --describe --group scratch"]),
        each(&[
            "configs --alter --user scratch --add-config SCRAM-SHA-256=[password=secret]",
            "configs --describe --user scratch",
            "configs --alter --user scratch --delete-config SCRAM-SHA-256",
        ]),
        // The group becomes a consumer group, and classic again.
        each(&[
            &member("old", "--assignor cooperative-sticky"),
            "sleep 3s",
            &member("new", "--protocol consumer"),
            WRITE,
            "sleep 4s",
            &member("late", "--assignor range"),
            "consumer-groups --describe --group scratch --members --verbose",
            "load --stop new",
            "sleep 4s",
            "load --stop old",
            "load --stop late",
        ]),
        static_members("classic"),
        static_members("consumer"),
        each(&[
            WRITE,
            "console-consumer --include 'scr.*' --group scratch --command-property group.protocol=consumer --timeout-ms 3000",
            "consumer-groups --reset-offsets --group scratch --topic scratch --to-earliest --execute",
            "consumer-groups --describe --group scratch",
            "consumer-groups --delete-offsets --group scratch --topic scratch",
            "consumer-groups --delete --group scratch",
        ]),
        each(&[
            share,
            "sleep 3s",
            WRITE,
            "share-groups --describe --group scratch-queue --members",
            "load --stop worker",
            "share-groups --reset-offsets --group scratch-queue --topic scratch --to-earliest --execute",
            "share-groups --delete-offsets --group scratch-queue --topic scratch",
            "share-groups --delete --group scratch-queue",
        ]),
        each(&[
            &format!("{transact} --leave-open"),
            "transactions list",
            "transactions describe --transactional-id scratch",
            "transactions describe-producers --topic scratch --partition 0",
            "transactions forceTerminateTransaction --transactionalId scratch",
            &format!("{transact} --older-protocol --leave-open"),
        ]),
        each(&[
            &reassign("--execute --additional"),
            "reassign-partitions --list",
            &reassign("--cancel --preserve-throttles"),
        ]),
        each(&[
            "leader-election --election-type preferred --all-topic-partitions",
            "metadata-quorum describe --replication",
        ]),
        each(&[WRITE, "warp 3s"]),
    ]
}

/// A static member returns within its session, and then a rival claims its instance id.
fn static_members(protocol: &str) -> Vec<String> {
    let member = |name: &str| format!("{READ_IN_BACKGROUND} {name} --protocol {protocol} --instance-id one");
    each(&[
        &member("first"),
        "sleep 2s",
        "load --stop first",
        &member("again"),
        "sleep 2s",
        &member("rival"),
        "sleep 2s",
        "evict scratch",
    ])
}

fn each(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|&line| line.to_owned()).collect()
}

pub struct Operator<'a> {
    cluster: &'a VirtualCluster,
    ending: Cell<bool>,
    has_ended: Cell<bool>,
}

impl<'a> Operator<'a> {
    pub fn new(cluster: &'a VirtualCluster) -> Self {
        Self { cluster, ending: Cell::new(false), has_ended: Cell::new(false) }
    }

    pub async fn run(&self, seed: u64) -> Infallible {
        let (host, procedures, mut rng) = (self.cluster.host(), procedures(), Rng::new(seed, RNG_STREAM));
        while !self.ending.get() {
            let lines = &procedures[rng.below(procedures.len() as u64) as usize];
            let _ = host.timeout(PATIENCE, follow(self.cluster, lines)).await;
            host.sleep(rng.ms_below(PAUSE_MAX_MS)).await;
        }
        self.has_ended.set(true);
        std::future::pending().await
    }

    pub async fn finish(&self) {
        self.ending.set(true);
        while !self.has_ended.get() {
            self.cluster.host().sleep(POLL).await;
        }
    }
}

/// Returns the lines that failed, each with its output.
async fn follow(cluster: &VirtualCluster, lines: &[String]) -> Vec<String> {
    let (mut terminal, mut failed) = (Terminal::new(cluster.host(), cluster.attached()), Vec::new());
    for line in [CREATE].into_iter().chain(lines.iter().map(String::as_str)) {
        let output = CapturedOutput::default();
        if terminal.run(line, &output.console(), Look::default()).await != 0 {
            failed.push(format!("{line}: {}", output.both()));
        }
    }
    failed
}

#[cfg(test)]
mod tests {
    use tercet_supervisor::security::SecuritySpec;

    use super::*;
    use crate::cluster::Setup;
    use crate::simulation::Simulation;

    #[test]
    fn on_a_healthy_cluster_every_line_succeeds_in_time() {
        let security = SecuritySpec { sasl: true, acls: true, ..SecuritySpec::default() };
        let cluster = Simulation { security, ..Simulation::new(1) }.scenario().unwrap().cluster;
        let follow_alone = |lines: &Vec<String>| {
            let play = async |cluster: &VirtualCluster| cluster.host().timeout(PATIENCE, follow(cluster, lines)).await;
            Setup::of(&cluster, 1).play(play).unwrap().unwrap()
        };
        assert_eq!(Vec::from_iter(procedures().iter().flat_map(follow_alone)), [""; 0]);
    }
}
