//! `demo`: the stalled-follower scenario, on a throw-away cluster of real processes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;

use bytes::Bytes;
use serde::Serialize;
use tercet_admin::Console;
use tercet_api::{Error, TopicReplicas};
use tercet_host::Host;
use tercet_process::throwaway;
use tercet_shell::commands::{Attached, Failure, Format, Look};
use tercet_simulator::scenario::narrator::{Narrator, Pace};
use tercet_simulator::scenario::{Observer, PlayEvent, Player, library};
use tercet_supervisor::Cluster;

use crate::parts::PARTS;

const SCENARIO: &str = "stalled-follower";
const TOPIC: &str = "orders";
const SEGMENT_BYTES: u64 = 1 << 20;
const NEXT: &str = "\
Compared byte for byte, the three copies are equal.

`tercet scenarios` lists more stories. For a cluster of your own, run `tercet up --detach`, and then `tercet shell`.
";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Outcome {
    stalled: Option<TopicReplicas>,
    healed: TopicReplicas,
    /// Whether the brokers' `.log` files ended the same, byte for byte.
    equal: bool,
}

/// Passes the play on to the narrator, and looks at the replicas just before they are healed.
struct ReplicaObserver<'a> {
    cluster: &'a Cluster,
    narrator: Narrator<'a>,
    stalled: Option<TopicReplicas>,
}

pub async fn run(args: Args, host: &Host, console: &Console, look: Look) -> Result<(), Failure> {
    let scenario = &library::find(SCENARIO)?.scenario()?;
    let pace = if args.format.json { Pace::Silent } else { Pace::Fluent };
    let story = async |cluster: &Cluster| {
        let mut narrator = Narrator::new(scenario, SCENARIO, console, look, pace);
        let dir = cluster.layout().dir.display().to_string();
        narrator.begin(&format!("Three brokers and three controllers are running in {dir}.")).await;
        let mut observer = ReplicaObserver { cluster, narrator, stalled: None };
        let mut player = Player::new(cluster.host(), &Attached::in_process(cluster), look);
        let passed = player.play(scenario, &mut observer).await;
        observer.narrator.end(passed).await?;
        let equal = are_equal(cluster).map_err(|error| Error::failed(format!("cannot read the files: {error}")))?;
        if !(passed && equal) {
            return Err(Error::failed("the demo did not go as told, which is a bug in Tercet").into());
        }
        let outcome = Outcome { stalled: observer.stalled, healed: replicas(cluster).await?, equal };
        args.format.print(console, &outcome, || format!("\n{NEXT}")).await
    };
    throwaway(host, &scenario.cluster, PARTS, story).await
}

impl Observer for ReplicaObserver<'_> {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        if matches!(&event, PlayEvent::Typed(typed) if typed.line == "heal") {
            self.stalled = replicas(self.cluster).await.ok();
        }
        self.narrator.observe(event).await
    }
}

async fn replicas(cluster: &Cluster) -> Result<TopicReplicas, Error> {
    cluster.let_followers_learn(TOPIC).await;
    cluster.replicas(TOPIC).await
}

fn are_equal(cluster: &Cluster) -> io::Result<bool> {
    let mut copies = BTreeSet::new();
    for (&broker, config) in &cluster.layout().brokers {
        let (disk, dir) = (cluster.disk(broker), config.log_root.join(format!("{TOPIC}-0")));
        let logs = disk.list(&dir)?.into_iter().filter(|name| name.ends_with(tercet_log::files::LOG));
        let read = |name: String| Ok((name.clone(), disk.read(&dir.join(name), SEGMENT_BYTES)?));
        copies.insert(logs.map(read).collect::<io::Result<BTreeMap<String, Bytes>>>()?);
    }
    Ok(copies.len() == 1)
}
