//! `kafka-console-producer.sh`.
//!
//! A line is sent as it arrives, together with any others that are already waiting. Kafka's tool
//! lingers for a second, and keeps lines without keys on one partition; here each batch moves on.

pub(super) mod flags;
mod reader;

use flags::{
    COMMAND_CONFIG, COMMAND_PROPERTY, PRODUCER_CONFIG, PRODUCER_PROPERTY, PROPERTY, READER_CONFIG, READER_PROPERTY,
    SYNC, Sending, TOPIC,
};
use futures_util::FutureExt;
use reader::LineReader;
use tercet_host::Host;
use tokio::task::coop::unconstrained;

use super::failure::Failure;
use super::options::Options;
use super::{Tool, ToolContext, advice, connect, files};
use crate::{Console, Error, Producer, Record};

pub const TOOL: Tool = Tool {
    name: "console-producer",
    summary: "Write each line of standard input to a topic",
    example: "--topic orders",
    commands: &[],
    options: flags::ALL,
    lacks: flags::LACKS,
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

/// What Java's producer reckons that a batch of one record takes, beyond [`Record::size`].
const BATCH_OVERHEAD_BYTES: usize = 76;

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    let topic = options.required(TOPIC)?;
    let config_file = options.either(COMMAND_CONFIG, PRODUCER_CONFIG)?;
    let command_property = options.either(COMMAND_PROPERTY, PRODUCER_PROPERTY)?;
    let reader_property = options.either(READER_PROPERTY, PROPERTY)?;
    console.print(flags::deprecations(options)).await?;

    let mut properties = files::properties(options, READER_CONFIG, context).await?;
    properties.extend(options.pairs(reader_property));
    let mut settings = files::properties(options, config_file, context).await?;
    settings.extend(options.pairs(command_property));
    flags::apply_shorthands(options, &mut settings)?;
    console.eprint(advice::unread(&properties, &[reader::PROPERTIES])).await;
    console.eprint(advice::unread(&settings, &[connect::SETTINGS, flags::SETTINGS, flags::BUFFER_SETTINGS])).await;

    let is_sync = options.has(SYNC);
    let mut lines = Lines { reader: LineReader::new(&properties)?, console, host: &context.host, count: 0, end: None };
    let mut sending = Sending::read(&settings)?;
    if is_sync {
        sending.buffer_bytes = 0;
    }
    let client = connect::client_with(options, context, &settings, "console-producer")?;
    // Better to hear of a wrong address now than after typing a line.
    client.metadata(Some(&[])).await?;
    let mut producer = Producer::new(&client, sending.producer.clone());
    let mut has_hinted = false;
    loop {
        if let Some(end) = lines.end.take() {
            return end;
        }
        let first_line = lines.count + 1;
        let records = lines.gather(&sending).await?;
        let errors = deliver(&mut producer, topic, records, sending.record_bytes_max).await;
        let hint = errors.iter().find_map(|(_, error)| advice::produce_hint(error)).filter(|_| !has_hinted);
        console.eprint(report(topic, first_line, &errors)).await;
        if let Some(hint) = hint {
            has_hinted = true;
            console.eprintln(hint).await;
        }
        // Without --sync, Kafka's tool reports lost records and still succeeds.
        if is_sync && !errors.is_empty() {
            return Err(Failure::Exit(1));
        }
    }
}

struct Lines<'a> {
    reader: LineReader,
    console: &'a Console,
    host: &'a Host,
    count: u64,
    /// How the input ended. The lines before a bad one are still sent.
    end: Option<Result<(), Failure>>,
}

impl Lines<'_> {
    /// Waits for one line, and then takes those that come within the linger time.
    async fn gather(&mut self, sending: &Sending) -> Result<Vec<Record>, Failure> {
        let Console { stdin, stdout, .. } = self.console;
        let (mut records, mut bytes) = (Vec::new(), 0);
        let prompts = stdin.is_terminal() && stdout.is_terminal();
        if prompts {
            stdout.write(">").await?;
        }
        let mut line = stdin.read_line().await;
        let deadline = self.host.now() + sending.linger;
        loop {
            self.count += 1;
            let read = line.map_err(|error| Failure::new(format!("cannot read line {}: {error}", self.count)));
            match read.and_then(|line| line.map(|line| self.reader.record(&line, self.count)).transpose()) {
                Ok(Some(record)) => {
                    bytes += record.size();
                    records.push(record);
                }
                end => self.end = Some(end.map(drop)),
            }
            if self.end.is_some() || bytes >= sending.buffer_bytes {
                return Ok(records);
            }
            // Unconstrained, or the runtime's turn-taking would pass for the end of what is waiting.
            line = match unconstrained(stdin.read_line()).now_or_never() {
                Some(line) => line,
                None if sending.linger.is_zero() => return Ok(records),
                None => match self.host.timeout_at(deadline, stdin.read_line()).await {
                    Ok(line) => line,
                    Err(_lingered) => return Ok(records),
                },
            };
        }
    }
}

/// Sends records, and returns the place and error of each that was not written.
async fn deliver(producer: &mut Producer, topic: &str, records: Vec<Record>, bytes_max: usize) -> Vec<(u64, Error)> {
    let (mut places, mut unsent, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for (place, record) in (0..).zip(records) {
        if record.size() + BATCH_OVERHEAD_BYTES > bytes_max {
            let message =
                format!("The message is larger than {bytes_max} bytes, which is the value of max.request.size.");
            errors.push((place, Error::Kafka { code: kafka_protocol::ResponseError::MessageTooLarge.code(), message }));
        } else {
            places.push(place);
            unsent.push(record);
        }
    }
    while !unsent.is_empty() {
        let outcomes = producer.send_all(topic, &unsent).await;
        let sent = std::mem::take(&mut places).into_iter().zip(std::mem::take(&mut unsent));
        for ((place, record), outcome) in sent.zip(outcomes) {
            match outcome {
                // It was only held up behind a batch that the broker refused, so it deserves its own try.
                Err(Error::Abandoned(cause)) if cause.code().is_some() => {
                    places.push(place);
                    unsent.push(record);
                }
                Err(error) => errors.push((place, error)),
                Ok(_) => {}
            }
        }
    }
    errors.sort_by_key(|(place, _)| *place);
    errors
}

/// A line for each run of input lines that failed alike.
fn report(topic: &str, first_line: u64, errors: &[(u64, Error)]) -> String {
    let runs = errors.chunk_by(|left, right| left.0 + 1 == right.0 && left.1 == right.1);
    let line = |run: &[(u64, Error)]| {
        let (place, error) = run.first()?;
        let (first, more) = (first_line + place, run.len() as u64 - 1);
        let lines = if more == 0 { format!("line {first}") } else { format!("lines {first} to {}", first + more) };
        let name = error.name().map(|name| format!("{name}: ")).unwrap_or_default();
        Some(format!("Error when sending {lines} to topic {topic}: {name}{error}\n"))
    };
    runs.filter_map(line).collect()
}
