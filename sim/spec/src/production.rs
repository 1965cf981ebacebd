//! Taking from a production broker's properties what a cluster here can use.

use std::path::Path;

use tercet_api::Error;
use tercet_host::Disk;
use tercet_settings::{Overrides, SettingError, check_static, has_no_effect, properties};
use tercet_text::{LIST_ITEM, printable};

const FILE_BYTES_MAX: u64 = 1 << 20;
/// These go with the production listeners, keys and passwords. An authorizer alone would deny everything.
const SECURITY: [&str; 6] =
    ["ssl.", "sasl.", "listener.name.", "authorizer.", "principal.builder.", "delegation.token.secret"];

#[derive(Debug, Default)]
pub struct Production {
    pub settings: Overrides,
    /// Names the settings that do not apply here, if there are any. It has none of their values.
    pub warning: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Unknown,
    Placeholder,
    Security,
    Placing,
    NoEffect,
}

impl Production {
    pub fn open(path: &Path, disk: &dyn Disk) -> Result<Self, Error> {
        let file = printable(&path.display().to_string());
        let bad = |why: &dyn std::fmt::Display| Error::invalid(format!("cannot read {file}: {why}"));
        let bytes = disk.read(path, FILE_BYTES_MAX).map_err(|error| bad(&error))?;
        let (mut settings, mut left_out, mut mistakes) = (Overrides::new(), Vec::new(), Vec::new());
        for (name, (value, line)) in properties::parse_with_lines(bytes).map_err(|error| bad(&error))? {
            match sort(&name, &value) {
                Ok(Ok(value)) => drop(settings.insert(name, value)),
                Ok(Err((reason, Some(meant)))) => {
                    left_out.push((reason, format!("{name} (line {line}; did you mean {meant}?)")))
                }
                // It may be a line of a key or a password that was pasted.
                Ok(Err((Reason::Unknown, None))) if !looks_like_a_setting(&name) => {
                    left_out.push((Reason::Unknown, format!("line {line}")))
                }
                Ok(Err((reason, None))) => left_out.push((reason, name)),
                Err(error) => mistakes.push((line, format!("{file}:{line}: {error}"))),
            }
        }
        if !mistakes.is_empty() {
            mistakes.sort();
            let mistakes = Vec::from_iter(mistakes.into_iter().map(|(_, text)| text));
            return Err(Error::invalid(tercet_text::mistakes(&mistakes)));
        }
        left_out.sort();
        let groups = left_out.chunk_by(|a, b| a.0 == b.0).map(|group| {
            let names = Vec::from_iter(group.iter().map(|(_, name)| printable(name))).join(", ");
            format!("{LIST_ITEM}{}: {names}", group[0].0.text())
        });
        let groups = String::from_iter(groups);
        let warning = (!groups.is_empty()).then(|| format!("some settings in {file} do not apply here{groups}"));
        Ok(Self { settings, warning })
    }
}

fn looks_like_a_setting(name: &str) -> bool {
    name.contains('.') && name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || "._-".contains(it))
}

/// The value to use, or why there is none and which name may have been meant.
type Sorted = Result<String, (Reason, Option<&'static str>)>;

fn sort(name: &str, value: &str) -> Result<Sorted, SettingError> {
    let reason = match check_static(name, value) {
        Err(SettingError::Reserved { .. }) => Reason::Placing,
        _ if name == "broker.rack" => Reason::Placing,
        _ if SECURITY.iter().any(|start| name.starts_with(start)) => Reason::Security,
        Err(SettingError::UnknownBrokerSetting { nearest: meant, .. })
        | Err(SettingError::TopicSettingOnBroker { broker_name: meant, .. }) => {
            return Ok(Err((Reason::Unknown, meant)));
        }
        _ if has_no_effect(name) => Reason::NoEffect,
        _ if value.contains("${") || value.contains("{{") => Reason::Placeholder,
        checked => return checked.map(Ok),
    };
    Ok(Err((reason, None)))
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Self::Unknown => "not settings of a Kafka 4.3 broker",
            Self::Placeholder => "their values are placeholders, so give them with --set",
            Self::Security => "security comes from --tls, --sasl and --acls",
            Self::Placing => "Tercet places its own nodes, by --brokers, --racks, --port and --dir",
            Self::NoEffect => "they have no effect",
        }
    }
}
