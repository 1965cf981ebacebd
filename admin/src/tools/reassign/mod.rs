//! `kafka-reassign-partitions.sh`.

mod flags;
mod generate;
mod plan;
mod throttle;

use std::collections::{BTreeMap, BTreeSet};

use flags::{
    ADDITIONAL, Action, BROKER_LIST, IGNORE_RACKS, KEEP_FACTOR, PLAN_FILE, PRESERVE_THROTTLES, THROTTLE, TOPICS_FILE,
};
use plan::{Directories, Placement, Plan};
use tercet_ids::{BrokerId, TopicPartition};

use super::failure::Failure;
use super::options::Options;
use super::table::join;
use super::{Tool, ToolContext, connect, files};
use crate::client::Outcomes;
use crate::{Client, Console, Metadata, Reassignment};

pub const TOOL: Tool = Tool {
    name: "reassign-partitions",
    summary: "Move replicas between brokers",
    example: "--reassignment-json-file plan.json --execute",
    commands: &[],
    options: flags::ALL,
    lacks: flags::LACKS,
    failure_prefix: Some("Error: "),
    main: |options, context| Box::pin(main(options, context)),
};

const ALREADY_MOVING: &str = "Cannot execute because there is an existing partition assignment.  Use --additional \
    to override this and create a new partition assignment in addition to the existing one. The --additional flag \
    can also be used to change the throttle by resubmitting the current reassignment.";
const MUST_VERIFY: &str = "Warning: You must run --verify periodically, until the reassignment completes, to \
    ensure the throttle is removed.";

type Ongoing = BTreeMap<TopicPartition, Reassignment>;

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let action = flags::check(options)?;
    let run = Run { options, client: &connect::client(options, context).await?, console: &context.console };
    let path = options.value(PLAN_FILE)?.or(options.value(TOPICS_FILE)?).unwrap_or_default();
    let plan = || files::json(path, context, plan::EXAMPLE, Plan::check);
    match action {
        Action::List => Ok(context.console.print(list(&run.client.list_reassignments().await?)).await?),
        Action::Generate => run.generate(files::json(path, context, plan::TOPICS_EXAMPLE, plan::topics).await?).await,
        Action::Execute => run.execute(&plan().await?).await,
        Action::Verify => run.verify(&plan().await?).await,
        Action::Cancel => run.cancel(&plan().await?).await,
    }
}

struct Run<'a> {
    options: &'a Options,
    client: &'a Client,
    console: &'a Console,
}

impl Run<'_> {
    async fn generate(&self, topics: Vec<String>) -> Result<(), Failure> {
        let wanted = generate::broker_list(self.options.value(BROKER_LIST)?.unwrap_or_default())?;
        let metadata = self.existing(topics.iter().map(String::as_str).collect()).await?;
        let live = self.client.describe_cluster(false).await?.brokers;
        for id in wanted.iter().filter(|id| live.iter().all(|broker| broker.id != **id)) {
            self.console.eprintln(format!("Warning: broker {id} is not live, and is given no replicas.")).await;
        }
        let brokers = Vec::from_iter(live.into_iter().filter(|broker| wanted.contains(&broker.id)));
        let placer = generate::placer(&brokers, !self.options.has(IGNORE_RACKS))?;
        let current = placement(&metadata);
        let start = self.client.host().random_below(brokers.len().max(1) as u64) as usize;
        let proposed = generate::spread(&current, &placer, start)?;
        let current = plan::to_json(&current, &self.directories(&current).await?);
        let proposed = plan::to_json(&proposed, &Directories::new());
        let text = format!(
            "Current partition replica assignment\n{current}\n\nProposed partition reassignment configuration\n{proposed}"
        );
        Ok(self.console.println(text).await?)
    }

    async fn execute(&self, plan: &Plan) -> Result<(), Failure> {
        let rate = self.options.parsed::<i64>(THROTTLE)?.filter(|&rate| rate >= 0);
        if plan.targets.is_empty() {
            return Err(Failure::new("Partition reassignment list cannot be empty"));
        }
        let ongoing = self.client.list_reassignments().await?;
        if !ongoing.is_empty() && !self.options.has(ADDITIONAL) {
            self.console.println(ALREADY_MOVING).await?;
            return Err(Failure::Exit(1));
        }
        let metadata = self.client.metadata(Some(&[])).await?;
        if let Some(id) = plan.brokers().iter().find(|id| metadata.brokers.iter().all(|live| live.id != **id)) {
            let hint = format!("The live brokers are {}.", join(metadata.brokers.iter().map(|live| live.id), ", "));
            return Err(Failure::new(format!("Unknown broker id {id}")).or_hint(Some(hint)));
        }
        let mut current = placement(&self.existing(plan.topics()).await?);
        current.retain(|partition, _| plan.targets.contains_key(partition));
        if current.len() < plan.targets.len() {
            let missing = plan.targets.keys().filter(|partition| !current.contains_key(partition));
            return Err(unknown(format!("Unable to find partition: {}", join(missing, ", "))));
        }
        self.check_directories(plan).await?;
        let rollback = plan::to_json(&current, &self.directories(&current).await?);
        let advice = "Save this to use as the --reassignment-json-file option during rollback";
        self.console.println(format!("Current partition replica assignment\n\n{rollback}\n\n{advice}")).await?;

        if let Some(rate) = rate {
            self.console.println(MUST_VERIFY).await?;
            throttle::set(self.client, &throttle::moves(&ongoing, &current, &plan.targets), rate).await?;
            self.console.println(format!("The inter-broker throttle limit was set to {rate} B/s")).await?;
        }
        let targets = plan.targets.iter().map(|(key, replicas)| (key.clone(), Some(replicas.clone()))).collect();
        let outcomes = self.client.alter_reassignments(&targets, !self.options.has(KEEP_FACTOR)).await?;
        self.end_on_errors(&outcomes, |_| "Error reassigning partition(s):".to_owned()).await?;
        let (s, partitions) = (plural(targets.len()), join(targets.keys(), ","));
        let mut text = format!("Successfully started partition reassignment{s} for {partitions}\n");
        for ((broker, partition), path) in &plan.directories {
            text += &format!(
                "Successfully started moving log directory to {path} for replica {partition} with broker {broker} \n"
            );
        }
        Ok(self.console.print(text).await?)
    }

    async fn verify(&self, plan: &Plan) -> Result<(), Failure> {
        let ongoing = self.client.list_reassignments().await?;
        let topics = Vec::from_iter(plan.topics());
        if ongoing.is_empty() {
            // The controller may have ended a move that the broker we ask has yet to hear of.
            let is_done = |seen: &Metadata| {
                plan.targets.iter().all(|(key, target)| seen.partition(key).is_ok_and(|now| now.replicas == *target))
            };
            self.client.await_propagation(&topics, is_done).await;
        }
        let current = placement(&self.client.metadata(Some(&topics)).await?);
        let directories =
            if plan.directories.is_empty() { Directories::new() } else { self.directories(&current).await? };
        self.console.print(status(plan, &ongoing, &current, &directories)).await?;
        if ongoing.is_empty() { self.clear_throttles(plan).await } else { Ok(()) }
    }

    async fn cancel(&self, plan: &Plan) -> Result<(), Failure> {
        let ongoing = self.client.list_reassignments().await?.into_keys();
        let active: BTreeMap<_, _> =
            ongoing.filter(|key| plan.targets.contains_key(key)).map(|key| (key, None)).collect();
        if active.is_empty() {
            self.console.println("None of the specified partition reassignments are active.").await?;
        } else {
            let outcomes = self.client.alter_reassignments(&active, true).await?;
            self.end_on_errors(&outcomes, |s| format!("Error cancelling partition reassignment{s} for:")).await?;
            let (s, partitions) = (plural(active.len()), join(active.keys(), ","));
            self.console.println(format!("Successfully cancelled partition reassignment{s} for: {partitions}")).await?;
        }
        // About moves between directories. Kafka's tool does not end this line.
        self.console.print("None of the specified partition moves are active.").await?;
        self.clear_throttles(plan).await
    }

    async fn clear_throttles(&self, plan: &Plan) -> Result<(), Failure> {
        if self.options.has(PRESERVE_THROTTLES) {
            return Ok(());
        }
        let live = Vec::from_iter(self.client.metadata(Some(&[])).await?.brokers.iter().map(|broker| broker.id));
        throttle::clear(self.client, self.console, &live, plan).await
    }

    async fn end_on_errors(&self, outcomes: &Outcomes<()>, heading: impl Fn(&str) -> String) -> Result<(), Failure> {
        let errors = outcomes.iter().filter_map(|(key, outcome)| Some(format!("{key}: {}", outcome.as_ref().err()?)));
        let errors: Vec<String> = errors.collect();
        if errors.is_empty() {
            return Ok(());
        }
        self.console.println(format!("{}\n{}", heading(plural(errors.len())), errors.join("\n"))).await?;
        Err(Failure::Exit(1))
    }

    async fn existing(&self, topics: BTreeSet<&str>) -> Result<Metadata, Failure> {
        let metadata = self.client.metadata(Some(&Vec::from_iter(topics))).await?;
        match metadata.errors.keys().next() {
            Some(topic) => Err(unknown(format!("Topic {topic} not found."))),
            None => Ok(metadata),
        }
    }

    /// Where the live brokers among those of `placement` keep their replicas.
    async fn directories(&self, placement: &Placement) -> Result<Directories, Failure> {
        let mut directories = Directories::new();
        for broker in self.client.metadata(Some(&[])).await?.brokers {
            if placement.values().any(|replicas| replicas.contains(&broker.id)) {
                for dir in self.client.describe_log_dirs(broker.id).await? {
                    let held = dir.replicas.into_iter().filter(|replica| !replica.is_future);
                    directories.extend(held.map(|replica| ((broker.id, replica.partition), dir.path.clone())));
                }
            }
        }
        Ok(directories)
    }

    /// A rollback file names directories, so they are accepted wherever they can mean no move.
    async fn check_directories(&self, plan: &Plan) -> Result<(), Failure> {
        for (broker, path) in BTreeSet::from_iter(plan.directories.iter().map(|((broker, _), path)| (*broker, path))) {
            let paths = Vec::from_iter(self.client.describe_log_dirs(broker).await?.into_iter().map(|dir| dir.path));
            if paths != [path.as_str()] {
                let message =
                    format!("Cannot move replicas to {path} on broker {broker}, which has {}.", paths.join(", "));
                let hint = r#"This tool moves no replicas between directories. Write "any" in log_dirs."#;
                return Err(Failure::new(message).or_hint(Some(hint.to_owned())));
            }
        }
        Ok(())
    }
}

fn placement(metadata: &Metadata) -> Placement {
    let mut placement = Placement::new();
    for (name, topic) in &metadata.topics {
        let partitions = topic.partitions.iter();
        placement.extend(partitions.map(|found| (TopicPartition::new(name, found.partition), found.replicas.clone())));
    }
    placement
}

fn list(ongoing: &Ongoing) -> String {
    if ongoing.is_empty() {
        return "No partition reassignments found.\n".to_owned();
    }
    let part = |label: &str, ids: &[BrokerId]| {
        if ids.is_empty() { String::new() } else { format!(" {label}: {}.", join(ids, ",")) }
    };
    let mut text = "Current partition reassignments:\n".to_owned();
    for (partition, Reassignment { replicas, adding, removing }) in ongoing {
        let parts = [part("replicas", replicas), part("adding", adding), part("removing", removing)];
        text += &format!("{partition}:{}\n", parts.concat());
    }
    text
}

fn status(plan: &Plan, ongoing: &Ongoing, current: &Placement, directories: &Directories) -> String {
    let partitions = plan.targets.iter().map(|(partition, target)| match current.get(partition) {
        _ if ongoing.contains_key(partition) => {
            format!("Reassignment of partition {partition} is still in progress.\n")
        }
        Some(replicas) if replicas == target => format!("Reassignment of partition {partition} is completed.\n"),
        replicas => format!(
            "There is no active reassignment of partition {partition}, but replica set is {} rather than {}.\n",
            join(replicas.into_iter().flatten(), ","),
            join(target, ",")
        ),
    });
    let replicas = plan.directories.iter().map(|(key @ (broker, partition), target)| match directories.get(key) {
        Some(path) if path == target => format!("Reassignment of replica {partition}-{broker} completed successfully."),
        Some(path) => {
            format!("Partition {partition} on broker {broker} is not being moved from log dir {path} to {target}.")
        }
        None => format!(
            "Partition {partition} is not found in any live log dir on broker {broker}. There is likely an offline \
             log directory on the broker."
        ),
    });
    format!("Status of partition reassignment:\n{}{}\n", partitions.collect::<String>(), join(replicas, "\n"))
}

fn unknown(message: String) -> Failure {
    Failure::new(format!("org.apache.kafka.common.errors.UnknownTopicOrPartitionException: {message}"))
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
