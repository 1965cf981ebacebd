//! Creating, in the background, the missing topics that Metadata and FindCoordinator ask for.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::{ErrorCode, pb};

use super::Call;

/// Topics beyond this many are left for the client's next attempt.
const CREATING_MAX: usize = 1000;

/// The topics that this broker has asked the controller to create, so that it asks once for each.
#[derive(Default)]
pub(super) struct AutoCreation {
    creating: Mutex<BTreeSet<String>>,
}

impl AutoCreation {
    pub fn begin<'a>(self: &Arc<Self>, call: &Call<'_>, names: impl Iterator<Item = &'a str>) {
        let names: Vec<String> = {
            let mut creating = self.creating.lock();
            // The other internal topics belong to features that are not built.
            let names = names.filter(|name| !is_internal_topic(name) || call.broker.coordinator_topic(name).is_some());
            let names = names.map(str::to_owned);
            names.filter(|name| creating.len() < CREATING_MAX && creating.insert(name.clone())).collect()
        };
        if names.is_empty() {
            return;
        }
        let with_defaults = |name: &String| {
            let plain =
                || pb::NewTopic { name: name.clone(), partitions: -1, replication_factor: -1, ..Default::default() };
            call.broker.coordinator_topic(name).unwrap_or_else(plain)
        };
        let request =
            pb::CreateTopicsRequest { topics: names.iter().map(with_defaults).collect(), validate_only: false };
        let (this, broker, deadline) = (self.clone(), call.broker.clone(), call.controller_deadline());
        call.broker.host.spawn(async move {
            match broker.controller.ask(request, deadline).await {
                Ok(response) => response.topics.iter().for_each(warn_if_refused),
                Err(failure) => tracing::warn!(?names, %failure, "cannot create topics that a client asked for"),
            }
            this.creating.lock().retain(|name| !names.contains(name));
        });
    }
}

fn warn_if_refused(topic: &pb::CreatedTopic) {
    if let Some(failure) =
        topic.failure.as_ref().filter(|failure| failure.error_code() != ErrorCode::TOPIC_ALREADY_EXISTS)
    {
        tracing::warn!(topic = topic.name, %failure, "cannot create a topic that a client asked for");
    }
}
