//! The metrics of groups, and of the sessions by which their members read.

use tercet_coordinator::group::Group;
use tercet_proto::metrics::Family;

use crate::broker::Broker;
use crate::metrics::sample;

const COORDINATOR: &str = "kafka_server_group_coordinator_metrics";
const STATES: [(&str, &[&str]); 3] = [
    ("consumer", &["Empty", "Assigning", "Reconciling", "Stable"]),
    ("share", &["Empty", "Stable"]),
    ("streams", &["Empty", "NotReady", "Assigning", "Reconciling", "Stable"]),
];

pub(crate) fn metrics(broker: &Broker) -> Vec<Family> {
    let groups =
        Vec::from_iter(broker.groups.shards.all().iter().flat_map(|it| it.read_each(Group::listing)).flatten());
    let count = |kind, state: Option<&str>| {
        groups.iter().filter(|it| it.kind == kind && state.is_none_or(|state| state == it.state)).count() as f64
    };
    let by_type =
        ["classic", "consumer", "share", "streams"].map(|kind| sample(&[("protocol", kind)], count(kind, None)));
    let mut families =
        vec![Family::labelled(&format!("{COORDINATOR}_group_count"), "Groups coordinated here.", by_type.into())];
    families.extend(STATES.map(|(kind, states)| {
        let samples = states.iter().map(|state| sample(&[("state", state)], count(kind, Some(state))));
        Family::labelled(
            &format!("{COORDINATOR}_{kind}_group_count"),
            "Groups of this type in each state.",
            samples.collect(),
        )
    }));

    let in_flight = broker.shares.each(|group, name, partition| {
        let labels = [("group", group), ("topic", &name.topic), ("partition", &name.partition.to_string())];
        sample(&labels, (partition.end() - partition.start()) as f64)
    });
    let help = "A share group's records from its start offset to the last that was delivered.";
    families.push(Family::labelled("kafka_server_sharepartitionmetrics_inflightmessagecount", help, in_flight));
    let (fetch_sessions, share_sessions) = (broker.fetch_sessions.lock(), broker.shares.sessions.lock().count());
    let sessions = [
        ("fetchsessioncache_numincrementalfetchsessions", "Consumers' fetch sessions.", fetch_sessions.count()),
        (
            "fetchsessioncache_numincrementalfetchpartitionscached",
            "The partitions in those.",
            fetch_sessions.partitions(),
        ),
        ("sharesessioncache_sharesessionscount", "Share sessions.", share_sessions),
    ];
    families
        .extend(sessions.map(|(name, help, value)| Family::gauge(&format!("kafka_server_{name}"), help, value as f64)));
    families
}
