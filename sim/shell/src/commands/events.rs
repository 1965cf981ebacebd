//! `events`.

use tercet_api::{ErrorKind, EventPage, EventsQuery, Folded, NumberedEvent, sort_by_time};
use tercet_text::printable;

use super::{Context, Failure, Format};

const FOLLOW_WAIT_MS: u64 = 30_000;
/// While following, the internal events are summed up once there has been no event for this long.
const QUIET_MS: u64 = 1000;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Go on printing events as they happen, until the cluster stops
    #[arg(long, short)]
    follow: bool,
    /// Only the last N
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<usize>,
    /// Only those about this topic and its partitions
    #[arg(long)]
    topic: Option<String>,
    /// Only those about this group, and the partition that holds its offsets
    #[arg(long)]
    group: Option<String>,
    /// Only those that this node saw, or that are about it, as in 3 or controller-1
    #[arg(long, value_name = "TARGET")]
    node: Option<String>,
    /// Only those of these types, as in leader_elected,isr_changed
    #[arg(long, value_name = "TYPE")]
    r#type: Vec<String>,
    /// List the events about internal topics too, which are otherwise summed up in a line
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Failure> {
    let Context { cluster, console, .. } = context;
    let mut page = cluster.control.call(&args.query(0, 0)).await?;
    // A busy cluster has no last event, so the end is the one that was newest at the start.
    let (end, mut past) = (page.newest, Vec::new());
    loop {
        hint_at_missed(&page, context).await;
        past.append(&mut page.events);
        if page.last >= end {
            break;
        }
        page = cluster.control.call(&args.query(page.last, 0)).await?;
    }
    sort_by_time(&mut past);
    let mut folded = Folded::default();
    let text = args.render(args.tail_of(&past), &mut folded)?;
    console.print(text + &line_for(&mut folded)).await?;

    while args.follow && !(page.closing && page.last >= page.newest) {
        let (after, wait_ms) = (page.last, if folded.is_empty() { FOLLOW_WAIT_MS } else { QUIET_MS });
        page = match cluster.control.call(&args.query(after, wait_ms)).await {
            Err(error) if error.kind == ErrorKind::Unreachable => {
                console.eprintln("hint: the supervisor is gone, so there will be no more events").await;
                break;
            }
            page => page?,
        };
        hint_at_missed(&page, context).await;
        sort_by_time(&mut page.events);
        let text = if page.last == after { line_for(&mut folded) } else { args.render(&page.events, &mut folded)? };
        console.print(text).await?;
    }
    Ok(console.print(line_for(&mut folded)).await?)
}

impl Args {
    fn query(&self, after: u64, wait_ms: u64) -> EventsQuery {
        let Self { topic, group, node, r#type, .. } = self.clone();
        let r#type = (!r#type.is_empty()).then(|| r#type.join(","));
        EventsQuery { after, wait_ms, tail: None, topic, group, node, r#type }
    }

    /// A program gets every event, and so does a person who names a topic or group.
    fn folds(&self, numbered: &NumberedEvent) -> bool {
        let lists_all = self.all || self.format.json || self.topic.is_some() || self.group.is_some();
        !lists_all && tercet_api::is_internal(&numbered.event.kind)
    }

    /// Events that are folded do not count towards `--tail`.
    fn tail_of<'a>(&self, events: &'a [NumberedEvent]) -> &'a [NumberedEvent] {
        let mut listed = events.iter().enumerate().rev().filter(|(_, event)| !self.folds(event));
        let last_left_out = self.tail.and_then(|tail| listed.nth(tail));
        &events[last_left_out.map_or(0, |(index, _)| index + 1)..]
    }

    fn render(&self, events: &[NumberedEvent], folded: &mut Folded) -> Result<String, Failure> {
        let mut text = String::new();
        for event in events {
            if self.folds(event) {
                folded.add(event);
            } else {
                text += &self.format.render(event, || printable(&event.to_string()) + "\n")?;
            }
        }
        Ok(text)
    }
}

fn line_for(folded: &mut Folded) -> String {
    folded.take_line().map(|line| line + "\n").unwrap_or_default()
}

async fn hint_at_missed(page: &EventPage, context: Context<'_>) {
    if page.missed > 0 {
        let hint = format!("hint: {} earlier events are no longer held; the logs have them", page.missed);
        context.console.eprintln(hint).await;
    }
}
