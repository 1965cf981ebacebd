//! `topics --create`.

use kafka_protocol::ResponseError;
use tercet_ids::BrokerId;
use tercet_settings::{Overrides, SettingError};

use super::flags::{CONFIG, IF_NOT_EXISTS, PARTITIONS, REPLICA_ASSIGNMENT, REPLICATION_FACTOR, TOPIC};
use crate::tools::failure::Failure;
use crate::tools::options::Options;
use crate::tools::table::join;
use crate::tools::{advice, java};
use crate::{Client, Console, NewTopic};

const COLLISION_WARNING: &str = "WARNING: Due to limitations in metric names, topics with a period ('.') or \
    underscore ('_') could collide. To avoid issues it is best to use either, but not both.";

pub async fn run(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let request = Request::read(options)?;
    check_configs(&request.configs, client).await.map_err(|failure| advice::explain(failure, &request.configs))?;
    if request.name.contains(['.', '_']) {
        console.println(COLLISION_WARNING).await?;
    }
    let topic = request.check()?;
    match client.create_topic(&topic).await {
        Ok(_) => {
            console.println(format!("Created topic {}.", topic.name)).await?;
            console.eprint(advice::topic_warnings(&topic.configs)).await;
            Ok(())
        }
        Err(error) if error.is(ResponseError::TopicAlreadyExists) && options.has(IF_NOT_EXISTS) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Kafka's tool checks settings before all else. What only a lenient cluster takes is put to the cluster.
async fn check_configs(configs: &Overrides, client: &Client) -> Result<(), Failure> {
    match tercet_settings::validate_topic(configs) {
        // Whether there is tiered storage is for the cluster to say.
        Ok(_) | Err(SettingError::NoTieredStorage) => Ok(()),
        Err(error) if advice::lenient_may_allow(&error) => Ok(client.validate_topic_configs(configs).await?),
        Err(error) => Err(Failure::new(error.to_string())),
    }
}

/// The topic as it was typed. Kafka finds some mistakes before it prints its warning, and some after.
struct Request {
    name: String,
    partitions: Option<i32>,
    replication_factor: Option<i32>,
    assignment: Vec<Vec<BrokerId>>,
    configs: Overrides,
}

impl Request {
    fn read(options: &Options) -> Result<Self, Failure> {
        Ok(Self {
            name: options.value(TOPIC)?.unwrap_or_default().to_owned(),
            partitions: options.parsed(PARTITIONS)?,
            replication_factor: options.parsed(REPLICATION_FACTOR)?,
            assignment: assignment(options.value(REPLICA_ASSIGNMENT)?.unwrap_or_default())?,
            configs: configs(options)?,
        })
    }

    fn check(self) -> Result<NewTopic, Failure> {
        let Self { name, partitions, replication_factor, assignment, configs } = self;
        let narrow = |factor: i32| {
            let factor = i16::try_from(factor).ok().filter(|&factor| factor >= 1);
            factor.ok_or_else(|| Failure::new("The replication factor must be between 1 and 32767 inclusive"))
        };
        let replication_factor = replication_factor.map(narrow).transpose()?;
        if partitions.is_some_and(|partitions| partitions < 1) {
            return Err(Failure::new("The partitions must be greater than 0"));
        }
        if name.is_empty() {
            return Err(Failure::new("The given topic name '' cannot be represented in a request."));
        }
        Ok(NewTopic { name, partitions, replication_factor, assignment, configs })
    }
}

pub fn assignment(text: &str) -> Result<Vec<Vec<BrokerId>>, Failure> {
    let mut partitions: Vec<Vec<BrokerId>> = Vec::new();
    if text.is_empty() {
        return Ok(partitions);
    }
    for (partition, list) in java::split(text, ',').into_iter().enumerate() {
        let broker = |id: &str| id.parse().map_err(|_| Failure::new(format!("For input string: \"{id}\"")));
        let replicas: Vec<BrokerId> =
            java::split(list, ':').into_iter().map(str::trim).map(broker).collect::<Result<_, _>>()?;
        let mut sorted = replicas.clone();
        sorted.sort_unstable();
        let repeated: Vec<_> = sorted.chunk_by(|a, b| a == b).filter_map(|run| run.get(1).copied()).collect();
        if !repeated.is_empty() {
            let repeated = join(&repeated, ",");
            return Err(Failure::new(format!("Partition replica lists may not contain duplicate entries: {repeated}")));
        }
        if partitions.first().is_some_and(|first| first.len() != replicas.len()) {
            let replicas = join(&replicas, ", ");
            return Err(Failure::new(format!("Partition {partition} has different replication factor: [{replicas}]")));
        }
        partitions.push(replicas);
    }
    Ok(partitions)
}

fn configs(options: &Options) -> Result<Overrides, Failure> {
    let mut configs = Overrides::new();
    for pair in options.values(CONFIG) {
        let [name, value] = java::split(pair.trim_end(), '=')[..] else {
            return Err(Failure::new(
                "requirement failed: Invalid topic config: all configs to be added must be in the format \"key=val\".",
            ));
        };
        configs.insert(name.trim().to_owned(), value.trim().to_owned());
    }
    Ok(configs)
}

#[cfg(test)]
mod tests {
    use super::super::flags::parse;
    use super::*;

    fn check(rest: &str) -> Result<NewTopic, String> {
        Request::read(&parse(&format!("--topic t {rest}"))).and_then(Request::check).map_err(|error| error.to_string())
    }

    #[test]
    fn an_assignment_lists_each_partitions_brokers() {
        assert_eq!(assignment("1 : 2,3:1,").unwrap(), [[BrokerId(1), BrokerId(2)], [BrokerId(3), BrokerId(1)]]);
    }

    #[test]
    fn mistakes_are_worded_as_kafka_words_them() {
        let not_a_pair =
            r#"requirement failed: Invalid topic config: all configs to be added must be in the format "key=val"."#;
        for (rest, message) in [
            ("--partitions 0", "The partitions must be greater than 0"),
            ("--partitions abc", "Cannot parse argument 'abc' of option partitions"),
            ("--replication-factor 40000", "The replication factor must be between 1 and 32767 inclusive"),
            ("--config retention.ms=", not_a_pair),
            ("--config cleanup.policy=a=b", not_a_pair),
            ("--replica-assignment 1:1", "Partition replica lists may not contain duplicate entries: 1"),
            ("--replica-assignment 1:2,3", "Partition 1 has different replication factor: [3]"),
            ("--replica-assignment 1:a", r#"For input string: "a""#),
        ] {
            assert_eq!(check(rest), Err(message.to_owned()));
        }
    }
}
