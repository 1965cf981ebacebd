//! `events`.

use super::text::printable;
use super::{Context, Failure, Format};
use crate::control::{ErrorKind, EventsQuery};

const FOLLOW_WAIT_MS: u64 = 30_000;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Go on printing events as they happen, until the cluster stops
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Failure> {
    let Context { cluster, console, .. } = context;
    let mut page = cluster.control.events(EventsQuery::default()).await?;
    // A busy cluster has no last event, so the end is the one that was newest at the start.
    let end = page.newest;
    loop {
        if page.missed > 0 {
            console
                .eprintln(format!("hint: {} earlier events are no longer held; the logs have them", page.missed))
                .await;
        }
        let lines = page.events.iter().map(|event| args.format.render(event, || printable(&event.to_string()) + "\n"));
        console.print(lines.collect::<Result<String, _>>()?).await?;
        if page.last >= end && !args.follow || page.closing && page.last >= page.newest {
            return Ok(());
        }
        page = match cluster.control.events(EventsQuery { after: page.last, wait_ms: FOLLOW_WAIT_MS, tail: None }).await
        {
            Err(error) if args.follow && error.kind == ErrorKind::Unreachable => {
                console.eprintln("hint: the supervisor is gone, so there will be no more events").await;
                return Ok(());
            }
            page => page?,
        };
    }
}
