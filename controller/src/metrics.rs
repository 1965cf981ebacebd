use tercet_proto::metrics::Family;

use crate::Controller;

/// As in Kafka, a standby reports its own image of the cluster too.
pub(crate) fn gather(controller: &Controller) -> Vec<Family> {
    let image = controller.image();
    let states = || image.partitions().map(|(_, _, state)| state);
    let fenced = image.brokers.values().filter(|broker| broker.fenced).count();
    let displaced = states().filter(|state| state.leader != state.replicas.first().copied()).count();
    let gauges = [
        ("activecontrollercount", "1 on the active controller.", controller.leadership.read(Option::is_some).into()),
        ("offlinepartitionscount", "Partitions with no leader.", states().filter(|it| it.leader.is_none()).count()),
        ("preferredreplicaimbalancecount", "Partitions that their first replica does not lead.", displaced),
        ("activebrokercount", "Unfenced brokers.", image.brokers.len() - fenced),
        ("fencedbrokercount", "Fenced brokers.", fenced),
        ("globaltopiccount", "Topics.", image.topics.len()),
        ("globalpartitioncount", "Partitions.", states().count()),
    ];
    let gauge =
        |(name, help, value)| Family::gauge(&format!("kafka_controller_kafkacontroller_{name}"), help, value as f64);
    let unclean = Family::counter(
        "kafka_controller_controllerstats_uncleanleaderelections_total",
        "Elections that may have lost committed records.",
        *controller.unclean_elections.lock(),
    );
    gauges.into_iter().map(gauge).chain([unclean]).collect()
}
