//! Creating a topic for a caller that has no Kafka client.

use std::time::Duration;

use tercet_admin::NewTopic;
use tercet_api::{CreateTopic, Error, Serve, TopicCreated};
use tercet_ids::{BrokerId, Uuid};
use tercet_proto::metadata::{Partition, Topic};
use tercet_settings::{Layers, StaticSettings};

use super::status::partition_status;
use super::survey::Survey;
use super::{Cluster, conditions};

const CREATE_LIMIT: Duration = Duration::from_secs(30);

impl Serve<CreateTopic> for Cluster {
    async fn serve(&self, request: CreateTopic) -> Result<TopicCreated, Error> {
        let CreateTopic { name, partitions, replication_factor, assignment, configs } = request;
        if !assignment.is_empty() && (partitions.is_some() || replication_factor.is_some()) {
            return Err(Error::invalid(
                "an assignment takes the place of partitions and replication_factor; give one or the other",
            ));
        }
        let topic = NewTopic { name: name.clone(), partitions, replication_factor, assignment, configs };
        let client = self.client();
        let cannot = format!("cannot create the topic {name:?}");
        let created = match self.host().timeout(CREATE_LIMIT, client.create_topic(&topic)).await {
            Ok(Ok(_)) => true,
            Ok(Err(error)) if error.name() == Some("TOPIC_ALREADY_EXISTS") => false,
            Ok(Err(error)) if error.code().is_some() && !error.is_retriable() => {
                return Err(Error::invalid(format!("{cannot}: {error}")));
            }
            Ok(Err(error)) => return Err(Error::unavailable(format!("{cannot}: {error}"))),
            Err(_) => {
                return Err(Error::unavailable(format!(
                    "{cannot}: no broker confirmed it in time; see `tercet status`"
                )));
            }
        };
        let survey = self.served(&name).await?;
        if !created {
            self.require_shape(&survey, &topic)?;
        }
        let partitions = survey.topic(&name)?.numbered().map(|(number, state)| partition_status(&name, number, state));
        Ok(TopicCreated { partitions: partitions.collect(), topic: name, created })
    }
}

impl Cluster {
    /// `None` if there is no such topic.
    pub async fn topic_id(&self, name: &str) -> Option<Uuid> {
        self.survey().await.image.topics.get(name).map(|topic| topic.id)
    }

    async fn served(&self, name: &str) -> Result<Survey, Error> {
        let served = |survey: &Survey| match survey.image.topics.contains_key(name) {
            true => Ok(conditions::brokers_behind(survey)),
            false => Ok(vec![format!("{name} is not in the metadata")]),
        };
        self.wait_until("the brokers to serve the topic", CREATE_LIMIT, served).await
    }

    /// Those from which a new topic takes its defaults.
    pub(super) fn controller_settings(&self) -> StaticSettings {
        self.layout().controllers.values().next().map(|it| it.settings.clone()).unwrap_or_default()
    }

    /// How a topic that exists is not as `wanted` says.
    pub(super) fn differences(&self, survey: &Survey, wanted: &NewTopic) -> Result<Vec<String>, Error> {
        let (found, fixed) = (survey.topic(&wanted.name)?, self.controller_settings());
        let mut differences = placement_differences(found, wanted);
        differences.extend(setting_differences(found, wanted, survey.image.settings(&fixed, None))?);
        Ok(differences)
    }

    pub(super) fn require_shape(&self, survey: &Survey, wanted: &NewTopic) -> Result<(), Error> {
        let (name, differences) = (&wanted.name, self.differences(survey, wanted)?);
        if differences.is_empty() {
            return Ok(());
        }
        Err(Error::unavailable(format!(
            "the topic {name:?} exists already, and {}; delete it first, or use another name",
            differences.join(", and ")
        )))
    }
}

/// What `wanted` leaves open may be anything.
fn placement_differences(found: &Topic, wanted: &NewTopic) -> Vec<String> {
    // During a reassignment, the replicas that a partition is to keep.
    let kept = |it: &Partition| Vec::from_iter(it.replicas.iter().copied().filter(|id| !it.removing.contains(id)));
    let assignment: Vec<Vec<BrokerId>> = found.partitions.iter().map(kept).collect();
    let mut differences = Vec::new();
    if let Some(count) = wanted.partitions.filter(|&count| usize::try_from(count) != Ok(assignment.len())) {
        differences.push(format!("its partition count is {}, not {count}", assignment.len()));
    }
    if let Some(factor) = wanted.replication_factor
        && let Some(other) = assignment.iter().find(|replicas| usize::try_from(factor) != Ok(replicas.len()))
    {
        differences.push(format!("its replication factor is {}, not {factor}", other.len()));
    }
    if !wanted.assignment.is_empty() && wanted.assignment != assignment {
        let shown = |assignment| serde_json::to_string(assignment).unwrap_or_default();
        differences.push(format!("its assignment is {}, not {}", shown(&assignment), shown(&wanted.assignment)));
    }
    differences
}

/// Compares the values in force, so a setting may come from a default, or be spelled another way.
fn setting_differences(found: &Topic, wanted: &NewTopic, layers: Layers<'_>) -> Result<Vec<String>, Error> {
    let wanted_settings = layers.fixed.validate_topic(&wanted.configs, &found.configs);
    let wanted_settings = wanted_settings
        .map_err(|error| Error::invalid(format!("cannot create the topic {:?}: {error}", wanted.name)))?;
    let in_force = layers.describe_topic(&found.configs);
    let difference = |(name, value): (String, String)| {
        let has = in_force.iter().find(|setting| setting.name == name).and_then(|setting| setting.value.as_deref());
        (has != Some(&value)).then(|| format!("its {name} is {}, not {value}", has.unwrap_or("unset")))
    };
    Ok(wanted_settings.into_iter().filter_map(difference).collect())
}
