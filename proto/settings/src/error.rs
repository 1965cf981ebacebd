/// Why a setting was refused. Where Kafka would refuse it too, the text is Kafka's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("Invalid value {value} for configuration {name}: {reason}")]
    InvalidValue { name: &'static str, value: String, reason: String },

    #[error("Configuration '{name}' values must not be empty.")]
    EmptyItem { name: &'static str },

    #[error("Unknown topic config name: {name}")]
    UnknownTopicSetting { name: String },

    #[error("Unknown group config name: {name}")]
    UnknownGroupSetting { name: String },

    #[error("Unknown client metrics configuration: {name}")]
    UnknownClientMetricsSetting { name: String },

    #[error("Invalid value {0} for interval.ms, interval must be between 100 and 3600000 (1 hour)")]
    PushInterval(String),

    #[error("Illegal client matching pattern: {0}")]
    ClientPattern(String),

    #[error("{name} must be {relation} {other}")]
    OutOfBounds { name: &'static str, relation: &'static str, other: &'static str },

    #[error("conflict topic config setting min.compaction.lag.ms ({min}) > max.compaction.lag.ms ({max})")]
    CompactionLags { min: i64, max: i64 },

    #[error(
        "Tiered Storage functionality is disabled in the broker. Topic cannot be configured with remote log storage."
    )]
    NoTieredStorage,

    #[error("{reason}: [{names}]")]
    NotDynamic { reason: &'static str, names: String },

    #[error("{error}; {hint}")]
    Mistyped { error: Box<SettingError>, hint: &'static str },

    #[error("{}", tercet_text::mistakes(.0))]
    Several(Vec<SettingError>),

    #[error("unknown broker setting {name:?}; {}", suggest(*.nearest))]
    UnknownBrokerSetting { name: String, nearest: Option<&'static str> },

    #[error("{name} is a topic setting; {}", redirect(*.broker_name))]
    TopicSettingOnBroker { name: &'static str, broker_name: Option<&'static str> },

    #[error("Tercet decides {name} itself; {instead}")]
    Reserved { name: String, instead: &'static str },

    #[error("{shorter} ({shorter_ms}) must be less than {longer} ({longer_ms}); change one of them")]
    WaitsOutOfOrder { shorter: &'static str, shorter_ms: i64, longer: &'static str, longer_ms: i64 },
}

impl SettingError {
    pub(crate) fn all(mut errors: Vec<Self>) -> Result<(), Self> {
        if errors.len() > 1 { Err(Self::Several(errors)) } else { errors.pop().map_or(Ok(()), Err) }
    }
}

fn suggest(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("did you mean {name}?"),
        None => "docs/settings.md lists them all".to_owned(),
    }
}

fn redirect(broker_name: Option<&str>) -> String {
    match broker_name {
        Some(name) => format!("to make it the default for all topics, set {name}"),
        None => "give it to a topic with `topics --create --config`".to_owned(),
    }
}
