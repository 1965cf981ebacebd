//! The stalled-follower story, told with the commands that anyone can type.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bytes::Bytes;
use serde::Serialize;
use tercet_admin::{Console, Output};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_log::files;

use super::line::try_line;
use super::text::{BAD, BEHIND, GOOD, LEADING, Line, PLAIN, STRONG, table};
use super::{Attached, Context, Failure, Format, Look};
use crate::cluster::Cluster;
use crate::control::{Error, TopicReplicas};

const TOPIC: &str = "orders";
const SEGMENT_BYTES: u64 = 1 << 20;
/// Four records of this size fit in a segment, and five do not.
const RECORD_SIZE: &str = "250kB";

/// The content of each broker's `.log` files, by base offset.
type Files = BTreeMap<BrokerId, BTreeMap<Offset, Bytes>>;

#[derive(Serialize)]
struct Outcome {
    stalled: TopicReplicas,
    healed: TopicReplicas,
    /// Whether the brokers' `.log` files ended the same, byte for byte.
    equal: bool,
}

struct Teller<'a> {
    cluster: &'a Cluster,
    context: Context<'a>,
}

/// Plays the story on a new cluster of three brokers, and fails if it does not go as told.
pub(crate) async fn play(cluster: &Cluster, console: &Console, look: Look, format: Format) -> Result<(), Failure> {
    let silent = || Output::new(tokio::io::sink());
    let narration = if format.json { Console { stdout: silent(), ..console.clone() } } else { console.clone() };
    let attached = Attached::in_process(cluster);
    let teller =
        Teller { cluster, context: Context { host: cluster.host(), cluster: &attached, console: &narration, look } };
    format.print(console, &teller.tell().await?, String::new).await
}

impl Teller<'_> {
    async fn tell(&self) -> Result<Outcome, Failure> {
        let dir = self.cluster.layout().dir.display();
        self.print(&[Line::new(PLAIN, format!("Three brokers and three controllers are running in {dir}."))]).await?;

        self.step("1. Write six records. Four fill a segment, so the fifth rolls a new one.").await?;
        self.enter(&format!("topics --create --topic {TOPIC} --config segment.bytes={SEGMENT_BYTES}")).await?;
        self.enter(&format!("load {TOPIC} --count 6 --size {RECORD_SIZE}")).await?;

        self.step("2. Stall broker 3, and write three more. They wait for it until it leaves the ISR.").await?;
        self.enter("stall 3").await?;
        self.enter(&format!("load {TOPIC} --count 3 --size {RECORD_SIZE}")).await?;
        self.enter(&format!("wait isr {TOPIC}-0 1,2")).await?;
        self.cluster.let_followers_learn(TOPIC).await;
        self.enter(&format!("replicas {TOPIC}")).await?;
        let stalled = self.cluster.replicas(TOPIC).await?;

        self.step("3. On disk, broker 3 has a shorter second segment, and no third.").await?;
        let files = self.show_files().await?;
        let size = |broker, base| files.get(&BrokerId(broker))?.get(&Offset(base)).map(Bytes::len);
        expect(size(3, 4).is_some() && size(3, 4) < size(1, 4) && size(3, 8).is_none() && size(1, 8).is_some())?;

        self.step("4. Heal it. Broker 3 fetches what it missed, and rejoins the ISR.").await?;
        self.enter("heal").await?;
        self.enter("wait healthy").await?;
        self.cluster.let_followers_learn(TOPIC).await;
        self.enter(&format!("replicas {TOPIC}")).await?;
        let healed = self.cluster.replicas(TOPIC).await?;

        self.step("5. On disk, the three copies are equal again.").await?;
        let files = self.show_files().await?;
        let equal = files.values().collect::<BTreeSet<_>>().len() == 1;
        expect(equal)?;
        let end = "For a cluster of your own, run `tercet up --detach`, and then the commands above.";
        self.print(&[Line::new(GOOD, "Compared byte for byte: equal."), Line::default(), Line::new(PLAIN, end)])
            .await?;
        Ok(Outcome { stalled, healed, equal })
    }

    async fn step(&self, title: &str) -> Result<(), Failure> {
        self.print(&[Line::default(), Line::new(STRONG, title), Line::default()]).await
    }

    async fn enter(&self, command: &str) -> Result<(), Failure> {
        self.print(&[Line::new(LEADING, format!("$ tercet {command}"))]).await?;
        // The story gives its own hints.
        let (aside, said) = Console::capture("");
        let console = &Console { stderr: aside.stderr, ..self.context.console.clone() };
        let outcome = try_line(command, Context { console, ..self.context }).await;
        if outcome.is_err() {
            self.context.console.eprint(said.stderr()).await;
        }
        outcome
    }

    async fn show_files(&self) -> Result<Files, Failure> {
        let files =
            self.read_files().map_err(|error| Error::failed(format!("cannot read the brokers' files: {error}")))?;
        let bases: BTreeSet<Offset> = files.values().flat_map(|own| own.keys().copied()).collect();
        let rows = bases.into_iter().map(|base| {
            let sizes: Vec<Option<usize>> = files.values().map(|own| own.get(&base).map(Bytes::len)).collect();
            let cells = sizes.iter().map(|size| match size {
                Some(bytes) => {
                    Line::new(if sizes.iter().max() == Some(size) { PLAIN } else { BEHIND }, format!("{bytes:>7} B"))
                }
                None => Line::new(BAD, "  no file"),
            });
            std::iter::once(Line::new(PLAIN, files::name(base, files::LOG))).chain(cells).collect()
        });
        let brokers = files.keys().map(|id| format!(" broker-{id}"));
        let headings: Vec<String> = std::iter::once(format!("{TOPIC}-0/")).chain(brokers).collect();
        self.print(&table(&Vec::from_iter(headings.iter().map(String::as_str)), rows)).await?;
        Ok(files)
    }

    fn read_files(&self) -> io::Result<Files> {
        let partition = TopicPartition::new(TOPIC, 0);
        let mut all = Files::new();
        for (&broker, config) in &self.cluster.layout().brokers {
            let own = all.entry(broker).or_default();
            for segment in self.cluster.segments_on_disk(broker, &partition)? {
                let path =
                    config.log_root.join(partition.to_string()).join(files::name(segment.base_offset, files::LOG));
                own.insert(segment.base_offset, self.cluster.disk(broker).read(&path, SEGMENT_BYTES)?);
            }
        }
        Ok(all)
    }

    async fn print(&self, lines: &[Line]) -> Result<(), Failure> {
        Ok(self.context.console.print(self.context.look.render(lines)).await?)
    }
}

fn expect(as_told: bool) -> Result<(), Error> {
    if as_told { Ok(()) } else { Err(Error::failed("the files are not as the story says, which is a bug in Tercet")) }
}
