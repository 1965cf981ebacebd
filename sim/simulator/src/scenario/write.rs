//! A scenario as a file that a person would want to edit.

use std::time::Duration;

use tercet_security::acl::{Acl, ResourceType};
use tercet_security::quota::{Entity, Quota};
use tercet_settings::{Overrides, Timing, shown};
use tercet_shell::terminal;
use tercet_supervisor::SeededTopic;
use tercet_text::units;
use toml::Value;

use super::{CTRL_C, ClusterSpec, Exit, Line, Prediction, Scenario, Step, VERSION};

/// Keys and values, in the order in which they are written. What has its default is left out.
#[derive(Default)]
struct Pairs(Vec<String>);

impl Scenario {
    pub fn to_toml(&self) -> String {
        let head = Pairs::default()
            .with("version", Some(VERSION))
            .with("title", Some(&*self.title))
            .prose("summary", &self.summary)
            .prose("takeaway", &self.takeaway)
            .with("exact_timing", self.exact_timing.as_deref())
            .with("seed", self.seed.and_then(|seed| i64::try_from(seed).ok()));
        let mut sections = vec![head.0.join("\n")];
        sections.extend(cluster(&self.cluster));
        let simulation = self.simulation.as_ref().and_then(|spec| toml::to_string(spec).ok());
        sections.extend(simulation.map(|pairs| format!("[trial]\n{}", pairs.trim_end())));
        sections.extend(self.steps.iter().map(step));
        sections.join("\n\n") + "\n"
    }
}

fn cluster(
    ClusterSpec { controllers, racks, settings, security, contents }: &ClusterSpec,
) -> impl Iterator<Item = String> {
    let default = ClusterSpec::default();
    let shape = Pairs::default()
        .with("brokers", (settings.brokers != default.settings.brokers).then_some(i64::from(settings.brokers)))
        .with("controllers", (*controllers != default.controllers).then_some(i64::from(*controllers)))
        .list("racks", racks)
        .with("timing", (settings.timing == Timing::Kafka).then_some("kafka"))
        .with("lenient", settings.lenient.then_some(true))
        .with("tls", security.tls.then_some(true))
        .with("mtls", security.mtls.then_some(true))
        .with("sasl", security.sasl.then_some(true))
        .with("acls", security.acls.then_some(true))
        // Without their passwords, which the seed then gives.
        .list("users", &Vec::from_iter(security.named_users().into_iter().flatten().map(|(name, _)| name.to_owned())));
    let tables = [("[cluster]", shape), ("[cluster.settings]", overrides(&settings.overrides))].into_iter();
    let tables = tables.chain(contents.topics.iter().flat_map(topic));
    let tables = tables.chain(contents.acls.iter().map(|it| ("[[cluster.acl]]", acl(it))));
    let tables = tables.chain(contents.quotas.iter().map(|it| ("[[cluster.quota]]", quota(it))));
    tables.filter(|(_, pairs)| !pairs.0.is_empty()).map(|(head, pairs)| format!("{head}\n{}", pairs.0.join("\n")))
}

fn overrides(settings: &Overrides) -> Pairs {
    settings.iter().fold(Pairs::default(), |pairs, (name, value)| {
        pairs.with(&Value::from(name.as_str()).to_string(), Some(shown(name, value)))
    })
}

/// With its records, so that the file needs no other.
fn topic(SeededTopic { topic, records, .. }: &SeededTopic) -> [(&'static str, Pairs); 2] {
    let pairs = Pairs::default()
        .with("name", Some(&*topic.name))
        .with("partitions", topic.partitions)
        .with("replication_factor", topic.replication_factor.map(i32::from))
        .list("records", &Vec::from_iter(records.iter().filter_map(|it| serde_json::to_string(it).ok())));
    [("[[cluster.topic]]", pairs), ("[cluster.topic.settings]", overrides(&topic.configs))]
}

fn acl(acl: &Acl) -> Pairs {
    let pairs =
        Pairs::default().with("user", Some(&*acl.principal)).list("operations", &[format!("{:?}", acl.operation)]);
    let pairs = match acl.resource_type {
        ResourceType::Cluster => pairs.with("cluster", Some(true)),
        other => pairs.with(&other.flag().replace('-', "_"), Some(&*acl.name)),
    };
    pairs
        .with("prefixed", acl.is_prefixed.then_some(true))
        .with("deny", (!acl.allows).then_some(true))
        .with("host", (acl.host != "*").then_some(&*acl.host))
}

fn quota(Quota { entity: Entity { user, client_id, ip }, rates }: &Quota) -> Pairs {
    let parts = [("user", user), ("client_id", client_id), ("ip", ip)].into_iter();
    let pairs = parts.fold(Pairs::default(), |pairs, (key, name)| {
        pairs.with(key, name.as_deref().map(|name| if name.is_empty() { "*" } else { name }))
    });
    rates.iter().fold(pairs, |pairs, (key, &rate)| pairs.with(&key.to_string(), Some(rate)))
}

fn step(step: &Step) -> String {
    let head = Pairs::default().with("title", Some(&*step.title)).prose("text", &step.text).span("at", step.at);
    let mut head = head.with("moment", step.moment.as_deref());
    if let Some(Prediction { question, choices, answer }) = &step.prediction {
        head = head.prose("ask", question).list("choices", choices).with("answer", Some(i64::from(*answer)));
    }
    let lines: String = step.lines.iter().map(|it| format!("  {},\n", line(it))).collect();
    format!("[[step]]\n{}\nrun = [\n{lines}]", head.0.join("\n"))
}

fn line(Line { text, say, at, terminal, expect, .. }: &Line) -> String {
    let exit = match expect.exit {
        Exit::Any => Some(Value::from("any")),
        Exit::Code(0) if terminal.is_none() || text == CTRL_C || terminal::check(text).is_ok() => None,
        Exit::Code(code) => Some(Value::from(i64::from(code))),
    };
    let pairs = Pairs::default()
        .span("at", *at)
        .with("terminal", terminal.map(i64::from))
        .prose("say", say)
        .with("line", Some(&**text))
        .with("exit", exit)
        .list("shows", &expect.shows)
        .list("lacks", &expect.lacks)
        .list("matches", &expect.matches)
        .with("prints", expect.prints.as_deref())
        .span("within", expect.within);
    if pairs.0.len() == 1 { Value::from(&**text).to_string() } else { format!("{{ {} }}", pairs.0.join(", ")) }
}

impl Pairs {
    fn with(mut self, key: &str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| format!("{key} = {}", value.into())));
        self
    }

    fn prose(self, key: &str, text: &str) -> Self {
        self.with(key, (!text.is_empty()).then_some(text))
    }

    fn span(self, key: &str, duration: Option<Duration>) -> Self {
        self.with(key, duration.map(units::span))
    }

    fn list(self, key: &str, texts: &[String]) -> Self {
        self.with(key, (!texts.is_empty()).then(|| texts.to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::library;
    use super::*;
    use crate::scenario::{Location, Mistake};

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Scenario, Mistake> {
        Scenario::parse(bytes, Location::nowhere())
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        for built_in in library::all() {
            let scenario = parse(built_in.text).unwrap();
            assert_eq!(parse(scenario.to_toml()).as_ref(), Ok(&scenario), "{}", built_in.name);
        }
    }
}
