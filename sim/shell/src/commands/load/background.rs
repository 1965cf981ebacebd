//! `load --background` and `load --stop`: traffic that goes on while a terminal does other things.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tercet_admin::{Console, Producer, Record};
use tercet_api::{Error, ReplicasQuery};
use tercet_host::sync::Watch;
use tercet_host::{Host, Task};
use tercet_text::{counted, printable, units};

use super::{Args, Report, consume, transact};
use crate::commands::{Context, Failure, Format, Look};

const LOADS_MAX: usize = 16;
pub(super) const RATE_DEFAULT: f64 = 10.0;
/// How long a writer that is told to stop waits to learn the fate of what it has sent.
pub(super) const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// Keeps a writer that is refused at once from spinning.
const REFUSAL_PAUSE: Duration = Duration::from_millis(10);

/// A terminal's loads, by name. They end when this is dropped.
#[derive(Default)]
pub struct Loads(Mutex<BTreeMap<String, Running>>);

struct Running {
    stop: Arc<Watch<bool>>,
    format: Format,
    task: Task<Ended>,
}

struct Ended {
    report: Finished,
    outcome: Result<(), Error>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Finished {
    Reader(consume::Report),
    Writer(WriterReport),
    Transactional(transact::Report),
}

/// What a writer went through.
#[derive(Serialize)]
struct WriterReport {
    #[serde(flatten)]
    report: Report,
    /// How many records failed, by Kafka's name for the error.
    errors: BTreeMap<&'static str, u64>,
    longest_gap_ms: u64,
}

impl Loads {
    pub fn names(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }

    /// A load that this starts runs on `lasting`.
    pub async fn run(&self, args: Args, context: Context<'_>, lasting: &Host) -> Result<(), Failure> {
        if let Some(name) = &args.stop {
            return self.stop(name, args.format, context.console).await;
        }
        let (name, format) = (args.background.clone().unwrap_or_default(), args.format);
        args.check()?;
        let context =
            Context { cluster: &context.cluster.as_user(args.user.as_deref(), context.host).await?, ..context };
        let doing = match &args.group {
            Some(group) => {
                context.cluster.control.call(&ReplicasQuery::of(&args.topic)).await?;
                match &args.transactions.copy_to {
                    Some(to) => format!("Copying {} to {to} in group {group}", args.topic),
                    None => format!("Reading {} in group {group}", args.topic),
                }
            }
            None if args.backfill.is_some() && args.count.is_none() => {
                return Err(Error::invalid("--backfill with --background needs a --count to spread").into());
            }
            None => match args.count {
                Some(count) => format!("Writing {} to {} in the background", counted(count, "record"), args.topic),
                None => format!("Writing to {} at {} a second", args.topic, args.rate.unwrap_or(RATE_DEFAULT)),
            },
        };
        self.start(&name, args, context, lasting)?;
        let text = || printable(&format!("{doing}, until `load --stop {name}`.")) + "\n";
        format.print(context.console, &json!({ "background": name }), text).await
    }

    fn start(&self, name: &str, args: Args, context: Context<'_>, lasting: &Host) -> Result<(), Error> {
        let mut loads = self.0.lock();
        if loads.contains_key(name) {
            return Err(Error::invalid(format!("there is already a load called {name}; `load --stop {name}` ends it")));
        }
        if loads.len() >= LOADS_MAX {
            return Err(Error::invalid(format!("at most {LOADS_MAX} loads run at once; end one with `load --stop`")));
        }
        let (stop, format) = (Arc::new(Watch::new(false)), args.format);
        let (host, cluster, told) = (lasting.clone(), context.cluster.clone(), stop.clone());
        let task = lasting.spawn_owned(async move {
            let (console, _) = Console::capture("");
            let context = Context { host: &host, cluster: &cluster, console: &console, look: Look::default() };
            if let Some(id) = &args.transactions.transactional_id {
                let (report, outcome) = transact::load(&args, id, &told, context).await;
                return Ended { report: Finished::Transactional(report), outcome };
            }
            let Some(group) = &args.group else {
                return Ended { report: Finished::Writer(write(&args, &told, context).await), outcome: Ok(()) };
            };
            let (report, outcome) = consume::read(&args, group, None, told.wait_for(|&told| told), context).await;
            Ended { report: Finished::Reader(report), outcome }
        });
        loads.insert(name.to_owned(), Running { stop, format, task });
        Ok(())
    }

    async fn stop(&self, name: &str, asked: Format, console: &Console) -> Result<(), Failure> {
        let found = self.0.lock().remove(name);
        let Running { stop, format, task } =
            found.ok_or_else(|| Error::unknown(format!("there is no background load called {name}"), self.names()))?;
        stop.set(true);
        let Ended { report, outcome } =
            task.await.map_err(|error| Error::failed(format!("the load broke: {error}")))?;
        let text = || match &report {
            Finished::Reader(report) => report.describe(),
            Finished::Writer(experience) => experience.describe(),
            Finished::Transactional(report) => report.describe(),
        };
        Format { json: asked.json || format.json }.print(console, &report, text).await?;
        Ok(outcome?)
    }
}

/// Records that fall due during an outage wait their turn, as they would in a producer's buffer.
async fn write(args: &Args, stop: &Watch<bool>, Context { host, cluster, .. }: Context<'_>) -> WriterReport {
    let (count, rate) = (args.count.unwrap_or(u64::MAX), args.rate.unwrap_or(RATE_DEFAULT));
    let (client, began, began_ms) = (args.client(cluster, host), host.now(), host.wall_ms());
    let mut may_create = cluster.control.call(&ReplicasQuery::of(&args.topic)).await.is_err();
    let mut producer = Producer::new(&client, args.producer_config(may_create));
    let report = Report { topic: args.topic.clone(), ..Report::default() };
    let mut experience = WriterReport { report, errors: BTreeMap::new(), longest_gap_ms: 0 };
    let (mut next, mut acknowledged_at) = (0, None);
    while next < count {
        let end = tokio::select! {
            biased;
            () = stop.wait_for(|&told| told) => break,
            end = args.next_round(next, count, Some(rate), began, host) => end,
        };
        let records: Vec<Record> = (next..end).map(|number| args.record(number, count, began_ms)).collect();
        let drained = async {
            stop.wait_for(|&told| told).await;
            host.sleep(DRAIN_LIMIT).await;
        };
        let outcomes: Vec<_> = tokio::select! {
            biased;
            sent = producer.send_all(&args.topic, &records) => sent.into_iter().map(|sent| sent.map_err(name)).collect(),
            () = drained => vec![Err("REQUEST_TIMED_OUT"); records.len()],
        };
        let (now, any_written) = (host.now(), outcomes.iter().any(Result::is_ok));
        // An outage that is still going on counts too.
        if let Some(since) = acknowledged_at.or((!any_written).then_some(began)) {
            experience.longest_gap_ms = experience.longest_gap_ms.max(units::ms(now - since));
        }
        outcomes.into_iter().for_each(|outcome| experience.count(outcome));
        next = end;
        if !any_written {
            host.sleep(REFUSAL_PAUSE).await;
            continue;
        }
        acknowledged_at = Some(now);
        // Or a topic that is deleted would come back.
        if std::mem::take(&mut may_create) {
            producer = Producer::new(&client, args.producer_config(false));
        }
    }
    experience.report.elapsed_ms = units::ms(host.now() - began);
    experience
}

pub(super) fn name(error: tercet_admin::Error) -> &'static str {
    match error {
        tercet_admin::Error::Abandoned(cause) | tercet_admin::Error::TimedOut { last: cause, .. } => name(*cause),
        error => error.name().unwrap_or("NETWORK_EXCEPTION"),
    }
}

impl WriterReport {
    fn count(&mut self, outcome: Result<tercet_admin::Delivery, &'static str>) {
        match outcome {
            Ok(delivery) => self.report.count(delivery),
            Err(name) => {
                self.report.failed += 1;
                *self.errors.entry(name).or_default() += 1;
            }
        }
    }

    fn describe(&self) -> String {
        let Report { topic, written, failed, elapsed_ms, .. } = &self.report;
        let errors = Vec::from_iter(self.errors.iter().map(|(name, count)| format!("{count} {name}"))).join(", ");
        format!(
            "Wrote {} to {} in {}; {failed} failed{}.\nThe longest gap between acknowledgements was {}.\n",
            counted(*written, "record"),
            printable(topic),
            units::elapsed(*elapsed_ms),
            if errors.is_empty() { errors } else { format!(" ({errors})") },
            units::elapsed(self.longest_gap_ms),
        )
    }
}
