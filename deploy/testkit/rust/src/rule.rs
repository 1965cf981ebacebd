use std::fmt::Display;
use std::time::Duration;

use serde_json::{Value, json};

/// Which requests to interfere with, and how. It needs one of `error`, `delay`, `hold`, `throttle`, `drop_request`
/// and `drop_response`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rule(pub(crate) Value);

impl Rule {
    /// Matches the requests of an API, such as `Produce`.
    pub fn on(api: &str) -> Self {
        Self(json!({"api": api}))
    }

    /// Only at this broker.
    pub fn broker(self, target: impl Display) -> Self {
        self.with("broker", json!(target.to_string()))
    }

    /// Only for this topic.
    pub fn topic(self, topic: &str) -> Self {
        self.with("topic", json!(topic))
    }

    /// Only for this group.
    pub fn group(self, group: &str) -> Self {
        self.with("group", json!(group))
    }

    /// Only requests that name this transactional id.
    pub fn transactional_id(self, transactional_id: &str) -> Self {
        self.with("transactional_id", json!(transactional_id))
    }

    /// Only from this client.
    pub fn client_id(self, client_id: &str) -> Self {
        self.with("client_id", json!(client_id))
    }

    /// Only from this user.
    pub fn user(self, user: &str) -> Self {
        self.with("user", json!(user))
    }

    /// Lets the first so many matches at each broker pass.
    pub fn skip(self, count: u64) -> Self {
        self.with("skip", json!(count))
    }

    /// Fires at most so often at each broker.
    pub fn times(self, count: u64) -> Self {
        self.with("times", json!(count))
    }

    /// Counts `skip` and `times` over all brokers together.
    pub fn cluster_wide(self) -> Self {
        self.with("cluster_wide", json!(true))
    }

    /// Only for this partition of the topic.
    pub fn partition(self, number: i32) -> Self {
        self.with("partition", json!(number))
    }

    /// Only so many in a hundred, at random.
    pub fn percent(self, percent: u8) -> Self {
        self.with("percent", json!(percent))
    }

    /// Keeps the request until the rule is healed.
    pub fn hold(self) -> Self {
        self.with("hold", json!(true))
    }

    /// Answers with this throttle time, and reads nothing more from the connection until it is over.
    pub fn throttle(self, time: Duration) -> Self {
        self.with("throttle_ms", json!(time.as_millis()))
    }

    /// Answers with an error, such as `NOT_ENOUGH_REPLICAS`.
    pub fn error(self, name: &str) -> Self {
        self.with("error", json!(name))
    }

    /// Carries the request out before answering with the error, or before holding the answer.
    pub fn after_apply(self) -> Self {
        self.with("after_apply", json!(true))
    }

    /// Waits before carrying the request out.
    pub fn delay(self, delay: Duration) -> Self {
        self.with("delay_ms", json!(delay.as_millis()))
    }

    /// Closes the connection.
    pub fn drop_request(self) -> Self {
        self.with("drop_request", json!(true))
    }

    /// Carries the request out, and closes the connection.
    pub fn drop_response(self) -> Self {
        self.with("drop_response", json!(true))
    }

    fn with(mut self, name: &str, value: Value) -> Self {
        self.0[name] = value;
        self
    }
}
