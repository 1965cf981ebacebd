//! A client's settings, and the faults of TLS, logins, ACLs and quotas.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::json;

use crate::error::must;
use crate::options::{query, with};
use crate::{Cluster, Fault, Opt};

/// Takes out each `--user`, since anyone on the machine can read a command line.
pub(crate) fn split_users<'a>(all: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut flags, mut users, mut rest) = (Vec::new(), Vec::new(), all.iter().copied());
    while let Some(word) = rest.next() {
        match if word == "--user" { rest.next() } else { word.strip_prefix("--user=") } {
            Some(user) => users.push(user),
            None => flags.push(word),
        }
    }
    (flags, users)
}

impl Cluster {
    /// All that a client needs to connect as this user, or as the first. The names are librdkafka's.
    #[track_caller]
    pub fn client_config(&self, user: Option<&str>) -> BTreeMap<String, String> {
        self.client_config_with(user.map(Opt::User).as_slice())
    }

    /// As [`Self::client_config`], with options.
    #[track_caller]
    pub fn client_config_with(&self, options: &[Opt<'_>]) -> BTreeMap<String, String> {
        let mut settings = must(self.get(&query("client-config", json!({}), options)));
        serde_json::from_value(settings["librdkafka"].take()).expect("settings are texts")
    }

    /// Has a broker, or `all`, show one that is `expired`, `wrong-name`, `untrusted` or `rotated`, and closes its
    /// connections.
    #[track_caller]
    pub fn certificate(&self, target: impl Display, flaw: &str) -> Fault<'_> {
        self.certificate_with(target, flaw, &[])
    }

    /// As [`Self::certificate`], with options.
    #[track_caller]
    pub fn certificate_with(&self, target: impl Display, flaw: &str, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("certificate", with(json!({"target": target.to_string(), "flaw": flaw}), options))
    }

    /// Refuses a user's logins, and closes its connections.
    #[track_caller]
    pub fn revoke(&self, user: &str) -> Fault<'_> {
        self.revoke_with(user, &[])
    }

    /// As [`Self::revoke`], with options.
    #[track_caller]
    pub fn revoke_with(&self, user: &str, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("revoke", with(json!({"user": user}), options))
    }

    /// Takes an operation on a topic, such as `Write`, away from a user.
    #[track_caller]
    pub fn deny(&self, user: &str, operation: &str, topic: &str) -> Fault<'_> {
        self.inject("deny", json!({"user": user, "operation": operation, "topic": topic}))
    }

    /// Takes away from a user what the options name: a resource, and an operation or else all.
    #[track_caller]
    pub fn deny_with(&self, user: &str, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("deny", with(json!({"user": user}), options))
    }

    /// Sets the quota that the options describe.
    #[track_caller]
    pub fn quota_with(&self, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("quota", with(json!({}), options))
    }

    /// Lets a user write so many bytes a second to each broker, and read as many.
    #[track_caller]
    pub fn quota(&self, user: &str, rate: u64) -> Fault<'_> {
        self.inject("quota", json!({"user": user, "producer_byte_rate": rate, "consumer_byte_rate": rate}))
    }
}
