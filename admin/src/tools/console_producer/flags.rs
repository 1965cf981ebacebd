//! The options of `console-producer`, and the settings that they stand for.

use std::time::Duration;

use tercet_settings::Overrides;

use crate::tools::connect::{self, BOOTSTRAP_SERVER};
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::options::{Opt, Options};
use crate::{Acks, Codec, ProducerConfig};

pub const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic to write to. Required.");
pub const READER_PROPERTY: Opt = Opt::with_value(
    "reader-property",
    "name=value",
    "How to read a line: parse.key, key.separator (a tab), parse.headers, headers.delimiter (a tab), \
     headers.separator (a comma), headers.key.separator (a colon), null.marker, ignore.error. May be repeated.",
);
pub const READER_CONFIG: Opt = Opt::with_value("reader-config", "file", "A properties file of the same.");
pub const COMMAND_PROPERTY: Opt =
    Opt::with_value("command-property", "name=value", "A setting of the producer, such as acks=1. May be repeated.");
pub const COMMAND_CONFIG: Opt = Opt::with_value("command-config", "file", "A properties file of the same.");
pub const SYNC: Opt = Opt::flag("sync", "Send one record at a time, and stop with exit code 1 if one is refused.");
const COMPRESSION_CODEC: Opt =
    Opt::with_optional_value("compression-codec", "codec", "none, gzip, snappy, lz4 or zstd. Without a value, gzip.");
const ACKS: Opt = Opt::with_value("request-required-acks", "acks", "Sets acks: 0, 1, or the default, all or -1.");
const BATCH_SIZE: Opt =
    Opt::with_value("batch-size", "bytes", "Sets batch.size, where a batch ends. The default is 16384.");
const TIMEOUT: Opt =
    Opt::with_value("timeout", "ms", "Sets linger.ms, how long a line waits for others. The default is 0.");
const RETRIES: Opt = Opt::with_value(
    "message-send-max-retries",
    "count",
    "Sets retries, how often a refused batch goes again. The default is 3.",
);
const RETRY_BACKOFF: Opt = Opt::with_value("retry-backoff-ms", "ms", "Sets retry.backoff.ms. The default is 100.");
const REQUEST_TIMEOUT: Opt =
    Opt::with_value("request-timeout-ms", "ms", "Sets request.timeout.ms. The default is 1500.");
const METADATA_EXPIRY: Opt =
    Opt::with_value("metadata-expiry-ms", "ms", "Sets metadata.max.age.ms. The default is 10000.");
const MAX_BLOCK: Opt =
    Opt::with_value("max-block-ms", "ms", "Sets max.block.ms, how long to wait for the topic. The default is 60000.");
const MAX_MEMORY: Opt = Opt::with_value(
    "max-memory-bytes",
    "bytes",
    "Sets buffer.memory, how much input is held unsent. The default is 32 MiB.",
);
pub const PROPERTY: Opt = Opt::with_value("property", "name=value", "Deprecated name of --reader-property.");
pub const PRODUCER_PROPERTY: Opt =
    Opt::with_value("producer-property", "name=value", "Deprecated name of --command-property.");
pub const PRODUCER_CONFIG: Opt = Opt::with_value("producer.config", "file", "Deprecated name of --command-config.");
const PARTITION_MEMORY: Opt =
    Opt::with_value("max-partition-memory-bytes", "bytes", "Deprecated name of --batch-size.");

pub const ALL: &[Opt] = &[
    TOPIC,
    READER_PROPERTY,
    READER_CONFIG,
    COMMAND_PROPERTY,
    COMMAND_CONFIG,
    SYNC,
    COMPRESSION_CODEC,
    ACKS,
    BATCH_SIZE,
    TIMEOUT,
    RETRIES,
    RETRY_BACKOFF,
    REQUEST_TIMEOUT,
    METADATA_EXPIRY,
    MAX_BLOCK,
    MAX_MEMORY,
    PROPERTY,
    PRODUCER_PROPERTY,
    PRODUCER_CONFIG,
    PARTITION_MEMORY,
    BOOTSTRAP_SERVER,
];

pub const LACKS: &[Opt] = &[
    Opt::flag("line-reader", "Java classes cannot be loaded."),
    Opt::flag("socket-buffer-size", "the system sizes socket buffers."),
    Opt::flag("broker-list", "Kafka 4.0 removed it. Use --bootstrap-server."),
];

/// The producer's own settings, beside those of every client.
pub const SETTINGS: &[&str] = &[
    "acks",
    "batch.size",
    "compression.type",
    "delivery.timeout.ms",
    "enable.idempotence",
    "max.block.ms",
    "max.in.flight.requests.per.connection",
    "retries",
];

/// Only the console producer gathers its records before it sends them.
pub const BUFFER_SETTINGS: &[&str] = &["buffer.memory", "linger.ms", "max.request.size"];

/// Each outranks the setting that it stands for.
const SHORTHANDS: &[(Opt, &str)] = &[
    (ACKS, "acks"),
    (PARTITION_MEMORY, "batch.size"),
    (BATCH_SIZE, "batch.size"),
    (TIMEOUT, "linger.ms"),
    (RETRIES, "retries"),
    (RETRY_BACKOFF, "retry.backoff.ms"),
    (REQUEST_TIMEOUT, "request.timeout.ms"),
    (METADATA_EXPIRY, "metadata.max.age.ms"),
    (MAX_BLOCK, "max.block.ms"),
    (MAX_MEMORY, "buffer.memory"),
    (COMPRESSION_CODEC, "compression.type"),
];

/// What Kafka's tool prints, on standard output, about old spellings.
pub fn deprecations(options: &Options) -> String {
    let renamed = [
        (PRODUCER_PROPERTY, "a future version", COMMAND_PROPERTY),
        (PRODUCER_CONFIG, "a future version", COMMAND_CONFIG),
        (PROPERTY, "a future version", READER_PROPERTY),
        (PARTITION_MEMORY, "Apache Kafka 5.0", BATCH_SIZE),
    ];
    let warning = |(old, when, new): (Opt, &str, Opt)| {
        format!("Warning: --{} is deprecated and will be removed in {when}. Use --{} instead.\n", old.name, new.name)
    };
    renamed.into_iter().filter(|(old, ..)| options.has(*old)).map(warning).collect()
}

pub fn apply_shorthands(options: &Options, settings: &mut Overrides) -> Result<(), Failure> {
    for &(option, name) in SHORTHANDS {
        if let Some(value) = options.value(option)? {
            let value = if option == COMPRESSION_CODEC && value.is_empty() { "gzip" } else { value };
            settings.insert(name.to_owned(), value.to_owned());
        }
    }
    for (name, default) in [("request.timeout.ms", "1500"), ("retry.backoff.ms", "100")] {
        settings.entry(name.to_owned()).or_insert_with(|| default.to_owned());
    }
    Ok(())
}

pub struct Sending {
    pub producer: ProducerConfig,
    pub linger: Duration,
    pub buffer_bytes: usize,
    pub record_bytes_max: usize,
}

impl Sending {
    pub fn read(settings: &Overrides) -> Result<Self, Failure> {
        let text = |name: &str| settings.get(name).map(|value| value.trim());
        let count =
            |name, default: usize| connect::setting(settings, name, "a whole number").map(|set| set.unwrap_or(default));
        let acks = match text("acks").unwrap_or("all") {
            "0" => Acks::None,
            "1" => Acks::Leader,
            "all" | "-1" => Acks::All,
            other => return Err(connect::invalid("acks", other, "one of all, -1, 0, 1")),
        };
        let codec = text("compression.type").unwrap_or("none");
        let compression = Codec::from_name(codec)
            .ok_or_else(|| connect::invalid("compression.type", codec, "one of none, gzip, snappy, lz4, zstd"))?;
        let retries = count("retries", 3)?;
        let may_be_idempotent = acks == Acks::All && retries > 0;
        let idempotent = text("enable.idempotence").map_or(may_be_idempotent, java::is_true);
        if idempotent && !may_be_idempotent {
            return Err(Failure::Usage("enable.idempotence=true needs acks=all and retries above 0".to_owned()));
        }
        let producer = ProducerConfig {
            acks,
            idempotent,
            compression,
            refusals_max: retries.try_into().unwrap_or(u32::MAX),
            block_timeout: Some(connect::duration(settings, "max.block.ms")?.unwrap_or(Duration::from_secs(60))),
            delivery_timeout: connect::duration(settings, "delivery.timeout.ms")?.unwrap_or(Duration::from_secs(120)),
            batch_bytes: count("batch.size", 16 << 10)?,
            max_in_flight: count("max.in.flight.requests.per.connection", 5)?,
            ..ProducerConfig::default()
        };
        Ok(Self {
            producer,
            linger: connect::duration(settings, "linger.ms")?.unwrap_or_default(),
            buffer_bytes: count("buffer.memory", 32 << 20)?,
            record_bytes_max: count("max.request.size", 1 << 20)?,
        })
    }
}
