//! The results for a terminal: a table, and then each kind of finding once.

use tercet_checker::application::Finding;
use tercet_shell::commands::Look;
use tercet_shell::commands::text::{BAD, FAINT, GOOD, Line, PLAIN, STRONG, grouped, hanging, table};
use tercet_text::units;

use super::{Report, RunReport};

const COLUMNS_DEFAULT: usize = 120;
const RECORDS_SHOWN: usize = 3;

pub fn text(report: &Report, look: Look) -> String {
    let columns = look.columns.map_or(COLUMNS_DEFAULT, usize::from);
    let listed = report.runs().filter(|it| it.has_failed() || !std::ptr::eq(*it, &report.baseline));
    let mut lines = vec![Line::default()];
    lines.extend(table(&["INCIDENT", "RECOVERY", "RESULT"], listed.map(row)));

    let findings = report.runs().flat_map(|run| run.findings.iter().map(move |it| ((it.kind, &it.advice), (run, it))));
    for (_, found) in grouped(findings) {
        let Some((&(run, finding), others)) = found.split_first() else { continue };
        lines.extend([
            Line::default(),
            Line::new(BAD.bold(), finding.kind).then(PLAIN, format!(" in {}: {}", run.name, run.title)),
        ]);
        lines.extend(explained(finding, columns));
        let others = Vec::from_iter(others.iter().map(|(run, _)| &*run.name)).join(", ");
        lines.extend(hanging(Line::new(FAINT, "  also in   "), PLAIN, &others, columns));
    }
    let unjudged = report.runs().flat_map(|run| run.unjudged.iter().map(|text| (("unjudged", text), &*run.name)));
    let notes = report.runs().flat_map(|run| run.notes.iter().map(|text| (("note", text), &*run.name)));
    for ((kind, text), names) in grouped(unjudged.chain(notes)) {
        let place = if names.len() > 3 { format!("{} runs", names.len()) } else { names.join(", ") };
        lines.push(Line::default());
        lines.extend(hanging(Line::new(STRONG, format!("{kind} ")), PLAIN, &format!("in {place}: {text}"), columns));
    }
    let verdict = Line::new(if report.ok { GOOD } else { BAD }.bold(), &report.summary);
    lines.extend([Line::default(), verdict.then(FAINT, format!(" It took {}.", units::elapsed(report.took_ms)))]);
    look.render(&lines)
}

fn row(run: &RunReport) -> Vec<Line> {
    let style = match run.has_failed() {
        true => BAD,
        false if run.fired => GOOD,
        false => FAINT,
    };
    let recovery = run.recovery_ms.filter(|_| run.fired).map_or("-".to_owned(), units::elapsed);
    vec![Line::new(PLAIN, &run.name), Line::new(PLAIN, recovery), Line::new(style, run.result())]
}

pub(super) fn explained(finding: &Finding, columns: usize) -> Vec<Line> {
    let (detail, printed) = finding.detail.split_once('\n').unwrap_or((&finding.detail, ""));
    let mut lines = hanging(Line::new(PLAIN, "  "), PLAIN, detail, columns);
    lines.extend(printed.lines().map(|line| Line::new(FAINT, format!("    {line}"))));
    let mut records = Vec::from_iter(finding.records.iter().take(RECORDS_SHOWN).cloned());
    let more = finding.count - records.len() as u64;
    records.extend((more > 0 && !records.is_empty()).then(|| format!("and {more} more")));
    for (label, items) in [("records", &records), ("requests", &finding.requests)] {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        lines.extend(
            labels.zip(items).map(|(label, item)| Line::new(FAINT, format!("  {label:<10}")).then(PLAIN, item)),
        );
    }
    lines.extend(hanging(Line::new(FAINT, "  cure      "), STRONG, &finding.advice, columns));
    lines
}
