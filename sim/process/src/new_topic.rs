//! Topics that are to exist from the start.

use std::str::FromStr;

use tercet_admin::NewTopic;
use tercet_api::Error;
use tercet_host::Host;
use tercet_shell::commands::Attached;

/// `NAME[:PARTITIONS]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: Option<i32>,
}

/// The controller would refuse a bad name too, but only after the cluster had been started for it.
impl FromStr for TopicSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, partitions) = text.split_once(':').map_or((text, None), |(name, count)| (name, Some(count)));
        if tercet_settings::check_topic_name(name).is_err() {
            return Err("a topic's name is up to 249 ASCII letters, digits, dots, underscores and dashes");
        }
        let count = |text: &str| {
            text.parse().ok().filter(|&count| count > 0).ok_or("write 1 or more partitions, as in orders:3")
        };
        Ok(Self { name: name.to_owned(), partitions: partitions.map(count).transpose()? })
    }
}

impl From<&TopicSpec> for NewTopic {
    fn from(spec: &TopicSpec) -> Self {
        Self { partitions: spec.partitions, ..Self::new(&spec.name) }
    }
}

/// Creates a topic, unless one of that name exists.
pub async fn create(host: &Host, cluster: &Attached, topic: &NewTopic) -> Result<(), Error> {
    match cluster.client(host).create_topic(topic).await {
        Err(error) if error.name() != Some("TOPIC_ALREADY_EXISTS") => {
            Err(Error::failed(format!("cannot create the topic {}: {error}", topic.name)))
        }
        _ => Ok(()),
    }
}
