//! What a properties file and the environment say, by Kafka's names.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use tercet_api::Error;
use tercet_host::Disk;
use tercet_host::live::LiveDisk;
use tercet_settings::{Overrides, SettingError, check_static, has_no_effect, properties};

const FILE_BYTES_MAX: u64 = 1 << 20;

/// These place a node in its cluster. All else is a broker setting.
const PLACING: [&str; 16] = [
    "advertised.listeners",
    "broker.id",
    "cluster.id",
    "controller.listener.names",
    "controller.quorum.bootstrap.servers",
    "controller.quorum.voters",
    "inter.broker.listener.name",
    "listener.security.protocol.map",
    "listeners",
    "log.dir",
    "log.dirs",
    "metadata.log.dir",
    "node.id",
    "process.roles",
    "tercet.brokers",
    "tercet.rpc.port",
];

#[derive(Default)]
pub(super) struct Given {
    pub settings: Overrides,
    /// Each value with where it came from.
    placing: BTreeMap<String, (String, String)>,
    /// The names that have no effect, each with the one that may have been meant.
    unused: BTreeMap<String, Option<&'static str>>,
    mistakes: Vec<String>,
}

impl Given {
    pub fn gather(file: Option<&Path>) -> Result<Self, Error> {
        let mut given = Self::default();
        if let Some(path) = file {
            let bad = |why: &dyn Display| Error::invalid(format!("cannot read {}: {why}", path.display()));
            let content = LiveDisk.read(path, FILE_BYTES_MAX).map_err(|error| bad(&error))?;
            for (name, value) in properties::parse(content).map_err(|error| bad(&error))? {
                given.add(name, &value, path.display());
            }
        }
        for (variable, value) in std::env::vars_os() {
            if let Some((variable, value)) = variable.to_str().zip(value.to_str())
                && let Some(name) = name_of(variable).filter(|_| !value.is_empty())
            {
                given.add(name, value, variable);
            }
        }
        given.checked()
    }

    /// Like Kafka, it goes on after a name that it does not know, so that Kafka's own files work.
    pub fn add(&mut self, name: String, value: &str, source: impl Display) {
        let value = value.trim().to_owned();
        if PLACING.contains(&name.as_str()) {
            let hint = tercet_text::typing_hint(&value);
            self.mistakes.extend(hint.map(|hint| format!("{source}: {name} cannot be {value}: {hint}")));
            self.placing.insert(name, (value, source.to_string()));
            return;
        }
        match check_static(&name, &value) {
            Err(SettingError::UnknownBrokerSetting { nearest: meant, .. })
            | Err(SettingError::TopicSettingOnBroker { broker_name: meant, .. }) => _ = self.unused.insert(name, meant),
            Err(SettingError::Reserved { .. }) => _ = self.unused.insert(name, None),
            Err(error) => self.mistakes.push(format!("{source}: {error}")),
            Ok(value) => {
                self.unused.extend(has_no_effect(&name).then(|| (name.clone(), None)));
                self.settings.insert(name, value);
            }
        }
    }

    pub fn checked(self) -> Result<Self, Error> {
        if self.mistakes.is_empty() { Ok(self) } else { Err(Error::invalid(tercet_text::mistakes(&self.mistakes))) }
    }

    pub fn get<T, E: Display>(&self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, Error> {
        let Some((value, source)) = self.placing.get(name).filter(|(value, _)| !value.is_empty()) else {
            return Ok(None);
        };
        parse(value).map(Some).map_err(|why| Error::invalid(format!("{source}: {name} cannot be {value:?}: {why}")))
    }

    pub fn or<T, E: Display>(
        &self,
        stronger: Option<T>,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        stronger.map_or_else(|| self.get(name, parse), |value| Ok(Some(value)))
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        let items = self.placing.get(name).into_iter().flat_map(|(value, _)| value.split(','));
        items.map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let named = self.unused.iter().map(|(name, meant)| match meant {
            Some(meant) => format!("{} (did you mean {meant}?)", name.escape_debug()),
            None => name.escape_debug().to_string(),
        });
        let named = Vec::from_iter(named).join(", ");
        let unknown = (!named.is_empty()).then(|| format!("warning: these settings have no effect here: {named}"));
        let both = "hint: process.roles has both roles, and each is a process here: run `tercet broker` and `tercet \
                    controller` with the same settings";
        unknown.into_iter().chain((self.list("process.roles").len() > 1).then(|| both.to_owned())).collect()
    }
}

/// As the images of Apache Kafka and of Bitnami read their variables. Those for scripts and the JVM are left out.
fn name_of(variable: &str) -> Option<String> {
    let name = if variable == "CLUSTER_ID" { variable } else { variable.strip_prefix("KAFKA_")? };
    let name = name.strip_prefix("CFG_").unwrap_or(name);
    let is_setting = !name.ends_with("OPTS") && !name.starts_with("JMX_") && !["HOME", "VERSION"].contains(&name);
    is_setting.then(|| name.to_lowercase().replace("___", "-").replace('_', ".").replace("..", "_"))
}
