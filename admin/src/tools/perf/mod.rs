//! Kafka's tools that measure: three for throughput, and one for latency from end to end.
//!
//! They run Tercet's client, so their figures do not compare with those of Java's.

pub mod consumer;
pub mod latency;
pub mod producer;

use super::options::Opt;
use super::table::{length, pad};

const MB: f64 = 1024.0 * 1024.0;
/// The most that a broker takes in one request, by default.
const RECORD_BYTES_MAX: usize = 100 << 20;
const PRINT_METRICS: Opt =
    Opt::flag("print-metrics", "Print the client's totals at the end, under the names that Java gives them.");
const REPORTING_INTERVAL: Opt =
    Opt::with_value("reporting-interval", "ms", "How often to report progress. The default is 5000.");

/// Each is the last part of its name, and its value.
fn metrics(group: &str, client_id: &str, values: &[(&str, u64)]) -> String {
    let names = Vec::from_iter(values.iter().map(|(name, _)| format!("{group}:{name}:{{client-id={client_id}}}")));
    let width = names.iter().map(|name| length(name)).max().unwrap_or_default();
    let lines = names.iter().zip(values).map(|(name, (_, value))| format!("{} : {value}.000\n", pad(name, width)));
    format!("\n{} Value\n{}", pad("Metric Name", width), String::from_iter(lines))
}

/// How many times each number of milliseconds was measured.
#[derive(Default)]
struct Latencies(std::collections::BTreeMap<u128, u64>);

impl Latencies {
    fn add(&mut self, ms: u128, count: u64) {
        *self.0.entry(ms).or_default() += count;
    }

    fn count(&self) -> u64 {
        self.0.values().sum()
    }

    fn mean(&self) -> f64 {
        self.0.iter().map(|(&ms, &count)| ms as f64 * count as f64).sum::<f64>() / self.count().max(1) as f64
    }

    /// With a `fraction` of 1, the longest.
    fn percentile(&self, fraction: f64) -> u128 {
        let (place, mut passed) = ((fraction * self.count() as f64) as u64, 0);
        let found = self.0.iter().find(|&(_, count)| {
            passed += count;
            passed > place
        });
        found.or(self.0.last_key_value()).map_or(0, |(&ms, _)| ms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_value_at_that_place_in_order() {
        let mut latencies = Latencies::default();
        [(7, 1), (1, 50), (3, 49)].into_iter().for_each(|(ms, count)| latencies.add(ms, count));
        assert_eq!([0.49, 0.5, 0.98, 0.999, 1.0].map(|it| latencies.percentile(it)), [1, 3, 3, 7, 7]);
        assert_eq!(latencies.mean(), 2.04);
    }
}
