//! Hints and warnings about settings, for standard error. Kafka's tools give none.

use tercet_settings::{
    Overrides, SettingError, check_static, has_no_effect, nearest_group_setting, nearest_topic_setting, topic_name_for,
    validate_topic,
};

use super::failure::Failure;
use crate::Error;

const UNKNOWN_NAME: &str = "Unknown topic config name: ";
const SEGMENT_TOO_SMALL: &str = "for configuration segment.bytes: Value must be at least";

/// Whether a cluster started with `--lenient` might take what this error refuses.
pub fn lenient_may_allow(error: &SettingError) -> bool {
    match error {
        SettingError::UnknownTopicSetting { name } => topic_name_for(name).is_some(),
        other => other.to_string().contains(SEGMENT_TOO_SMALL),
    }
}

/// Adds a hint to the refusal of a topic's settings. It goes by Kafka's words, since the code is always the same.
pub fn explain(failure: Failure, settings: &Overrides) -> Failure {
    let check =
        |name: &str, text: &str| validate_topic(&[(name.to_owned(), text.to_owned())].into()).map(|_| String::new());
    explain_by(failure, settings, check)
}

/// A broker names only the first mistake, so the others are found with `check`.
pub fn explain_by(
    failure: Failure,
    settings: &Overrides,
    check: fn(&str, &str) -> Result<String, SettingError>,
) -> Failure {
    let message = failure.to_string();
    let is_refusal = settings.keys().any(|name| message.contains(name));
    let others = settings.iter().filter(|(name, _)| is_refusal && !message.contains(*name));
    let others = others.filter_map(|(name, text)| check(name, text).err()).map(|error| {
        let hint = hint_for(&error.to_string(), settings).map(|hint| format!(". {hint}"));
        format!("Also: {error}{}", hint.unwrap_or_default())
    });
    let hints = Vec::from_iter(hint_for(&message, settings).into_iter().chain(others));
    failure.or_hint((!hints.is_empty()).then(|| hints.join("\n")))
}

fn hint_for(message: &str, settings: &Overrides) -> Option<String> {
    if message.contains(SEGMENT_TOO_SMALL) {
        return Some(
            "For small segments, set internal.segment.bytes or segment.ms, or close a segment with `tercet roll`. \
             A cluster started with `tercet up --lenient` allows segment.bytes under 1 MiB, as Kafka did before 4.0."
                .to_owned(),
        );
    }
    let refused = settings.iter().filter(|(name, _)| message.contains(&format!(" for configuration {name}:")));
    if let Some(hint) = refused.filter_map(|(_, value)| tercet_text::typing_hint(value)).next() {
        return Some(format!("Check the value: {hint}."));
    }
    if let Some((refusal, choices)) = message.split_once(": String must be one of: ") {
        let (value, _name) = refusal.strip_prefix("Invalid value ")?.rsplit_once(" for configuration ")?;
        return nearest(&value.to_lowercase(), choices.split(", ")).map(|near| format!("Did you mean {near}?"));
    }
    if let Some(name) = message.strip_prefix("Unknown group config name: ") {
        let all = "`tercet configs --describe --all --group GROUP` lists the settings of a group.";
        return Some(nearest_group_setting(name).map_or(all.to_owned(), |near| format!("Did you mean {near}?")));
    }
    let name = message.strip_prefix(UNKNOWN_NAME).filter(|name| settings.contains_key(*name))?;
    Some(match (topic_name_for(name), nearest_topic_setting(name)) {
        (Some(right), _) => {
            let unit = if name.ends_with(".hours") || name.ends_with(".minutes") { ", in milliseconds" } else { "" };
            format!(
                "{name} is a broker's setting; on a topic it is called {right}{unit}. \
                 A cluster started with `tercet up --lenient` accepts either name."
            )
        }
        (None, Some(near)) => format!("Did you mean {near}?"),
        (None, None) => "`tercet configs --describe --all --topic TOPIC` lists the settings of a topic.".to_owned(),
    })
}

pub fn produce_hint(error: &Error) -> Option<&'static str> {
    error.to_string().contains("Compacted topic cannot accept message without key").then_some(
        "Compaction keeps the last record of each key, so every record needs one: add \
         `--reader-property parse.key=true --reader-property key.separator=:` and write key:value. \
         A cluster started with `tercet up --lenient` accepts records without keys.",
    )
}

/// A line for each setting that was accepted and changes nothing.
pub fn topic_warnings(settings: &Overrides) -> String {
    settings.keys().filter(|name| has_no_effect(name)).map(|name| no_effect(name)).collect()
}

/// As [`topic_warnings`]. Kafka's brokers accept any name, unlike ours, so a misspelt one is a warning too.
pub fn broker_warnings(settings: &Overrides) -> String {
    let warning = |(name, value): (&String, &String)| match check_static(name, value) {
        _ if has_no_effect(name) => Some(no_effect(name)),
        Err(error @ (SettingError::UnknownBrokerSetting { .. } | SettingError::TopicSettingOnBroker { .. })) => {
            Some(format!("Warning: this has no effect in Tercet: {error}\n"))
        }
        _ => None,
    };
    settings.iter().filter_map(warning).collect()
}

fn no_effect(name: &str) -> String {
    format!("Warning: {name} is accepted, but has no effect in Tercet.\n")
}

/// A line for each property that a tool does not read. Kafka's tools pass over these in silence.
pub fn unread(properties: &Overrides, known: &[&[&str]]) -> String {
    let known = known.concat();
    let warning = |name: &String| {
        let suggestion =
            nearest(name, known.iter().copied()).map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        format!("Warning: the property {name} is ignored.{suggestion}\n")
    };
    let is_read =
        |name: &str| known.contains(&name) || known.contains(&"client.id") && tercet_security::is_client_setting(name);
    properties.keys().filter(|name| !is_read(name)).map(warning).collect()
}

fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = known.map(|known| (strsim::damerau_levenshtein(&known.to_lowercase(), typed), known));
    distances.min().filter(|(distance, _)| *distance <= 2).map(|(_, near)| near)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(name: &str, value: &str) -> Overrides {
        Overrides::from([(name.to_owned(), value.to_owned())])
    }

    #[test]
    fn a_hint_names_the_right_way_and_lenient_only_where_that_helps() {
        for (name, value, right_way, lenient) in [
            ("log.segment.bytes", "1048576", "called segment.bytes.", true),
            ("log.retention.hours", "1", "retention.ms, in milliseconds", true),
            ("segment.bytes", "1000", "internal.segment.bytes", true),
            ("retention.sm", "1", "Did you mean retention.ms?", false),
            ("cleanup.policy", "delete,compcat", "Did you mean compact?", false),
            ("colour", "red", "--describe --all", false),
        ] {
            let error = tercet_settings::validate_topic(&one(name, value)).unwrap_err();
            let hint = hint_for(&error.to_string(), &one(name, value)).unwrap();
            assert!(hint.contains(right_way), "{hint}");
            assert_eq!((hint.contains("--lenient"), lenient_may_allow(&error)), (lenient, lenient), "{name}");
        }
    }

    #[test]
    fn settings_that_change_nothing_are_pointed_out() {
        assert!(topic_warnings(&one("local.retention.ms", "1")).contains("no effect"));
        assert!(broker_warnings(&one("retention.ms", "1")).contains("set log.retention.ms"));
        assert_eq!(broker_warnings(&one("log.retention.ms", "1")), "");
        assert!(unread(&one("print.keys", "true"), &[&["print.key"]]).contains("Did you mean print.key?"));
    }
}
