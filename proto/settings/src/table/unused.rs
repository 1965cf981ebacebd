//! The rest of Kafka 4.3's broker settings. They are checked and described, and change nothing.

use super::LONG_MAX;
use crate::Type::{self, Boolean, Class, Double, Int, List, Long, Password, Short, String};
use crate::definition::Definition as Row;
use crate::definition::Valid::{Between, NotEmpty, OneOf, OneOfAnyCase};

/// Each list with why its settings have no effect.
pub(crate) static UNUSED: &[(&str, &[Row])] = &[
    ("No effect: it is for Kerberos, Java's security classes, or a login between nodes, which use a token.", SECURITY),
    ("No effect: there is no tiered storage.", TIERING),
    ("No effect: Tercet loads no Java classes, and has metrics of its own.", PLUGINS),
    ("No effect: controllers keep their own files, and speak gRPC.", QUORUM),
    ("No effect: a broker has one log directory.", DIRECTORIES),
    ("No effect: Tercet has no such feature.", UNBUILT),
    ("No effect: it tunes threads, buffers or timers that only Kafka's broker has.", TUNING),
];

const fn row(name: &'static str, kind: Type) -> Row {
    Row::new(name, kind, "")
}

/// These place a node in its cluster. A broker describes them from how it was started.
pub(super) static PLACING: &[Row] = &[
    row("advertised.listeners", List),
    row("broker.id", Int).default("-1"),
    row("controller.listener.names", List),
    row("controller.quorum.bootstrap.servers", List).default(""),
    row("controller.quorum.voters", List).default(""),
    row("inter.broker.listener.name", String),
    row("listener.security.protocol.map", String)
        .default("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT")
        .dynamic(),
    row("listeners", List).default("PLAINTEXT://:9092").dynamic(),
    row("log.dir", List).default("/tmp/kafka-logs"),
    row("log.dirs", List),
    row("metadata.log.dir", String),
    row("node.id", Int).at_least(0),
    row("process.roles", List).valid(OneOf(&["broker", "controller"])),
    row("security.inter.broker.protocol", String).default("PLAINTEXT").valid(OneOf(&[
        "PLAINTEXT",
        "SSL",
        "SASL_PLAINTEXT",
        "SASL_SSL",
    ])),
];

static SECURITY: &[Row] = &[
    row("early.start.listeners", List),
    row("principal.builder.class", Class)
        .default("org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder")
        .dynamic(),
    row("sasl.client.callback.handler.class", Class),
    row("sasl.kerberos.kinit.cmd", String).default("/usr/bin/kinit").dynamic(),
    row("sasl.kerberos.min.time.before.relogin", Long).default("60000").dynamic(),
    row("sasl.kerberos.principal.to.local.rules", List).default("DEFAULT").dynamic(),
    row("sasl.kerberos.service.name", String).dynamic(),
    row("sasl.kerberos.ticket.renew.jitter", Double).default("0.05").dynamic(),
    row("sasl.kerberos.ticket.renew.window.factor", Double).default("0.8").dynamic(),
    row("sasl.login.callback.handler.class", Class),
    row("sasl.login.class", Class),
    row("sasl.login.connect.timeout.ms", Int),
    row("sasl.login.read.timeout.ms", Int),
    row("sasl.login.refresh.buffer.seconds", Short).default("300").dynamic(),
    row("sasl.login.refresh.min.period.seconds", Short).default("60").dynamic(),
    row("sasl.login.refresh.window.factor", Double).default("0.8").dynamic(),
    row("sasl.login.refresh.window.jitter", Double).default("0.05").dynamic(),
    row("sasl.login.retry.backoff.max.ms", Long).default("10000"),
    row("sasl.login.retry.backoff.ms", Long).default("100"),
    row("sasl.mechanism.controller.protocol", String).default("GSSAPI"),
    row("sasl.mechanism.inter.broker.protocol", String).default("GSSAPI").dynamic(),
    row("sasl.oauthbearer.assertion.algorithm", String).default("RS256").valid(OneOfAnyCase(&["es256", "rs256"])),
    row("sasl.oauthbearer.assertion.claim.aud", String),
    row("sasl.oauthbearer.assertion.claim.exp.seconds", Int).default("300").valid(Between(0, 86_400)),
    row("sasl.oauthbearer.assertion.claim.iss", String),
    row("sasl.oauthbearer.assertion.claim.jti.include", Boolean).default("false"),
    row("sasl.oauthbearer.assertion.claim.nbf.seconds", Int).default("60").valid(Between(0, 3600)),
    row("sasl.oauthbearer.assertion.claim.sub", String),
    row("sasl.oauthbearer.assertion.file", String),
    row("sasl.oauthbearer.assertion.private.key.file", String),
    row("sasl.oauthbearer.assertion.private.key.passphrase", Password),
    row("sasl.oauthbearer.assertion.template.file", String),
    row("sasl.oauthbearer.client.credentials.client.id", String),
    row("sasl.oauthbearer.client.credentials.client.secret", Password),
    row("sasl.oauthbearer.jwks.endpoint.refresh.ms", Long).default("3600000"),
    row("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", Long).default("10000"),
    row("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", Long).default("100"),
    row("sasl.oauthbearer.jwt.retriever.class", Class)
        .default("org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever"),
    row("sasl.oauthbearer.jwt.validator.class", Class)
        .default("org.apache.kafka.common.security.oauthbearer.DefaultJwtValidator"),
    row("sasl.oauthbearer.scope", String),
    row("sasl.oauthbearer.scope.claim.name", String).default("scope"),
    row("sasl.oauthbearer.token.endpoint.url", String),
    row("security.providers", String),
    row("ssl.allow.dn.changes", Boolean).default("false"),
    row("ssl.allow.san.changes", Boolean).default("false"),
    row("ssl.endpoint.identification.algorithm", String).default("https").dynamic(),
    row("ssl.engine.factory.class", Class).dynamic(),
    row("ssl.keymanager.algorithm", String).default("SunX509").dynamic(),
    row("ssl.protocol", String).default("TLSv1.3").dynamic(),
    row("ssl.provider", String).dynamic(),
    row("ssl.secure.random.implementation", String).dynamic(),
    row("ssl.trustmanager.algorithm", String).default("PKIX").dynamic(),
];

static TIERING: &[Row] = &[
    row("follower.fetch.last.tiered.offset.enable", Boolean).default("false").dynamic(),
    row("remote.fetch.max.wait.ms", Int).default("500").at_least(1).dynamic(),
    row("remote.list.offsets.request.timeout.ms", Long).default("30000").at_least(1).dynamic(),
    row("remote.log.index.file.cache.total.size.bytes", Long).default("1073741824").at_least(1).dynamic(),
    row("remote.log.index.file.cache.ttl.ms", Long).default("900000").at_least(-1).internal(),
    row("remote.log.manager.copier.thread.pool.size", Int).default("10").at_least(1).dynamic(),
    row("remote.log.manager.copy.max.bytes.per.second", Long).default(LONG_MAX).at_least(1).dynamic(),
    row("remote.log.manager.copy.quota.window.num", Int).default("11").at_least(1),
    row("remote.log.manager.copy.quota.window.size.seconds", Int).default("1").at_least(1),
    row("remote.log.manager.expiration.thread.pool.size", Int).default("10").at_least(1).dynamic(),
    row("remote.log.manager.fetch.max.bytes.per.second", Long).default(LONG_MAX).at_least(1).dynamic(),
    row("remote.log.manager.fetch.quota.window.num", Int).default("11").at_least(1),
    row("remote.log.manager.fetch.quota.window.size.seconds", Int).default("1").at_least(1),
    row("remote.log.manager.follower.thread.pool.size", Int).default("2").at_least(1).dynamic(),
    row("remote.log.manager.task.interval.ms", Long).default("30000").at_least(1),
    row("remote.log.manager.task.retry.backoff.max.ms", Long).default("30000").at_least(1).internal(),
    row("remote.log.manager.task.retry.backoff.ms", Long).default("500").at_least(1).internal(),
    row("remote.log.manager.task.retry.jitter", Double).default("0.2").at_least(0).internal(),
    row("remote.log.manager.thread.pool.size", Int).default("2").at_least(1),
    row("remote.log.metadata.custom.metadata.max.bytes", Int).default("128").at_least(0),
    row("remote.log.metadata.manager.class.name", String)
        .default("org.apache.kafka.server.log.remote.metadata.storage.TopicBasedRemoteLogMetadataManager")
        .valid(NotEmpty),
    row("remote.log.metadata.manager.class.path", String),
    row("remote.log.metadata.manager.impl.prefix", String).default("rlmm.config.").valid(NotEmpty),
    row("remote.log.metadata.manager.listener.name", String).valid(NotEmpty),
    row("remote.log.reader.max.pending.tasks", Int).default("100").at_least(1),
    row("remote.log.reader.threads", Int).default("10").at_least(1).dynamic(),
    row("remote.log.storage.manager.class.name", String).valid(NotEmpty),
    row("remote.log.storage.manager.class.path", String),
    row("remote.log.storage.manager.impl.prefix", String).default("rsm.config.").valid(NotEmpty),
    row("remote.log.storage.system.enable", Boolean).default("false"),
];

static PLUGINS: &[Row] = &[
    row("alter.config.policy.class.name", Class),
    row("client.quota.callback.class", Class),
    row("config.providers", List).default("").dynamic(),
    row("create.topic.policy.class.name", Class),
    row("group.share.persister.class.name", String)
        .default("org.apache.kafka.server.share.persister.DefaultStatePersister")
        .internal(),
    row("kafka.metrics.polling.interval.secs", Int).default("10").at_least(1),
    row("kafka.metrics.reporters", List).default(""),
    row("metric.reporters", List).default("org.apache.kafka.common.metrics.JmxReporter").dynamic(),
    row("metrics.num.samples", Int).default("2").at_least(1),
    row("metrics.recording.level", String).default("INFO"),
    row("metrics.sample.window.ms", Long).default("30000").at_least(1),
    row("telemetry.max.bytes", Int).default("1048576").at_least(1),
];

static QUORUM: &[Row] = &[
    row("controller.performance.always.log.threshold.ms", Long).default("2000").at_least(0).internal(),
    row("controller.performance.sample.period.ms", Long).default("60000").at_least(100).internal(),
    row("controller.quorum.append.linger.ms", Int).default("25").at_least(0),
    row("controller.quorum.auto.join.enable", Boolean).default("false"),
    row("controller.quorum.election.backoff.max.ms", Int).default("1000").at_least(0),
    row("controller.quorum.fetch.max.bytes", Int).default("1048576").at_least(1),
    row("controller.quorum.fetch.snapshot.max.bytes", Int).default("1048576").at_least(1),
    row("controller.quorum.request.timeout.ms", Int).default("2000").at_least(0),
    row("controller.quorum.retry.backoff.ms", Int).default("20").at_least(0),
    row("controller.socket.timeout.ms", Int).default("30000"),
    row("internal.metadata.delete.delay.millis", Long).default("60000").internal(),
    row("internal.metadata.log.segment.bytes", Int).internal(),
    row("internal.metadata.max.batch.size.in.bytes", Int).default("8388608").internal(),
    row("metadata.log.max.record.bytes.between.snapshots", Long).default("20971520").at_least(1),
    row("metadata.log.max.snapshot.interval.ms", Long).default("3600000").at_least(0),
    row("metadata.log.segment.bytes", Int).default("1073741824").at_least(8_388_608),
    row("metadata.log.segment.ms", Long).default("604800000"),
    row("metadata.max.idle.interval.ms", Int).default("500").at_least(0),
    row("metadata.max.retention.bytes", Long).default("104857600"),
    row("metadata.max.retention.ms", Long).default("604800000"),
];

static DIRECTORIES: &[Row] = &[
    row("alter.log.dirs.replication.quota.window.num", Int).default("11").at_least(1),
    row("alter.log.dirs.replication.quota.window.size.seconds", Int).default("1").at_least(1),
    row("cordoned.log.dirs", List).default("").dynamic(),
    row("log.dir.failure.timeout.ms", Long).default("30000").at_least(1),
    row("num.replica.alter.log.dirs.threads", Int),
    row("replica.alter.log.dirs.io.max.bytes.per.second", Long).at_least(0).dynamic().internal(),
];

static UNBUILT: &[Row] = &[
    row("offsets.topic.compression.codec", Int).default("0"),
    row("share.coordinator.state.topic.compression.codec", Int).default("0"),
    row("transaction.two.phase.commit.enable", Boolean).default("false"),
    row("unstable.api.versions.enable", Boolean).default("false").internal(),
    row("unstable.feature.versions.enable", Boolean).default("false").internal(),
];

static TUNING: &[Row] = &[
    row("add.partitions.to.txn.retry.backoff.max.ms", Int).default("100").at_least(0),
    row("add.partitions.to.txn.retry.backoff.ms", Int).default("20").at_least(1),
    row("background.threads", Int).default("10").at_least(1).dynamic(),
    row("delete.records.purgatory.purge.interval.requests", Int).default("1"),
    row("fetch.purgatory.purge.interval.requests", Int).default("1000"),
    row("group.consumer.regex.refresh.interval.ms", Int).default("600000").at_least(10_000).internal(),
    row("group.coordinator.append.linger.ms", Int).default("-1").at_least(-1),
    row("group.coordinator.background.threads", Int).default("2").at_least(1),
    row("group.coordinator.cached.buffer.max.bytes", Int).default("1048588").at_least(524_288).dynamic(),
    row("group.coordinator.threads", Int).default("4").at_least(1),
    row("group.share.initialize.retry.interval.ms", Int).default("30000").at_least(1).internal(),
    row("log.cleaner.io.buffer.load.factor", Double).default("0.9").dynamic(),
    row("log.cleaner.io.buffer.size", Int).default("524288").at_least(0).dynamic(),
    row("log.cleaner.threads", Int).default("1").at_least(0).dynamic(),
    row("log.flush.start.offset.checkpoint.interval.ms", Int).default("60000").at_least(0),
    row("num.io.threads", Int).default("8").at_least(1).dynamic(),
    row("num.network.threads", Int).default("3").at_least(1).dynamic(),
    row("num.recovery.threads.per.data.dir", Int).default("2").at_least(1).dynamic(),
    row("num.replica.fetchers", Int).default("1").at_least(1).dynamic(),
    row("offsets.load.buffer.size", Int).default("5242880").at_least(1),
    row("producer.id.expiration.check.interval.ms", Int).default("600000").at_least(1).internal(),
    row("producer.purgatory.purge.interval.requests", Int).default("1000"),
    row("queued.max.request.bytes", Long).default("-1"),
    row("queued.max.requests", Int).default("500").at_least(1),
    row("replica.socket.receive.buffer.bytes", Int).default("65536"),
    row("replication.quota.window.num", Int).default("11").at_least(1),
    row("replication.quota.window.size.seconds", Int).default("1").at_least(1),
    row("request.timeout.ms", Int).default("30000"),
    row("server.max.startup.time.ms", Long).default(LONG_MAX).at_least(0).internal(),
    row("share.coordinator.append.linger.ms", Int).default("-1").at_least(-1),
    row("share.coordinator.cached.buffer.max.bytes", Int).default("1048588").at_least(524_288).dynamic(),
    row("share.coordinator.cold.partition.snapshot.interval.ms", Int).default("300000").at_least(1).internal(),
    row("share.coordinator.load.buffer.size", Int).default("5242880").at_least(1),
    row("share.coordinator.threads", Int).default("1").at_least(1),
    row("share.fetch.purgatory.purge.interval.requests", Int).default("1000"),
    row("socket.connection.setup.timeout.max.ms", Long).default("30000"),
    row("socket.connection.setup.timeout.ms", Long).default("10000"),
    row("socket.listen.backlog.size", Int).default("50").at_least(1),
    row("socket.receive.buffer.bytes", Int).default("102400"),
    row("socket.send.buffer.bytes", Int).default("102400"),
    row("transaction.state.log.load.buffer.size", Int).default("5242880").at_least(1),
];
