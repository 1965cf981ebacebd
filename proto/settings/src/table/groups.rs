//! The broker settings of groups.

use super::INT_MAX;
use crate::Type::{Int, List, Long, Short, String};
use crate::definition::Definition as Row;
use crate::definition::Valid::{Between, OneOf, OneOfAnyCase};

pub(super) static GROUPS: &[Row] = &[
    // Consumer groups.
    Row::new(
        "group.consumer.assignment.interval.ms",
        Int,
        "The least time between two assignments of a consumer group.",
    )
    .default("1000")
    .fast("100")
    .at_least(0)
    .dynamic(),
    Row::new("group.consumer.assignors", List, "The assignors of consumer groups. The first is the default.")
        .default("uniform,range")
        .valid(OneOf(&["uniform", "range"])),
    Row::new(
        "group.consumer.heartbeat.interval.ms",
        Int,
        "How often a member of a consumer group is to send a heartbeat.",
    )
    .default("5000")
    .fast("250")
    .at_least(1),
    Row::new("group.consumer.max.assignment.interval.ms", Int, "The most that a group may set that interval to.")
        .default("15000")
        .at_least(0),
    Row::new("group.consumer.max.heartbeat.interval.ms", Int, "The most that a group may set that interval to.")
        .default("15000")
        .at_least(1),
    Row::new("group.consumer.max.session.timeout.ms", Int, "The most that a group may set that timeout to.")
        .default("60000")
        .at_least(1),
    Row::new("group.consumer.max.size", Int, "The most members in a consumer group.").default(INT_MAX).at_least(1),
    Row::new("group.consumer.migration.policy", String, "Which ways a group with members may change its protocol.")
        .default("bidirectional")
        .valid(OneOfAnyCase(&["bidirectional", "upgrade", "downgrade", "disabled"])),
    Row::new("group.consumer.min.assignment.interval.ms", Int, "The least that a group may set that interval to.")
        .default("0")
        .at_least(0),
    Row::new("group.consumer.min.heartbeat.interval.ms", Int, "The least that a group may set that interval to.")
        .default("5000")
        .fast("1")
        .at_least(1),
    Row::new("group.consumer.min.session.timeout.ms", Int, "The least that a group may set that timeout to.")
        .default("45000")
        .fast("1")
        .at_least(1),
    Row::new("group.consumer.session.timeout.ms", Int, "How long a member of a consumer group may be silent.")
        .default("45000")
        .at_least(1),
    Row::new("group.initial.rebalance.delay.ms", Int, "How long a new group waits for more members.")
        .default("3000")
        // Longer than a client's retry.backoff.ms, so that consumers which start together join together.
        .fast("200")
        .at_least(0),
    Row::new("group.max.session.timeout.ms", Int, "The longest session that a member may ask for.").default("1800000"),
    Row::new("group.max.size", Int, "The most members in a group.").default(INT_MAX).at_least(1),
    Row::new("group.min.session.timeout.ms", Int, "The shortest session that a member may ask for.").default("6000"),
    Row::new("offset.metadata.max.bytes", Int, "The most text that goes with a committed offset.").default("4096"),
    Row::new("offsets.commit.timeout.ms", Int, "How long a commit waits to be replicated.").default("5000").at_least(1),
    Row::new("offsets.retention.check.interval.ms", Long, "How often expired offsets and groups are deleted.")
        .default("600000")
        .at_least(1),
    Row::new("offsets.retention.minutes", Int, "How long the offsets of a group with no members are kept.")
        .default("10080")
        .at_least(1),
    Row::new("offsets.topic.num.partitions", Int, "How many partitions __consumer_offsets gets.")
        .default("50")
        .at_least(1),
    Row::new("offsets.topic.replication.factor", Short, "How many replicas __consumer_offsets gets.")
        .default("3")
        .at_least(1),
    Row::new("offsets.topic.segment.bytes", Int, "The segment size of __consumer_offsets.")
        .default("104857600")
        .at_least(1_048_576),
    Row::new(
        "group.coordinator.rebalance.protocols",
        List,
        "The types of group that may be used. Share groups need not be named.",
    )
    .default("classic,consumer,streams")
    .valid(OneOf(&["consumer", "classic", "share", "streams"])),
    // Share groups.
    Row::new("group.share.assignment.interval.ms", Int, "The least time between two assignments of a share group.")
        .default("1000")
        .fast("100")
        .at_least(0)
        .dynamic(),
    Row::new("group.share.heartbeat.interval.ms", Int, "How often a member of a share group is to send a heartbeat.")
        .default("5000")
        .fast("250")
        .at_least(1),
    Row::new("group.share.session.timeout.ms", Int, "How long a member of a share group may be silent.")
        .default("45000")
        .at_least(1),
    Row::new("group.share.max.size", Int, "The most members in a share group.").default("200").valid(Between(1, 1000)),
    Row::new("group.share.max.assignment.interval.ms", Int, "The most that a group may set that interval to.")
        .default("15000")
        .at_least(0),
    Row::new("group.share.min.assignment.interval.ms", Int, "The least that a group may set that interval to.")
        .default("0")
        .at_least(0),
    Row::new("group.share.max.heartbeat.interval.ms", Int, "The most that a group may set that interval to.")
        .default("15000")
        .at_least(1),
    Row::new("group.share.min.heartbeat.interval.ms", Int, "The least that a group may set that interval to.")
        .default("5000")
        .fast("1")
        .at_least(1),
    Row::new("group.share.max.session.timeout.ms", Int, "The most that a group may set that timeout to.")
        .default("60000")
        .at_least(1),
    Row::new("group.share.min.session.timeout.ms", Int, "The least that a group may set that timeout to.")
        .default("45000")
        .fast("1")
        .at_least(1),
    Row::new("group.share.assignors", List, "The assignor of share groups.")
        .default("simple")
        .valid(OneOf(&["simple"])),
    Row::new("group.share.delivery.count.limit", Int, "How often a record is delivered before it is archived.")
        .default("5")
        .valid(Between(2, 10)),
    Row::new("group.share.max.delivery.count.limit", Int, "The most that a group may set that limit to.")
        .default("10")
        .valid(Between(5, 25)),
    Row::new("group.share.min.delivery.count.limit", Int, "The least that a group may set that limit to.")
        .default("2")
        .valid(Between(2, 5)),
    Row::new(
        "group.share.partition.max.record.locks",
        Int,
        "How many records a group may have in flight in a partition.",
    )
    .default("2000")
    .valid(Between(100, 10_000)),
    Row::new("group.share.max.partition.max.record.locks", Int, "The most that a group may set that number to.")
        .default("4000")
        .valid(Between(2000, 10_000)),
    Row::new("group.share.min.partition.max.record.locks", Int, "The least that a group may set that number to.")
        .default("100")
        .valid(Between(100, 2000)),
    Row::new("group.share.record.lock.duration.ms", Int, "How long a member holds the records that it has fetched.")
        .default("30000")
        .valid(Between(1000, 3_600_000)),
    Row::new("group.share.max.record.lock.duration.ms", Int, "The most that a group may set that duration to.")
        .default("60000")
        .valid(Between(30_000, 3_600_000)),
    Row::new("group.share.min.record.lock.duration.ms", Int, "The least that a group may set that duration to.")
        .default("15000")
        .fast("1000")
        .valid(Between(1000, 30_000)),
    Row::new("group.share.max.share.sessions", Int, "How many share sessions a broker holds.")
        .default("2000")
        .at_least(1),
    Row::new(
        "share.coordinator.snapshot.update.records.per.snapshot",
        Int,
        "How many updates of a partition's state follow each snapshot.",
    )
    .default("500")
    .valid(Between(0, 500)),
    Row::new("share.coordinator.state.topic.min.isr", Short, "The min.insync.replicas of __share_group_state.")
        .default("2")
        .at_least(1),
    Row::new("share.coordinator.state.topic.num.partitions", Int, "How many partitions __share_group_state gets.")
        .default("50")
        .at_least(1),
    Row::new("share.coordinator.state.topic.prune.interval.ms", Int, "How often its superseded records are deleted.")
        .default("300000")
        .at_least(1)
        .internal(),
    Row::new("share.coordinator.state.topic.replication.factor", Short, "How many replicas __share_group_state gets.")
        .default("3")
        .at_least(1),
    Row::new("share.coordinator.state.topic.segment.bytes", Int, "The segment size of __share_group_state.")
        .default("104857600")
        .at_least(1_048_576),
    Row::new("share.coordinator.write.timeout.ms", Int, "How long an acknowledgement waits to be replicated.")
        .default("5000")
        .at_least(1),
    // Streams groups.
    Row::new("group.streams.assignment.interval.ms", Int, "The least time between two assignments of a streams group.")
        .default("1000")
        .fast("100")
        .at_least(0)
        .dynamic(),
    Row::new(
        "group.streams.heartbeat.interval.ms",
        Int,
        "How often a member of a streams group is to send a heartbeat.",
    )
    .default("5000")
    .fast("250")
    .at_least(1),
    Row::new("group.streams.session.timeout.ms", Int, "How long a member of a streams group may be silent.")
        .default("45000")
        .at_least(1),
    Row::new("group.streams.max.size", Int, "The most members in a streams group.").default(INT_MAX).at_least(1),
    Row::new("group.streams.max.assignment.interval.ms", Int, "The most that a group may set that interval to.")
        .default("15000")
        .at_least(0),
    Row::new("group.streams.min.assignment.interval.ms", Int, "The least that a group may set that interval to.")
        .default("0")
        .at_least(0),
    Row::new("group.streams.max.heartbeat.interval.ms", Int, "The most that a group may set that interval to.")
        .default("15000")
        .at_least(1),
    Row::new("group.streams.min.heartbeat.interval.ms", Int, "The least that a group may set that interval to.")
        .default("5000")
        .fast("1")
        .at_least(1),
    Row::new("group.streams.max.session.timeout.ms", Int, "The most that a group may set that timeout to.")
        .default("60000")
        .at_least(1),
    Row::new("group.streams.min.session.timeout.ms", Int, "The least that a group may set that timeout to.")
        .default("45000")
        .fast("1")
        .at_least(1),
    Row::new("group.streams.initial.rebalance.delay.ms", Int, "How long a new streams group waits for more members.")
        .default("3000")
        .fast("200")
        .at_least(0),
    Row::new("group.streams.num.standby.replicas", Int, "How many standby tasks each task with a store gets.")
        .default("0")
        .at_least(0),
    Row::new("group.streams.max.standby.replicas", Int, "The most that a group may set that number to.")
        .default("2")
        .at_least(0),
    // Features.
    Row::new("group.version", Int, "Kafka's feature of that name. At 0 there are no consumer groups.")
        .default("1")
        .valid(Between(0, 1))
        .dynamic()
        .internal(),
    Row::new("share.version", Int, "Kafka's feature of that name. At 0 there are no share groups.")
        .default("1")
        .valid(Between(0, 1))
        .dynamic()
        .internal(),
    Row::new("streams.version", Int, "Kafka's feature of that name. At 0 there are no streams groups.")
        .default("1")
        .valid(Between(0, 1))
        .dynamic()
        .internal(),
];
