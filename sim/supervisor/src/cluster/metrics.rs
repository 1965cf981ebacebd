//! Every node's metrics, in Prometheus's text format.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use tercet_proto::metrics::{Family, HIGH_WATERMARK, Kind, MetricsRequest, Sample};
use tercet_proto::node::NodeId;

use super::Cluster;
use super::groups::CommittedOffsets;

impl Cluster {
    /// The nodes are asked together and for a limited time, so one that hangs is only left out.
    pub(super) async fn gather_metrics(&self) -> String {
        let asked = self.layout().nodes().map(|node| async move {
            let families = match self.run_of(node) {
                Some(_) => self.ask(node, &MetricsRequest {}).await.ok(),
                None => None,
            };
            let up =
                Family::gauge("tercet_node_up", "Whether the node answered this scrape.", families.is_some().into());
            (node, families.into_iter().flatten().chain([up]).collect())
        });
        let mut running = Vec::from_iter(self.layout().brokers.keys().copied());
        running.retain(|&id| self.run_of(NodeId::Broker(id)).is_some());
        let (nodes, committed) = tokio::join!(biased; join_all(asked), self.committed_offsets(&running));
        let of_groups = group_families(&committed, &high_watermarks(&nodes));
        exposition(nodes.iter().map(|(node, families)| (Some(*node), &families[..])).chain([(None, &of_groups[..])]))
    }
}

/// The highest that any replica has, by topic and partition.
fn high_watermarks(nodes: &[(NodeId, Vec<Family>)]) -> BTreeMap<(&str, &str), f64> {
    let mut highest = BTreeMap::new();
    let families = nodes.iter().flat_map(|(_, families)| families).filter(|it| it.name == HIGH_WATERMARK);
    for Sample { labels, value } in families.flat_map(|family| &family.samples) {
        if let [(_, topic), (_, partition)] = &labels[..] {
            let known = highest.entry((topic.as_str(), partition.as_str())).or_insert(*value);
            *known = value.max(*known);
        }
    }
    highest
}

/// Kafka's brokers have no metric of lag, so these have the names of kafka_exporter's. An unknown lag is left out.
fn group_families(committed: &CommittedOffsets, high_watermarks: &BTreeMap<(&str, &str), f64>) -> [Family; 2] {
    let (mut offsets, mut lags) = (Vec::new(), Vec::new());
    for (name, groups) in committed {
        let number = name.partition.to_string();
        for (group, &offset) in groups.iter().filter(|(_, offset)| **offset >= 0) {
            let labels = [("consumergroup", group), ("topic", &name.topic), ("partition", &number)];
            let labels = Vec::from(labels.map(|(label, text)| (label.to_owned(), text.clone())));
            let lag = high_watermarks.get(&(&name.topic, &number)).map(|end| (end - offset as f64).max(0.0));
            lags.extend(lag.map(|value| Sample { labels: labels.clone(), value }));
            offsets.push(Sample { labels, value: offset as f64 });
        }
    }
    [
        Family::labelled("kafka_consumergroup_current_offset", "The offset that a group has committed.", offsets),
        Family::labelled("kafka_consumergroup_lag", "How far that is below the high watermark.", lags),
    ]
}

/// The format wants all samples of a name together, under one heading.
fn exposition<'a>(nodes: impl Iterator<Item = (Option<NodeId>, &'a [Family])>) -> String {
    let mut by_name: BTreeMap<&str, String> = BTreeMap::new();
    for (node, families) in nodes {
        for family in families {
            let text = by_name.entry(&family.name).or_insert_with(|| heading(family));
            text.extend(family.samples.iter().map(|sample| line(&family.name, node, sample)));
        }
    }
    by_name.into_values().collect()
}

fn heading(Family { name, help, kind, .. }: &Family) -> String {
    let kind = match kind {
        Kind::Gauge => "gauge",
        Kind::Counter => "counter",
    };
    format!("# HELP {name} {}\n# TYPE {name} {kind}\n", escape(help))
}

fn line(name: &str, node: Option<NodeId>, Sample { labels, value }: &Sample) -> String {
    let own = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escape(text).replace('"', "\\\"")));
    let labels = Vec::from_iter(node.map(|node| format!("node=\"{node}\"")).into_iter().chain(own)).join(",");
    // A value is finite, and Rust prints those as Prometheus reads them.
    format!("{name}{{{labels}}} {value}\n")
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

#[cfg(test)]
mod tests {
    use tercet_ids::BrokerId;

    use super::*;

    #[test]
    fn a_name_has_one_heading_and_text_is_escaped() {
        let sample = Sample { labels: vec![("client".into(), "a\"b\\c\nd".into())], value: 0.5 };
        let families =
            vec![Family::labelled("b", "Two\n\"lines\".", vec![sample]), Family::counter("a_total", "A.", 7)];
        let nodes = [1, 2].map(|id| (NodeId::Broker(BrokerId(id)), families.clone()));
        let expected = r#"# HELP a_total A.
# TYPE a_total counter
a_total{node="broker-1"} 7
a_total{node="broker-2"} 7
# HELP b Two\n"lines".
# TYPE b gauge
b{node="broker-1",client="a\"b\\c\nd"} 0.5
b{node="broker-2",client="a\"b\\c\nd"} 0.5
"#;
        assert_eq!(exposition(nodes.iter().map(|(node, all)| (Some(*node), &all[..]))), expected);
    }
}
