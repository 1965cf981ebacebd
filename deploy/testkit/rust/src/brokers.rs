//! Adding, removing and restarting nodes.

use std::fmt::Display;

use serde_json::json;

use crate::error::must;
use crate::options::with;
use crate::waits::broker_id;
use crate::{BrokerId, Cluster, Opt};

impl Cluster {
    /// Starts one more broker, and returns its id.
    #[track_caller]
    pub fn add_broker(&self, options: &[Opt<'_>]) -> BrokerId {
        broker_id(&must(self.post("add-broker", with(json!({}), options)))["id"]).expect("a broker has an id")
    }

    /// Takes a broker out for good. It must have no replicas, unless [`Opt::Drain`] is to move them first.
    #[track_caller]
    pub fn remove_broker(&self, target: impl Display, options: &[Opt<'_>]) {
        must(self.post("remove-broker", with(json!({"target": target.to_string()}), options)));
    }

    /// Stops nodes, or `all`, and starts them again.
    #[track_caller]
    pub fn restart(&self, target: impl Display, options: &[Opt<'_>]) {
        must(self.post("restart", with(json!({"target": target.to_string()}), options)));
    }
}
