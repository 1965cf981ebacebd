//! What a row of the tables holds, and how a value is checked against it.

use crate::value::{Type, Value};
use crate::{OffsetReset, SettingError};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Definition {
    pub name: &'static str,
    pub kind: Type,
    pub default: Option<&'static str>,
    /// The default in fast timing, where that differs.
    pub fast_default: Option<&'static str>,
    pub valid: Valid,
    /// For a topic setting, the broker setting that supplies its default.
    pub broker_name: Option<&'static str>,
    /// Whether Kafka lets it change without a restart.
    pub dynamic: bool,
    /// It is described only where it is set.
    pub internal: bool,
    pub documentation: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Valid {
    Any,
    AtLeast(i64),
    /// Both ends included.
    Between(i64, i64),
    /// For a list, holds for each item.
    OneOf(&'static [&'static str]),
    /// In any case of letters.
    OneOfAnyCase(&'static [&'static str]),
    NotEmpty,
    OffsetReset,
    GzipLevel,
    ThrottledReplicas,
}

impl Definition {
    pub const fn new(name: &'static str, kind: Type, documentation: &'static str) -> Self {
        let valid = Valid::Any;
        Self {
            name,
            kind,
            default: None,
            fast_default: None,
            valid,
            broker_name: None,
            dynamic: false,
            internal: false,
            documentation,
        }
    }

    pub const fn default(self, text: &'static str) -> Self {
        Self { default: Some(text), ..self }
    }

    pub const fn fast(self, text: &'static str) -> Self {
        Self { fast_default: Some(text), ..self }
    }

    pub const fn valid(self, valid: Valid) -> Self {
        Self { valid, ..self }
    }

    pub const fn at_least(self, min: i64) -> Self {
        self.valid(Valid::AtLeast(min))
    }

    pub const fn on_broker(self, name: &'static str) -> Self {
        Self { broker_name: Some(name), ..self }
    }

    pub const fn same_on_broker(self) -> Self {
        self.on_broker(self.name)
    }

    pub const fn dynamic(self) -> Self {
        Self { dynamic: true, ..self }
    }

    pub const fn internal(self) -> Self {
        Self { internal: true, ..self }
    }

    /// Parses `text` and checks its range, failing in Kafka's words.
    pub fn check(&self, text: &str) -> Result<Value, SettingError> {
        let value = Value::parse(self.kind, text).map_err(|reason| self.invalid(text, reason))?;
        match (self.valid, &value) {
            (Valid::AtLeast(min), _) => self.check_range(&value, min, i64::MAX)?,
            (Valid::Between(min, max), _) => self.check_range(&value, min, max)?,
            (Valid::OneOf(choices), Value::String(choice)) => self.check_choice(choice, choices)?,
            (Valid::OneOfAnyCase(choices), Value::String(choice)) => {
                self.check_choice(&choice.to_lowercase(), choices)?
            }
            (Valid::OneOf(choices), Value::List(items)) => {
                for item in items {
                    if item.is_empty() {
                        return Err(SettingError::EmptyItem { name: self.name });
                    }
                    self.check_choice(item, choices)?;
                }
            }
            (Valid::NotEmpty, Value::String(text)) if text.is_empty() => {
                return Err(self.invalid(text, "String must be non-empty"));
            }
            (Valid::OffsetReset, Value::String(text)) if OffsetReset::parse(text).is_none() => {
                let reason = format!(
                    "Invalid value `{text}` for configuration {}. The value must be either 'earliest', 'latest' or of \
                     the format 'by_duration:<PnDTnHnMn.nS>'.",
                    self.name
                );
                return Err(self.invalid(text, reason));
            }
            (Valid::GzipLevel, Value::Integer(level)) if !matches!(level, -1 | 1..=9) => {
                return Err(self.invalid(level, "Value must be between 1 and 9 or equal to -1"));
            }
            (Valid::ThrottledReplicas, Value::List(items)) if !are_throttled_replicas(items) => {
                let reason = format!(
                    "{} must be the literal '*' or a list of replicas in the following format: \
                     [partitionId]:[brokerId],[partitionId]:[brokerId],...",
                    self.name
                );
                return Err(self.invalid(format!("[{}]", items.join(", ")), reason));
            }
            _ => {}
        }
        Ok(value)
    }

    fn check_range(&self, value: &Value, min: i64, max: i64) -> Result<(), SettingError> {
        let (below, above) = match *value {
            Value::Integer(number) => (number < min, number > max),
            Value::Double(number) => (number < min as f64, number > max as f64),
            _ => (false, false),
        };
        match (below, above) {
            (true, _) => Err(self.invalid(value, format!("Value must be at least {min}"))),
            (_, true) => Err(self.invalid(value, format!("Value must be no more than {max}"))),
            _ => Ok(()),
        }
    }

    fn check_choice(&self, choice: &str, choices: &[&str]) -> Result<(), SettingError> {
        if choices.contains(&choice) {
            return Ok(());
        }
        Err(self.invalid(choice, format!("String must be one of: {}", choices.join(", "))))
    }

    fn invalid(&self, value: impl ToString, reason: impl Into<String>) -> SettingError {
        SettingError::InvalidValue { name: self.name, value: value.to_string(), reason: reason.into() }
    }
}

fn are_throttled_replicas(items: &[String]) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_replica = |item: &str| item.split_once(':').is_some_and(|(left, right)| is_number(left) && is_number(right));
    items == ["*"] || items.iter().all(|item| item.is_empty() || is_replica(item))
}
