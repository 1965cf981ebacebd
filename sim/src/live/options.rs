//! Arguments that every way of starting nodes shares.

use tercet_settings::{Overrides, StaticSettings, Timing};

use crate::control::Error;

#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct SettingArgs {
    /// A broker setting, by Kafka's name; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// Short waits, or Kafka's own for testing a client's timeouts [default: fast]
    #[arg(long, env = "TERCET_TIMING", value_name = "fast|kafka", value_parser = timing)]
    pub timing: Option<Timing>,
}

impl SettingArgs {
    /// These settings on top of earlier ones, checked.
    pub(super) fn over(&self, timing: Timing, mut earlier: Overrides, brokers: u16) -> Result<StaticSettings, Error> {
        earlier.extend(self.set.iter().cloned());
        StaticSettings::new(self.timing.unwrap_or(timing), brokers, earlier).map_err(|e| Error::invalid(e.to_string()))
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in min.insync.replicas=1")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn timing(text: &str) -> Result<Timing, &'static str> {
    match text {
        "fast" => Ok(Timing::Fast),
        "kafka" => Ok(Timing::Kafka),
        _ => Err("choose fast or kafka"),
    }
}
