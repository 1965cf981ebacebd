//! Creating a topic for a caller that has no Kafka client.

use std::time::Duration;

use tercet_admin::NewTopic;

use super::status::partition_status;
use super::survey::Survey;
use super::{Cluster, conditions};
use crate::commands::Attached;
use crate::control::{CreateTopic, Error, TopicCreated};

const CREATE_LIMIT: Duration = Duration::from_secs(30);

impl Cluster {
    pub async fn create_topic(&self, request: CreateTopic) -> Result<TopicCreated, Error> {
        let CreateTopic { name, partitions, replication_factor, assignment, configs } = request;
        if !assignment.is_empty() && (partitions.is_some() || replication_factor.is_some()) {
            return Err(Error::invalid(
                "an assignment takes the place of partitions and replication_factor; give one or the other",
            ));
        }
        let topic = NewTopic { name: name.clone(), partitions, replication_factor, assignment, configs };
        let (client, cannot) =
            (Attached::in_process(self).client(self.host()), format!("cannot create the topic {name:?}"));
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
        let served = |survey: &Survey| match survey.image.topics.contains_key(&name) {
            true => Ok(conditions::brokers_behind(survey)),
            false => Ok(vec![format!("{name} is not in the metadata")]),
        };
        let survey = self.wait_until("the brokers to serve the topic", CREATE_LIMIT, served).await?;
        let partitions = survey.topic(&name)?.numbered().map(|(number, state)| partition_status(&name, number, state));
        Ok(TopicCreated { partitions: partitions.collect(), topic: name, created })
    }
}
