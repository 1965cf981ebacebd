use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, ProducerId, Uuid, Warp};
use tercet_security::SharedMap;
use tercet_security::acl::Acl;
use tercet_security::quota::Quota;
use tercet_security::sasl::scram::Credential;
use tercet_security::sasl::token::Token;
use tercet_settings::Overrides;

use super::{Image, Partition, Registration, Topic};

/// Records that were committed together, and take effect together.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub offset: u64,
    pub records: Vec<Record>,
}

/// One change. Each holds the whole new value, so applying it needs no rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Cluster {
        id: Uuid,
        #[serde(default)]
        log_id: Uuid,
    },
    Broker(Registration),
    UnregisterBroker {
        id: BrokerId,
    },
    Topic(Topic),
    /// Replaces a partition, or adds the topic's next one.
    Partition {
        topic_id: Uuid,
        number: i32,
        state: Partition,
    },
    RemoveTopic {
        id: Uuid,
    },
    /// Replaces all of a resource's dynamic settings.
    Configs {
        resource: ConfigResource,
        configs: Overrides,
    },
    /// Replaces all of a group's settings.
    GroupConfigs {
        group: String,
        configs: Overrides,
    },
    /// Replaces all settings of a subscription to clients' metrics.
    ClientMetricsConfigs {
        name: String,
        configs: Overrides,
    },
    ProducerIds {
        next: ProducerId,
    },
    Warp(Warp),
    Acl {
        acl: Acl,
        is_present: bool,
    },
    /// Replaces all of a user's SCRAM credentials.
    Credentials {
        user: String,
        credentials: Vec<Credential>,
    },
    /// Replaces all of an entity's quotas.
    Quota(Quota),
    /// `None` removes it.
    Token {
        id: String,
        token: Option<Token>,
    },
    SeededUser {
        user: String,
        revision: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigResource {
    Cluster,
    Broker(BrokerId),
    Topic(Uuid),
}

impl Image {
    pub fn apply_commit(&mut self, commit: &Commit) {
        commit.records.iter().for_each(|record| self.apply(record));
        self.offset = commit.offset;
    }

    /// Applies one record and leaves the offset alone. A record for a topic that is gone changes nothing.
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Cluster { id, log_id } => (self.cluster_id, self.log_id) = (Some(*id), *log_id),
            Record::Broker(registration) => drop(self.brokers.insert(registration.id, registration.clone())),
            Record::UnregisterBroker { id } => {
                self.brokers.remove(id);
                self.unregistered_brokers.insert(*id);
            }
            Record::Topic(topic) => {
                self.topic_names.insert(topic.id, topic.name.clone());
                self.topics.insert(topic.name.clone(), Arc::new(topic.clone()));
                self.topics_created += 1;
            }
            Record::Partition { topic_id, number, state } => {
                let Some(topic) = self.topic_mut(*topic_id) else { return };
                match usize::try_from(*number) {
                    Ok(index) if index < topic.partitions.len() => topic.partitions[index] = state.clone(),
                    Ok(index) if index == topic.partitions.len() => topic.partitions.push(state.clone()),
                    _ => {}
                }
            }
            Record::RemoveTopic { id } => {
                if let Some(name) = self.topic_names.remove(id) {
                    self.topics.remove(&name);
                    Arc::make_mut(&mut self.deleted_topics).insert(*id);
                }
            }
            Record::Configs { resource, configs } => {
                if let Some(stored) = self.configs_mut(*resource) {
                    stored.clone_from(configs);
                }
            }
            Record::GroupConfigs { group, configs } => {
                set(&mut self.group_configs, group, Some(configs).filter(|it| !it.is_empty()))
            }
            Record::ClientMetricsConfigs { name, configs } => {
                set(&mut self.client_metrics_configs, name, Some(configs).filter(|it| !it.is_empty()))
            }
            Record::ProducerIds { next } => self.next_producer_id = *next,
            Record::Warp(warp) => Arc::make_mut(&mut self.warps).0.push(*warp),
            Record::Acl { acl, is_present: true } => Arc::make_mut(&mut self.security).acls.insert(acl.clone()),
            Record::Acl { acl, is_present: false } => Arc::make_mut(&mut self.security).acls.remove(acl),
            Record::Credentials { user, credentials } => {
                set(&mut Arc::make_mut(&mut self.security).scram, user, Some(credentials).filter(|it| !it.is_empty()))
            }
            Record::Quota(quota) => Arc::make_mut(&mut self.security).quotas.set(quota.clone()),
            Record::Token { id, token } => set(&mut Arc::make_mut(&mut self.security).tokens, id, token.as_ref()),
            Record::SeededUser { user, revision } => {
                set(&mut Arc::make_mut(&mut self.security).seeded_users, user, revision.as_ref())
            }
        }
    }

    fn topic_mut(&mut self, id: Uuid) -> Option<&mut Topic> {
        self.topics.get_mut(self.topic_names.get(&id)?).map(Arc::make_mut)
    }

    fn configs_mut(&mut self, resource: ConfigResource) -> Option<&mut Overrides> {
        match resource {
            ConfigResource::Cluster => Some(&mut self.cluster_configs),
            ConfigResource::Broker(id) => Some(self.broker_configs.entry(id).or_default()),
            ConfigResource::Topic(id) => self.topic_mut(id).map(|topic| &mut topic.configs),
        }
    }
}

fn set<T: Clone>(all: &mut SharedMap<String, T>, name: &str, value: Option<&T>) {
    match value {
        Some(value) => all.insert_mut(name.to_owned(), value.clone()),
        None => _ = all.remove_mut(name),
    }
}
