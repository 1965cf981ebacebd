//! `kafka-console-consumer.sh`, and its like for share groups.

mod flags;
mod formatter;
mod reader;
pub mod share;
mod source;

use flags::{
    COMMAND_CONFIG, COMMAND_PROPERTY, CONSUMER_CONFIG, CONSUMER_PROPERTY, FORMATTER, FORMATTER_CONFIG,
    FORMATTER_PROPERTY, KEY_DESERIALIZER, PROPERTY, Reading, SKIP_ON_ERROR, SYSTEST_EVENTS, Selection,
    VALUE_DESERIALIZER,
};
use formatter::Formatter;
use source::Source;
use tercet_settings::Overrides;

use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, advice, connect, consumer_settings, files};
use crate::{Console, ConsumedRecord};

pub const TOOL: Tool = Tool {
    name: "console-consumer",
    summary: "Print the records of a topic",
    example: "--topic orders --from-beginning",
    commands: &[],
    options: flags::ALL,
    lacks: flags::LACKS,
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    let selection = Selection::read(options)?;
    let settings = settings(options, CONSUMER_CONFIG, context).await?;
    console.eprint(advice::unread(&settings, &[connect::SETTINGS, consumer_settings::SETTINGS, flags::SETTINGS])).await;
    let reading = Reading::read(options, &settings)?;
    let formatter = formatter(options, context).await?;
    let client = connect::client_with(options, context, &settings, "console-consumer")?;
    let mut source = Source::open(&client, &selection, &reading).await?;

    let mut printer =
        Printer { console, formatter, skips_errors: options.has(SKIP_ON_ERROR), count: 0, unprinted: Vec::new() };
    let ended = tokio::select! {
        biased;
        interrupt = console.stdin.catch_interrupt() => Err(Failure::Exit(interrupt as u8)),
        ended = consume(&mut source, &reading, &mut printer, context) => ended,
    };
    if let Err(error) = source.close(&printer.unprinted).await {
        console.eprintln(format!("Warning: could not commit and leave, so records may come again: {error}")).await;
    }
    console.eprintln(format!("Processed a total of {} messages", printer.count)).await;
    if options.has(SYSTEST_EVENTS) {
        console.println("shutdown_complete").await?;
    }
    ended
}

async fn settings(options: &Options, old_file: Opt, context: &ToolContext) -> Result<Overrides, Failure> {
    let property = options.either(COMMAND_PROPERTY, CONSUMER_PROPERTY)?;
    let file = options.either(COMMAND_CONFIG, old_file)?;
    context.console.print(flags::deprecation(options, COMMAND_PROPERTY, CONSUMER_PROPERTY)).await?;
    context.console.print(flags::deprecation(options, COMMAND_CONFIG, old_file)).await?;
    let mut settings = files::properties(options, file, context).await?;
    settings.extend(options.pairs(property));
    Ok(settings)
}

async fn formatter(options: &Options, context: &ToolContext) -> Result<Formatter, Failure> {
    let property = options.either(FORMATTER_PROPERTY, PROPERTY)?;
    context.console.print(flags::deprecation(options, FORMATTER_PROPERTY, PROPERTY)).await?;
    let mut properties = files::properties(options, FORMATTER_CONFIG, context).await?;
    for (option, name) in [(KEY_DESERIALIZER, "key.deserializer"), (VALUE_DESERIALIZER, "value.deserializer")] {
        let class = options.value(option)?.filter(|class| !class.is_empty());
        properties.extend(class.map(|class| (name.to_owned(), class.to_owned())));
    }
    properties.extend(options.pairs(property));
    let formatter = Formatter::new(options.value(FORMATTER)?, &properties)?;
    context.console.eprint(advice::unread(&properties, &[formatter::PROPERTIES]) + &formatter.warnings).await;
    Ok(formatter)
}

/// As in Kafka, a timeout or a failure to fetch ends the tool with exit code 0.
async fn consume(
    source: &mut Source<'_>,
    reading: &Reading,
    printer: &mut Printer<'_>,
    context: &ToolContext,
) -> Result<(), Failure> {
    let (host, console) = (&context.host, &context.console);
    let (patience, records_max) = (reading.limits.patience, reading.limits.records_max);
    let mut last_heard = host.now();
    while printer.count < records_max {
        let polled = source.poll(patience.saturating_sub(host.now() - last_heard)).await;
        let notices = source.notices();
        if !notices.is_empty() {
            console.eprint(notices).await;
        }
        match polled {
            Ok(records) if !records.is_empty() => {
                printer.print(records, records_max).await?;
                last_heard = host.now();
            }
            Ok(_) if host.now() - last_heard < patience => {}
            Ok(_) => {
                let cause =
                    source.last_error().map(|error| format!(" The last error was: {error}")).unwrap_or_default();
                console.eprintln(format!("No record came for {} ms.{cause}", patience.as_millis())).await;
                break;
            }
            Err(error) => {
                console.eprintln(format!("Error processing message, terminating consumer process: {error}")).await;
                break;
            }
        }
    }
    Ok(())
}

struct Printer<'a> {
    console: &'a Console,
    formatter: Formatter,
    skips_errors: bool,
    count: u64,
    /// What was polled and is not known to have been written, and so must not be committed.
    unprinted: Vec<ConsumedRecord>,
}

impl Printer<'_> {
    async fn print(&mut self, records: Vec<ConsumedRecord>, records_max: u64) -> Result<(), Failure> {
        self.unprinted = records;
        let (mut out, mut done) = (Vec::new(), 0);
        let mut ended = Ok(());
        for (record, count) in self.unprinted.iter().zip(self.count + 1..=records_max) {
            (self.count, done) = (count, done + 1);
            if let Err(problem) = self.formatter.write(record, &mut out) {
                self.console.print(std::mem::take(&mut out)).await?;
                let message = format!("Cannot print offset {} of {}: {problem}.", record.offset, record.partition);
                if !self.skips_errors {
                    let hint = "--skip-message-on-error goes on past it.".to_owned();
                    ended = Err(Failure::new(message).or_hint(Some(hint)));
                    break;
                }
                self.console.eprintln(message).await;
            }
        }
        self.console.print(out).await?;
        self.unprinted.drain(..done);
        ended
    }
}
