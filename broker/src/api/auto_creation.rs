//! Creating, in the background, the missing topics that Metadata, FindCoordinator and streams groups ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_proto::{ErrorCode, pb};

use super::Call;

/// Topics beyond this many are left for the client's next attempt.
const CREATING_MAX: usize = 1000;

/// The topics that this broker has asked the controller to create, so that it asks once for each.
#[derive(Default)]
pub(super) struct AutoCreation {
    creating: Mutex<BTreeSet<String>>,
    /// Why the last attempt at each failed.
    failures: Mutex<BTreeMap<String, String>>,
}

impl AutoCreation {
    pub fn begin<'a>(self: &Arc<Self>, call: &Call<'_>, names: impl Iterator<Item = &'a str>) {
        let with_defaults = |name: &str| {
            let plain =
                || pb::NewTopic { name: name.into(), partitions: -1, replication_factor: -1, ..Default::default() };
            call.broker.coordinator_topic(name).unwrap_or_else(plain)
        };
        self.create(call, names.map(with_defaults));
    }

    pub fn create(self: &Arc<Self>, call: &Call<'_>, topics: impl Iterator<Item = pb::NewTopic>) {
        let topics: Vec<pb::NewTopic> = {
            let mut creating = self.creating.lock();
            topics.filter(|topic| creating.len() < CREATING_MAX && creating.insert(topic.name.clone())).collect()
        };
        if topics.is_empty() {
            return;
        }
        let names = Vec::from_iter(topics.iter().map(|topic| topic.name.clone()));
        let (this, broker, deadline) = (self.clone(), call.broker.clone(), call.controller_deadline());
        call.broker.host.spawn(async move {
            match broker
                .controller
                .ask(pb::CreateTopicsRequest { topics, validate_only: false, requester: None }, deadline)
                .await
            {
                Ok(response) => response.topics.into_iter().for_each(|topic| this.note(topic)),
                Err(failure) => tracing::warn!(?names, %failure, "cannot create topics that a client asked for"),
            }
            this.creating.lock().retain(|name| !names.contains(name));
        });
    }

    pub fn last_failure(&self, topic: &str) -> Option<String> {
        self.failures.lock().get(topic).cloned()
    }

    fn note(&self, topic: pb::CreatedTopic) {
        let mut failures = self.failures.lock();
        failures.remove(&topic.name);
        if let Some(failure) = topic.failure.filter(|failure| failure.error_code() != ErrorCode::TOPIC_ALREADY_EXISTS) {
            tracing::warn!(topic = topic.name, %failure, "cannot create a topic that a client asked for");
            if failures.len() == CREATING_MAX {
                failures.pop_first();
            }
            failures.insert(topic.name, failure.message.unwrap_or_default());
        }
    }
}
