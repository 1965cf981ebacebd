//! The settings of TLS, SASL, ACLs and quotas.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::table::{self, BROKER, LISTENER_PREFIX};
use crate::{Layers, Overrides, Type};

pub const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
/// What Kafka prints in the place of a password.
pub const HIDDEN: &str = "[hidden]";

/// Those that all of a node's listeners share. It holds no secret.
#[derive(Clone, Debug, PartialEq)]
pub struct SecuritySettings {
    /// `None` if ACLs are not enforced.
    pub authorizer: Option<AuthorizerSettings>,
    pub failed_authentication_delay: Duration,
    pub token_expiry_check_interval: Duration,
    pub token_expiry_ms: i64,
    pub token_lifetime_max_ms: i64,
    pub quota_window: QuotaWindow,
    pub controller_quota_window: QuotaWindow,
    /// `None` for no limit.
    pub connection_rate_max: Option<f64>,
    pub connections_per_ip_max: usize,
    pub connections_max_by_ip: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AuthorizerSettings {
    pub super_users: BTreeSet<String>,
    pub allows_if_no_acl: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuotaWindow {
    pub samples: u32,
    pub sample: Duration,
}

impl QuotaWindow {
    pub fn whole(self) -> Duration {
        self.sample * self.samples
    }
}

impl Layers<'_> {
    pub(crate) fn security(&self) -> SecuritySettings {
        let read = |name| self.broker_value(name);
        let text = |name| read(name).text().unwrap_or_default();
        let window = |samples, seconds| QuotaWindow {
            samples: read(samples).int().unsigned_abs(),
            sample: Duration::from_secs(read(seconds).unsigned()),
        };
        let authorizer = || AuthorizerSettings {
            super_users: text("super.users").split(';').map(|it| it.trim().to_owned()).collect(),
            allows_if_no_acl: text("allow.everyone.if.no.acl.found") == "true",
        };
        let exception = |pair: &str| {
            let (host, count) = pair.rsplit_once(':')?;
            Some((host.trim().replace("localhost", "127.0.0.1"), count.trim().parse().ok()?))
        };
        let connection_rate = read("max.connection.creation.rate").int();
        SecuritySettings {
            authorizer: (!text("authorizer.class.name").is_empty()).then(authorizer),
            failed_authentication_delay: read("connection.failed.authentication.delay.ms").wait(),
            token_expiry_check_interval: read("delegation.token.expiry.check.interval.ms").wait(),
            token_expiry_ms: read("delegation.token.expiry.time.ms").long(),
            token_lifetime_max_ms: read("delegation.token.max.lifetime.ms").long(),
            quota_window: window("quota.window.num", "quota.window.size.seconds"),
            controller_quota_window: window("controller.quota.window.num", "controller.quota.window.size.seconds"),
            connection_rate_max: (connection_rate < i32::MAX).then_some(connection_rate.into()),
            connections_per_ip_max: read("max.connections.per.ip").size(),
            connections_max_by_ip: text("max.connections.per.ip.overrides").split(',').filter_map(exception).collect(),
        }
    }

    /// The TLS and SASL settings of one listener, secrets included, with its prefix taken off.
    pub fn security_of(&self, listener: &str, has_sasl: bool) -> Overrides {
        // As in Kafka, a listener with SASL asks for a certificate only if its own setting says so.
        let rows = BROKER.values().filter(|row| table::is_of_a_listener(row));
        let rows = rows.filter(|row| !has_sasl || row.name != "ssl.client.auth");
        let shared = rows.filter_map(|row| Some((row.name.to_owned(), self.broker_value(row.name).text()?)));
        let prefix = format!("{LISTENER_PREFIX}{}.", listener.to_lowercase());
        let given = [&self.fixed.overrides, self.cluster, self.broker].into_iter().flatten();
        let own = given.filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?.to_owned(), value.clone())));
        shared.chain(own).collect()
    }
}

pub fn is_secret(name: &str) -> bool {
    table::broker(name).is_some_and(|row| row.kind == Type::Password)
}

/// A setting's value, as it may be printed.
pub fn shown<'a>(name: &str, value: &'a str) -> &'a str {
    if is_secret(name) { HIDDEN } else { value }
}
