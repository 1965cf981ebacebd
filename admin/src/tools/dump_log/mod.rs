//! `kafka-dump-log.sh`. It reads files and needs no cluster.
//!
//! Standard output and the exit code are Kafka's, also for a damaged file. Standard error adds the
//! byte at which the damage lies.

mod indexes;
mod producers;
mod segment;
mod source;

use source::Source;

use super::failure::Failure;
use super::internal_records::{GROUPS, SHARE_STATE, Schema, TRANSACTIONS};
use super::options::{Opt, Options};
use super::{Tool, ToolContext, java};
use crate::Console;

pub const TOOL: Tool = Tool {
    name: "dump-log",
    summary: "Print a segment's log, indexes or producer snapshot",
    example: "--files .tercet/broker-1/orders-0/00000000000000000000.log --print-data-log",
    commands: &[],
    options: &[
        FILES,
        PRINT_DATA_LOG,
        DEEP_ITERATION,
        SKIP_RECORD_METADATA,
        MAX_BYTES,
        VERIFY_INDEX_ONLY,
        INDEX_SANITY_CHECK,
        MAX_MESSAGE_SIZE,
        TRANSACTION_LOG_DECODER,
        OFFSETS_DECODER,
        SHARE_STATE_DECODER,
    ],
    lacks: &[
        Opt::flag("key-decoder-class", ONLY_TEXT),
        Opt::flag("value-decoder-class", ONLY_TEXT),
        Opt::flag(
            "cluster-metadata-decoder",
            "the controllers' log is not in Kafka's format; `tercet events` shows it.",
        ),
        Opt::flag("remote-log-metadata-decoder", "there is no tiered storage."),
    ],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const FILES: Opt =
    Opt::with_value("files", "file,...", "The .log, .index, .timeindex, .snapshot and .txnindex files. Required.");
const PRINT_DATA_LOG: Opt = Opt::flag("print-data-log", "Print each record, with its key and value.");
const DEEP_ITERATION: Opt = Opt::flag("deep-iteration", "Print each record, without its key and value.");
const SKIP_RECORD_METADATA: Opt = Opt::flag("skip-record-metadata", "Leave out each record's offset, time and sizes.");
const MAX_BYTES: Opt = Opt::with_value("max-bytes", "bytes", "Print only the batches within so many bytes of a log.");
const VERIFY_INDEX_ONLY: Opt =
    Opt::flag("verify-index-only", "Compare an index with its log, and print only what differs.");
const INDEX_SANITY_CHECK: Opt =
    Opt::flag("index-sanity-check", "Check only an index's size and last entry, as Kafka does when it starts.");
const MAX_MESSAGE_SIZE: Opt =
    Opt::with_value("max-message-size", "bytes", "The largest batch that an index may point at. The default is 5 MiB.");
const TRANSACTION_LOG_DECODER: Opt =
    Opt::flag("transaction-log-decoder", "Print the records of __transaction_state as JSON.");
const OFFSETS_DECODER: Opt = Opt::flag("offsets-decoder", "The same for __consumer_offsets.");
const SHARE_STATE_DECODER: Opt = Opt::flag("share-group-state-decoder", "The same for __share_group_state.");
const DECODERS: [(Opt, &[Schema]); 3] =
    [(OFFSETS_DECODER, GROUPS), (TRANSACTION_LOG_DECODER, TRANSACTIONS), (SHARE_STATE_DECODER, SHARE_STATE)];
const ONLY_TEXT: &str = "keys and values are printed as text, with --print-data-log.";

const FLUSH_BYTES: usize = 64 << 10;

/// What the options ask for.
struct Detail {
    records: bool,
    record_metadata: bool,
    contents: bool,
    schemas: Option<&'static [Schema]>,
    bytes_max: Option<u64>,
    entries: bool,
    sanity_only: bool,
    batch_bytes_max: u64,
}

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.require(FILES)?;
    let bytes = |option| Ok::<_, Failure>(options.parsed::<u32>(option)?.map(u64::from));
    let schemas = DECODERS.into_iter().find(|(option, _)| options.has(*option)).map(|(_, schemas)| schemas);
    let contents = options.has(PRINT_DATA_LOG) || schemas.is_some();
    let detail = Detail {
        records: options.has(DEEP_ITERATION) || contents,
        record_metadata: !options.has(SKIP_RECORD_METADATA),
        contents,
        schemas,
        bytes_max: bytes(MAX_BYTES)?,
        entries: !options.has(VERIFY_INDEX_ONLY),
        sanity_only: options.has(INDEX_SANITY_CHECK),
        batch_bytes_max: bytes(MAX_MESSAGE_SIZE)?.unwrap_or(5 << 20),
    };
    let mut out = Out { console: &context.console, pending: String::new() };
    for path in java::split(options.value(FILES)?.unwrap_or_default(), ',') {
        let dumped = dump(&normalize(path), &detail, context, &mut out).await;
        out.flush().await?;
        dumped?;
    }
    Ok(())
}

async fn dump(path: &str, detail: &Detail, context: &ToolContext, out: &mut Out<'_>) -> Result<(), Failure> {
    out.line(format!("Dumping {path}")).await?;
    let open = |path: &str| Source::open(&context.host, path);
    match source::name(path).rsplit_once('.').map(|(_, suffix)| suffix) {
        Some("log") => {
            out.line(format!("Log starting offset: {}", source::base_offset(path)?)).await?;
            segment::dump(&open(path)?, detail, out).await
        }
        Some(suffix @ ("index" | "timeindex")) => {
            let (base, index, log) = (source::base_offset(path)?, open(path)?, open(&source::log_beside(path))?);
            match suffix {
                "index" => indexes::dump_offsets(&index, &log, base, detail, out).await,
                _ => indexes::dump_times(&index, &log, base, detail, out).await,
            }
        }
        Some("snapshot") => producers::dump_snapshot(&open(path)?, out).await,
        Some("txnindex") => producers::dump_aborted(&open(path)?, out).await,
        _ => {
            out.note(format!(
                "Ignoring unknown file {path}: it is not a .log, .index, .timeindex, .snapshot or .txnindex"
            ))
            .await
        }
    }
}

/// A path as Java prints it: without doubled or final slashes.
fn normalize(path: &str) -> String {
    let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// Standard output in large writes, with notes on standard error in their place among the lines.
struct Out<'a> {
    console: &'a Console,
    pending: String,
}

impl Out<'_> {
    async fn line(&mut self, line: String) -> Result<(), Failure> {
        self.pending.push_str(&line);
        self.pending.push('\n');
        if self.pending.len() < FLUSH_BYTES { Ok(()) } else { self.flush().await }
    }

    async fn note(&mut self, note: String) -> Result<(), Failure> {
        self.flush().await?;
        self.console.eprintln(note).await;
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        Ok(self.console.print(std::mem::take(&mut self.pending)).await?)
    }
}
