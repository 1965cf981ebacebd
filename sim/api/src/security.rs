//! What the control API is asked, and answers, about logins and ACLs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct ClientConfigQuery {
    /// One that was given to `up --user` [default: the first]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER [default: PLAIN with TLS, and else SCRAM-SHA-256]
    #[arg(long, value_name = "NAME")]
    pub mechanism: Option<String>,
    /// If the brokers have several [default: the first]
    #[arg(long, value_name = "NAME")]
    pub listener: Option<String>,
}

/// What a client needs, in three forms. Each may hold a password or a key.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClientSettings {
    /// Null if it does not log in.
    pub user: Option<String>,
    /// The listener asks for a login or a certificate, and Tercet has none to give.
    pub lacks_login: bool,
    /// By the names of Java's client. It names no file.
    pub java: BTreeMap<String, String>,
    /// By librdkafka's names. On a virtual cluster it lacks the files of TLS.
    pub librdkafka: BTreeMap<String, String>,
    /// librdkafka's as KAFKA_* variables, and Java's as Spring's.
    pub env: BTreeMap<String, String>,
}

impl ClientSettings {
    /// librdkafka's tools read no escapes.
    pub fn librdkafka_file(&self) -> String {
        self.librdkafka.iter().map(|(name, value)| format!("{name}={value}\n")).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct LeastAclsQuery {
    /// Only this user's [default: all but Tercet's own]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Also cover what was refused
    #[arg(long)]
    pub refused: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeastAcls {
    pub grants: Vec<Grant>,
    /// How many more `refused` would cover.
    pub refused_left_out: usize,
    /// Why some may be missing. Empty if none is.
    pub gaps: Vec<String>,
}

/// What one principal needs on one resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub principal: String,
    /// As in TOPIC.
    pub resource_type: String,
    pub name: String,
    /// As in READ.
    pub operations: Vec<String>,
    /// The line for a shell that adds them.
    pub command: String,
}
