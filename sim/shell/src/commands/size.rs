//! `size`: how much disk a topic needs. This is arithmetic, and needs no cluster.

use std::time::Duration;

use serde::Serialize;
use tercet_admin::Console;
use tercet_api::Error;
use tercet_text::{counted, units};

use super::{Failure, Format};

const DAY_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// How much is written in a day, after compression, as in 40GB
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    per_day: u64,
    /// The topic's retention.ms
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = units::parse_duration)]
    retention: Duration,
    /// How many replicas each partition has
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    replication_factor: u16,
    /// How many partitions share the writes evenly
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    partitions: u32,
    /// The topic's segment.bytes
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = units::parse_size)]
    segment_bytes: u64,
    /// The topic's segment.ms
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = units::parse_duration)]
    segment_time: Duration,
    #[command(flatten)]
    format: Format,
}

/// Over all replicas, except for the segment.
#[derive(Debug, PartialEq, Eq, Serialize)]
struct Estimate {
    /// What lies within the retention.
    bytes: u64,
    /// What a segment holds when it rolls, by size or by time.
    segment_bytes: u64,
    /// A segment goes only once its newest record has expired, so each replica holds up to one more.
    overshoot_bytes: u64,
    peak_bytes: u64,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<(), Failure> {
        let estimate = self.estimate()?;
        self.format.print(console, &estimate, || self.describe(&estimate)).await
    }

    fn estimate(&self) -> Result<Estimate, Error> {
        if self.segment_bytes == 0 || self.segment_time.is_zero() {
            return Err(Error::invalid("a segment cannot be empty; give --segment-bytes and --segment-time above 0"));
        }
        let written_in = |time: Duration| self.per_day as f64 * (time.as_secs_f64() / DAY_SECONDS);
        let (copies, partitions) = (f64::from(self.replication_factor), f64::from(self.partitions));
        let segment = (written_in(self.segment_time) / partitions).min(self.segment_bytes as f64).round();
        let (bytes, overshoot) = ((written_in(self.retention) * copies).round(), segment * partitions * copies);
        if bytes + overshoot >= u64::MAX as f64 {
            return Err(Error::invalid("that comes to over 18 EB; check the units of --per-day and --retention"));
        }
        let (bytes, overshoot_bytes) = (bytes as u64, overshoot as u64);
        let peak_bytes = bytes.saturating_add(overshoot_bytes);
        Ok(Estimate { bytes, segment_bytes: segment as u64, overshoot_bytes, peak_bytes })
    }

    fn describe(&self, estimate: &Estimate) -> String {
        let [per_day, needed, segment, overshoot, peak] =
            [self.per_day, estimate.bytes, estimate.segment_bytes, estimate.overshoot_bytes, estimate.peak_bytes]
                .map(units::decimal_size);
        let (retention, copies) = (units::span(self.retention), counted(self.replication_factor.into(), "replica"));
        let partitions = counted(self.partitions.into(), "partition");
        format!(
            "{needed} = {per_day} a day x {retention} x {copies}\n\n\
             Retention deletes whole segments, each once its newest record has expired.\n\
             That adds up to {overshoot} = a segment of {segment} x {partitions} x {copies},\n\
             for a peak of {peak} over all brokers, before indexes and headroom.\n"
        )
    }
}
