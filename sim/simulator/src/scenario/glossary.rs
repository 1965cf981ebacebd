//! The settings that a scenario uses, each with its meaning and its default.

use serde::Serialize;
use tercet_settings::{Described, Layers, Overrides, StaticSettings, Timing, shown};
use tercet_shell::terminal;

use super::{Exit, Scenario};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Meaning {
    pub name: &'static str,
    /// In the order in which the scenario gives them.
    pub values: Vec<String>,
    pub meaning: &'static str,
    /// What it would be in this cluster if the scenario did not set it.
    pub default: Option<String>,
    /// Where Kafka's default is another.
    pub kafka_default: Option<String>,
}

impl Scenario {
    pub fn settings_used(&self) -> Vec<Meaning> {
        let own = &self.cluster.settings;
        // With one broker, the defaults for replication are Kafka's too.
        let (defaults, kafkas) = (described(own.brokers, own.timing), described(1, Timing::Kafka));
        let lines = self.steps.iter().flat_map(|step| &step.lines);
        // A line that must fail sets nothing.
        let lines = lines.filter(|line| !matches!(line.expect.exit, Exit::Code(1..)));
        let given = own.overrides.clone().into_iter();
        let mut used: Vec<Meaning> = Vec::new();
        for (name, value) in given.chain(lines.flat_map(|line| assignments(&line.text))) {
            let value = shown(&name, &value).to_owned();
            match used.iter_mut().find(|known| known.name == name) {
                Some(known) if known.values.contains(&value) => {}
                Some(known) => known.values.push(value),
                None => used.extend(defaults.iter().zip(&kafkas).find(|(it, _)| it.name == name).map(|(it, kafka)| {
                    let kafka_default = kafka.value.clone().filter(|_| kafka.value != it.value);
                    let (values, default) = (vec![value], it.value.as_deref().map(readable));
                    Meaning { name: it.name, values, meaning: it.documentation, default, kafka_default }
                })),
            }
        }
        used
    }
}

/// Kafka writes "no limit" as the largest number that there is.
fn readable(value: &str) -> String {
    if value.parse().is_ok_and(|number: f64| number >= i64::MAX as f64) { "no limit" } else { value }.to_owned()
}

/// Every topic and broker setting, in a cluster of this size to which nothing was given.
fn described(brokers: u16, timing: Timing) -> Vec<Described> {
    const HIDDEN: &str = "internal.segment.bytes";
    let plain = StaticSettings { timing, brokers, ..StaticSettings::default() };
    let layers = Layers::from(&plain);
    // Kafka lists this one only for a topic that has it.
    let mut all = layers.describe_topic(&Overrides::from([(HIDDEN.to_owned(), "1048576".to_owned())]));
    all.iter_mut().filter(|it| it.name == HIDDEN).for_each(|it| it.value = None);
    all.extend(layers.describe_broker());
    all
}

/// Each `KEY=VALUE` after an option that takes settings, also in a list such as `a=1,b=[x,y]`.
fn assignments(line: &str) -> Vec<(String, String)> {
    const OPTIONS: [&str; 3] = ["--config", "--add-config", "--set"];
    let (words, mut found) = (terminal::words(line), Vec::new());
    let lists = words.iter().enumerate().filter_map(|(index, word)| match word.split_once('=') {
        Some((option, list)) if OPTIONS.contains(&option) => Some(list),
        _ => words.get(index + 1).filter(|_| OPTIONS.contains(&word.as_str())).map(String::as_str),
    });
    for mut list in lists {
        while let Some((name, rest)) = list.split_once('=') {
            let end = rest.find('=').and_then(|next| rest[..next].rfind(',')).unwrap_or(rest.len());
            found.push((name.to_owned(), rest[..end].trim_matches(['[', ']']).to_owned()));
            list = rest[end..].trim_start_matches(',');
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_found_in_the_cluster_and_in_lines() {
        let scenario = Scenario::parse(
            r#"
            version = 1
            title = "T"
            cluster.settings."replica.lag.time.max.ms" = 800
            [[step]]
            title = "S"
            run = [
              "topics --create --topic t --config cleanup.policy=compact,delete --config retention.ms=5|cat",
              "topics --create --topic u --config=min.insync.replicas=3",
              "configs --alter --topic t --add-config 'cleanup.policy=[delete],retention.ms=5' | grep segment.ms=1",
            ]"#,
            crate::scenario::Location::nowhere(),
        );
        let brief = |it: Meaning| format!("{} {:?} {:?} {:?}", it.name, it.values, it.default, it.kafka_default);
        let expected = [
            r#"replica.lag.time.max.ms ["800"] Some("2000") Some("30000")"#,
            r#"cleanup.policy ["compact,delete", "delete"] Some("delete") None"#,
            r#"retention.ms ["5"] Some("604800000") None"#,
            r#"min.insync.replicas ["3"] Some("2") Some("1")"#,
        ];
        assert_eq!(Vec::from_iter(scenario.unwrap().settings_used().into_iter().map(brief)), expected);
    }
}
