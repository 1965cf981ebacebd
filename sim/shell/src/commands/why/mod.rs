//! `why`: the brokers' reasons, laid out so that what is the same on several replicas is said once.

mod segments;
#[cfg(test)]
mod tests;

use anstyle::Style;
use tercet_api::{Explanation, PartitionExplanation, Question, ReplicaReasons};
use tercet_ids::BrokerId;
use tercet_proto::events::list;
use tercet_proto::logs::Reasons;
use tercet_text::{counted, units};

use super::text::{BEHIND, FAINT, Line, Look, PLAIN, STRONG, brokers, grouped, hanging};
use super::{Context, Failure, Format};

/// Prose is hard to read in longer lines, however wide the terminal.
const COLUMNS_MAX: usize = 100;
const PARTITIONS_MAX: usize = 6;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// As in orders, orders-0 or group:billing
    #[arg(value_name = "TOPIC|PARTITION|group:GROUP")]
    target: String,
    /// Say what this topic setting would remove, without making it; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = units::parse_setting)]
    set: Vec<(String, String)>,
    /// Show every partition and segment, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy)]
struct Page {
    columns: usize,
    all: bool,
}

pub(super) async fn run(args: Args, context: Context<'_>) -> Result<(), Failure> {
    let question = Question { target: args.target, set: args.set.into_iter().collect() };
    let explanation = context.cluster.control.call(&question).await?;
    args.format.print(context.console, &explanation, || lay_out(&explanation, context.look, args.all)).await
}

fn lay_out(explanation: &Explanation, look: Look, all: bool) -> String {
    let page = Page { columns: look.columns.map_or(COLUMNS_MAX, usize::from).min(COLUMNS_MAX), all };
    let Explanation { topic, group, set, partitions, .. } = explanation;
    let mut blocks = Vec::new();
    if let Some((state, rest)) = group.split_first() {
        let rest = rest.iter().flat_map(|text| page.paragraph("  - ", PLAIN, text));
        blocks.push(page.paragraph("", STRONG, state).into_iter().chain(rest).collect());
    }
    if !set.is_empty() {
        blocks.push(supposition(explanation, page));
    }
    let shown = if all { partitions.len() } else { partitions.len().min(PARTITIONS_MAX) };
    blocks.extend(partitions[..shown].iter().map(|partition| explain(partition, page)));
    if let Some(next) = partitions.get(shown) {
        let (more, number) = (counted((partitions.len() - shown) as u64, "more partition"), next.status.partition);
        blocks.push(page.paragraph(
            "",
            FAINT,
            &format!("And {more}: name one, as in {topic}-{number}, or give --all."),
        ));
    }
    look.render(&blocks.join(&Line::default()))
}

/// What the supposed settings would delete, over all partitions.
fn supposition(Explanation { set, partitions, .. }: &Explanation, page: Page) -> Vec<Line> {
    let settings: Vec<String> = set.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let mut lines = page.paragraph("", STRONG, &format!("Supposing {}. Nothing was changed.", settings.join(" and ")));
    let mut losses = std::collections::BTreeMap::<BrokerId, (u64, u64)>::new();
    for ReplicaReasons { broker, reasons } in partitions.iter().flat_map(|partition| &partition.reasons) {
        for segment in reasons.segments.iter().filter(|segment| segment.goes_now) {
            let (count, bytes) = losses.entry(*broker).or_default();
            (*count, *bytes) = (*count + 1, *bytes + segment.bytes);
        }
    }
    if losses.is_empty() {
        lines.extend(page.paragraph("", PLAIN, "Retention would delete no segment now."));
    }
    for ((count, bytes), ids) in grouped(losses.into_iter().map(|(broker, loss)| (loss, broker))) {
        let (count, size, each) =
            (counted(count, "segment"), units::size(bytes), if ids.len() > 1 { "each of " } else { "" });
        let text = format!("Retention would delete {count} ({size}) now on {each}{}.", brokers(&ids));
        lines.extend(page.paragraph("", BEHIND, &text));
    }
    lines
}

fn explain(partition: &PartitionExplanation, page: Page) -> Vec<Line> {
    let PartitionExplanation { status, faults, transactions, reasons } = partition;
    let leader = status.leader.map_or_else(|| "none".to_owned(), |leader| leader.to_string());
    let mut lines = vec![
        Line::new(STRONG, format!("{}-{}", status.topic, status.partition))
            .then(FAINT, format!("   leader {leader}   ISR {} of {}", list(&status.isr), list(&status.replicas))),
    ];
    lines.extend(faults.iter().flat_map(|fault| page.paragraph("  ! ", BEHIND, fault)));

    // Replicas with equal segments have equal notes, but for ages that were measured a moment apart.
    let copies = segments::copies(reasons);
    let notes = reasons.iter().flat_map(|replica| {
        let twin = copies.iter().find(|copy| copy.brokers.contains(&replica.broker)).map(|copy| &copy.reasons.notes);
        replica.reasons.notes.iter().map(move |note| {
            let same = twin.into_iter().flatten().find(|other| segments::alike(other, note));
            (same.filter(|_| twin.is_some_and(|twin| !twin.contains(note))).unwrap_or(note), replica.broker)
        })
    });
    lines.extend(attributed(notes, reasons.len()).iter().flat_map(|note| page.paragraph("  - ", PLAIN, note)));
    lines.extend(segments::sections(&copies, page));

    let said = |of: fn(&Reasons) -> &[String]| {
        let texts = reasons.iter().flat_map(|replica| of(&replica.reasons).iter().map(|text| (text, replica.broker)));
        texts.filter(|(text, _)| !text.is_empty()).collect::<Vec<_>>()
    };
    let high_watermark = attributed(said(|reasons| std::slice::from_ref(&reasons.high_watermark)), reasons.len());
    let of_leader = |of| said(of).into_iter().map(|(text, _)| text.clone()).collect();
    let (isr, shared) = (of_leader(|reasons| &reasons.isr), of_leader(|reasons| &reasons.share_groups));
    for (title, texts) in [
        ("High watermark", high_watermark),
        ("Last stable offset", transactions.clone()),
        ("ISR", isr),
        ("Share groups", shared),
    ] {
        if !texts.is_empty() {
            lines.extend(Page::title(title));
            lines.extend(texts.iter().flat_map(|text| page.paragraph("    ", PLAIN, text)));
        }
    }
    lines
}

/// Each text once, naming the brokers that gave it unless all did.
fn attributed<'a>(texts: impl IntoIterator<Item = (&'a String, BrokerId)>, replicas: usize) -> Vec<String> {
    let attribute = |(text, ids): (&String, Vec<BrokerId>)| match ids.len() >= replicas {
        true => text.clone(),
        false => format!("On {}: {text}", brokers(&ids)),
    };
    grouped(texts).into_iter().map(attribute).collect()
}

impl Page {
    fn title(text: impl ToString) -> [Line; 2] {
        [Line::default(), Line::new(PLAIN, "  ").then(STRONG, text)]
    }

    fn paragraph(self, lead: &str, style: Style, text: &str) -> Vec<Line> {
        hanging(Line::new(style, lead), style, text, self.columns)
    }
}
