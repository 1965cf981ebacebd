//! Counts of bytes, records and requests, and how long requests took, under the names of Kafka's metrics.

use std::collections::{BTreeMap, VecDeque};

use kafka_protocol::messages::ApiKey;
use tercet_proto::metadata::Image;
use tercet_proto::metrics::{Family, Kind, Sample};
use tercet_proto::pb::TracedRequest;
use tercet_wire::{api_name, error_name};

use crate::metrics::sample;

/// Quantiles are of this many of the latest requests, which is the size of Kafka's samples.
const LATENCIES_KEPT: usize = 1028;
/// In thousandths, each with the JMX exporter's label.
const QUANTILES: [(&str, usize); 6] =
    [("0.50", 500), ("0.75", 750), ("0.95", 950), ("0.98", 980), ("0.99", 990), ("0.999", 999)];

#[derive(Default)]
pub(crate) struct Traffic {
    all_topics: TopicCounts,
    by_topic: BTreeMap<String, TopicCounts>,
    by_api: BTreeMap<i16, Requests>,
    pub replication_bytes_in: u64,
    pub replication_bytes_out: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct TopicCounts {
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub messages_in: u64,
    /// As in Kafka, these four count each partition that a request names.
    pub produces: u64,
    pub failed_produces: u64,
    pub fetches: u64,
    pub failed_fetches: u64,
}

#[derive(Default)]
struct Requests {
    by_version: BTreeMap<i32, u64>,
    by_error: BTreeMap<i16, u64>,
    latest_us: VecDeque<u64>,
}

type TopicMeter = (&'static str, &'static str, fn(&TopicCounts) -> u64);

const TOPIC_METERS: [TopicMeter; 7] = [
    ("bytesin", "Bytes that this leader appended.", |it| it.bytes_in),
    ("bytesout", "Bytes that consumers fetched.", |it| it.bytes_out),
    ("messagesin", "Records that this leader appended.", |it| it.messages_in),
    ("totalproducerequests", "Writes to partitions.", |it| it.produces),
    ("failedproducerequests", "Writes that a leader refused.", |it| it.failed_produces),
    ("totalfetchrequests", "Consumers' reads of partitions.", |it| it.fetches),
    ("failedfetchrequests", "Reads that failed on the disk.", |it| it.failed_fetches),
];

impl Traffic {
    /// Only for a topic that this broker has a replica of, so that clients cannot make up names.
    pub fn count(&mut self, topic: &str, add: impl Fn(&mut TopicCounts)) {
        add(&mut self.all_topics);
        match self.by_topic.get_mut(topic) {
            Some(counts) => add(counts),
            None => add(self.by_topic.entry(topic.to_owned()).or_default()),
        }
    }

    pub fn forget_deleted_topics(&mut self, image: &Image) {
        self.by_topic.retain(|topic, _| image.topics.contains_key(topic));
    }

    pub fn count_request(&mut self, request: &TracedRequest) {
        let key = request.api_key as i16;
        // A failed TLS handshake is traced too, and a client may send any version.
        let is_known = |api: ApiKey| (0..=i32::from(api.valid_versions().max)).contains(&request.version);
        if !ApiKey::try_from(key).is_ok_and(is_known) {
            return;
        }
        let requests = self.by_api.entry(key).or_default();
        *requests.by_version.entry(request.version).or_default() += 1;
        *requests.by_error.entry(request.error as i16).or_default() += 1;
        if requests.latest_us.len() == LATENCIES_KEPT {
            requests.latest_us.pop_front();
        }
        requests.latest_us.push_back(request.took_us);
    }

    pub fn metrics(&self) -> Vec<Family> {
        let of_topics = |name| format!("kafka_server_brokertopicmetrics_{name}_total");
        let mut families = Vec::from(TOPIC_METERS.map(|(name, help, value)| {
            let each = self.by_topic.iter().map(|(topic, counts)| sample(&[("topic", topic)], value(counts) as f64));
            let all = sample(&[], value(&self.all_topics) as f64);
            let help = format!("{help} The sample with no topic is for all topics.");
            counters(&of_topics(name), &help, each.chain([all]).collect())
        }));
        families.extend([
            Family::counter(&of_topics("replicationbytesin"), "Bytes from leaders.", self.replication_bytes_in),
            Family::counter(&of_topics("replicationbytesout"), "Bytes for followers.", self.replication_bytes_out),
        ]);
        families.extend(self.request_metrics());
        families
    }

    fn request_metrics(&self) -> [Family; 4] {
        let [mut requests, mut errors, mut times, mut counts] = [const { Vec::new() }; 4];
        for (&key, of_api) in &self.by_api {
            let name = api_name(key);
            errors.extend(
                of_api
                    .by_error
                    .iter()
                    .map(|(&code, &count)| sample(&[("request", &name), ("error", error_name(code))], count as f64)),
            );
            let mut sorted = Vec::from(of_api.latest_us.clone());
            sorted.sort_unstable();
            // Kafka counts a consumer's fetch under both names. Followers here do not fetch by Kafka's protocol.
            for name in [&*name].into_iter().chain((key == ApiKey::Fetch as i16).then_some("FetchConsumer")) {
                requests.extend(of_api.by_version.iter().map(|(version, &count)| {
                    sample(&[("request", name), ("version", &version.to_string())], count as f64)
                }));
                times.extend(QUANTILES.map(|(label, rank)| {
                    sample(
                        &[("request", name), ("quantile", label)],
                        sorted[sorted.len() * rank / 1000] as f64 / 1000.0,
                    )
                }));
                counts.push(sample(&[("request", name)], of_api.by_version.values().sum::<u64>() as f64));
            }
        }
        let name = |last| format!("kafka_network_requestmetrics_{last}");
        [
            counters(&name("requests_total"), "Requests that have ended.", requests),
            counters(&name("errors_total"), "Requests, by the first error in their response, or NONE.", errors),
            Family::labelled(&name("totaltimems"), "From reading a request to answering it, of the latest.", times),
            counters(&name("totaltimems_count"), "Requests that were timed.", counts),
        ]
    }
}

fn counters(name: &str, help: &str, samples: Vec<Sample>) -> Family {
    Family { kind: Kind::Counter, ..Family::labelled(name, help, samples) }
}
