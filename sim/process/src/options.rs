//! Arguments that every way of starting nodes shares.

use std::path::Path;

use tercet_api::Error;
use tercet_settings::{StaticSettings, Timing};
use tercet_text::units;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SettingArgs {
    /// A broker setting, by Kafka's name; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = units::parse_setting)]
    pub set: Vec<(String, String)>,
    /// Short waits, or Kafka's own for testing a client's timeouts [default: fast]
    #[arg(long, env = "TERCET_TIMING", value_name = "fast|kafka", value_parser = timing)]
    pub timing: Option<Timing>,
    /// Allow what tutorials show and Kafka refuses: keyless records on a compacted topic, a broker's name for a
    /// topic setting, and segments under 1 MiB
    #[arg(long)]
    pub lenient: bool,
}

impl SettingArgs {
    /// These settings on top of earlier ones, checked.
    pub fn over(&self, mut settings: StaticSettings) -> Result<StaticSettings, Error> {
        settings.overrides.extend(self.set.iter().cloned());
        settings.overrides = settings.overrides.into_iter().map(with_absolute_path).collect();
        settings.timing = self.timing.unwrap_or(settings.timing);
        settings.lenient |= self.lenient;
        let StaticSettings { timing, brokers, overrides, lenient } = settings;
        StaticSettings::new(timing, brokers, overrides)
            .map(|s| StaticSettings { lenient, ..s })
            .map_err(|error| Error::invalid(error.to_string()))
    }
}

/// A later start, or a command, may be run from another directory.
pub(super) fn with_absolute_path(setting: (String, String)) -> (String, String) {
    beside(Path::new(""), setting)
}

/// A setting that names a file is taken to mean one in `dir`.
pub(super) fn beside(dir: &Path, (name, value): (String, String)) -> (String, String) {
    let (prefix, path) = match value.trim().strip_prefix("file:") {
        Some(path) if name.trim_end().ends_with("endpoint.url") && !path.starts_with('/') => ("file:", path),
        _ if name.trim_end().ends_with("store.location") => ("", value.trim()),
        _ => return (name, value),
    };
    if path.is_empty() {
        return (name, value);
    }
    let absolute = std::path::absolute(dir.join(path)).map(|path| format!("{prefix}{}", path.display()));
    (name, absolute.unwrap_or(value))
}

fn timing(text: &str) -> Result<Timing, &'static str> {
    match text {
        "fast" => Ok(Timing::Fast),
        "kafka" => Ok(Timing::Kafka),
        _ => Err("choose fast or kafka"),
    }
}
