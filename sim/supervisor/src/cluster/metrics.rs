//! Every node's metrics, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use futures_util::future::join_all;
use tercet_proto::metrics::{Family, Kind, MetricsRequest, Sample};
use tercet_proto::node::NodeId;

use super::Cluster;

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
        exposition(&join_all(asked).await)
    }
}

/// The format wants all samples of a name together, under one heading.
fn exposition(nodes: &[(NodeId, Vec<Family>)]) -> String {
    let mut by_name: BTreeMap<&str, String> = BTreeMap::new();
    for (node, families) in nodes {
        for family in families {
            let text = by_name.entry(&family.name).or_insert_with(|| heading(family));
            text.extend(family.samples.iter().map(|sample| line(&family.name, *node, sample)));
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

fn line(name: &str, node: NodeId, Sample { labels, value }: &Sample) -> String {
    let mut line = format!("{name}{{node=\"{node}\"");
    for (label, text) in labels {
        let _ = write!(line, ",{label}=\"{}\"", escape(text).replace('"', "\\\""));
    }
    // A value has crossed JSON, so it is finite, and Rust prints those as Prometheus reads them.
    format!("{line}}} {value}\n")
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
        assert_eq!(exposition(&nodes), expected);
    }
}
