//! `replicas`: a card for each broker's copy of a partition, with a bar for each segment.
//!
//! A row is one base offset on every card, so what a broker lacks shows as a gap beside the others.

mod card;
mod rows;
#[cfg(test)]
mod tests;

use card::{Frame, Glyphs};
use rows::Rows;
use tercet_api::{OpenTransaction, PartitionReplicas, Replica, ReplicasQuery, TopicReplicas};
use tercet_proto::events::list;

use super::text::{BAD, BEHIND, FAINT, GOOD, Line, Look, PLAIN, STRONG};
use super::{Context, Failure, Format};

/// The width that piped output is laid out for.
const PIPED_COLUMNS: usize = 100;
const TRANSACTIONS_MAX: usize = 5;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    topic: String,
    /// Show every segment, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Failure> {
    let replicas = context.cluster.control.call(&ReplicasQuery::of(&args.topic)).await?;
    args.format.print(context.console, &replicas, || draw(&replicas, context.look, args.all)).await
}

pub(super) fn draw(topic: &TopicReplicas, look: Look, all: bool) -> String {
    let glyphs = if look.columns.is_some() { &card::UNICODE } else { &card::ASCII };
    let columns = look.columns.map_or(PIPED_COLUMNS, usize::from);
    let partitions =
        topic.partitions.iter().map(|partition| draw_partition(&topic.topic, partition, glyphs, columns, all));
    look.render(&partitions.collect::<Vec<_>>().join(&Line::default()))
}

fn draw_partition(topic: &str, partition: &PartitionReplicas, glyphs: &Glyphs, columns: usize, all: bool) -> Vec<Line> {
    // By id, so that a broker keeps its place from one partition to the next.
    let mut replicas: Vec<&Replica> = partition.replicas.iter().collect();
    replicas.sort_by_key(|replica| replica.broker);
    let rows = Rows::new(partition, all);
    let frame = Frame::fitting(columns, partition, &rows, glyphs);

    let mut lines = vec![heading(topic, partition)];
    for row in replicas.chunks(frame.cards_across) {
        let mut cards = row.iter().map(|replica| frame.card(replica));
        let first = cards.next().unwrap_or_default();
        lines.extend(cards.fold(first, |left, card| {
            left.into_iter().zip(card).map(|(left, right)| left.then(PLAIN, card::GAP).join(right)).collect()
        }));
    }
    let failures = replicas.iter().filter_map(|replica| Some((replica.broker, replica.failure.as_ref()?)));
    lines.extend(failures.map(|(broker, failure)| Line::new(BAD, format!("broker-{broker}: {failure}"))));
    lines.extend(open_transactions(partition));
    if partition.leader.is_some() && partition.isr.len() < partition.min_isr {
        let warning = format!("acks=all is refused: the ISR is below min.insync.replicas={}", partition.min_isr);
        lines.push(Line::new(BAD, warning));
    }
    lines
}

fn open_transactions(partition: &PartitionReplicas) -> Vec<Line> {
    let leading = partition.replicas.iter().find(|replica| Some(replica.broker) == partition.leader);
    let open = leading.map_or(&[][..], |replica| &replica.open_transactions);
    let describe = |OpenTransaction { producer_id, producer_epoch, first_offset }: &OpenTransaction| {
        format!("open transaction: producer {producer_id}, epoch {producer_epoch}, from offset {first_offset}")
    };
    let more = (open.len() > TRANSACTIONS_MAX).then(|| format!("and {} more", open.len() - TRANSACTIONS_MAX));
    open.iter().take(TRANSACTIONS_MAX).map(describe).chain(more).map(|text| Line::new(BEHIND, text)).collect()
}

fn heading(topic: &str, partition: &PartitionReplicas) -> Line {
    let isr_style = match partition.isr.len() {
        size if size >= partition.replicas.len() => GOOD,
        size if size >= partition.min_isr => BEHIND,
        _ => BAD,
    };
    let leader = partition.leader.map_or_else(|| Line::new(BAD.bold(), "none"), |leader| Line::new(STRONG, leader));
    let leading = partition.replicas.iter().find(|replica| Some(replica.broker) == partition.leader);
    let high_watermark = leading.and_then(|replica| replica.high_watermark);
    let replicas: Vec<_> = partition.replicas.iter().map(|replica| replica.broker).collect();
    Line::new(STRONG, format!("{topic}-{}", partition.partition))
        .then(FAINT, "   leader ")
        .join(leader)
        .then(FAINT, "   epoch ")
        .then(PLAIN, partition.leader_epoch)
        .then(FAINT, "   ISR ")
        .then(isr_style.bold(), list(&partition.isr))
        .then(FAINT, format!(" of {}   high watermark ", list(&replicas)))
        .join(high_watermark.map_or_else(|| Line::new(FAINT, "unknown"), |offset| Line::new(STRONG, offset)))
}
