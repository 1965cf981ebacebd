//! The results as one page. It has no script, and allows none.

use std::ops::Range;

use tercet_checker::application::Finding;
use tercet_text::units;

use super::timeline::{Bar, Lane, Timeline};
use super::{Report, RunReport, escaped};

const STYLE: &str = include_str!("style.css");
const LANES: [(Lane, &str); 4] =
    [(Lane::Fetches, "Fetches"), (Lane::Writes, "Writes"), (Lane::Commits, "Commits"), (Lane::Group, "Group")];
const TICKS_MAX: i64 = 8;
const SECOND_US: i64 = 1_000_000;

pub fn html(report: &Report) -> String {
    let [summary, command, uses] = [&report.summary, &report.command, &report.uses].map(|text| escaped(text));
    let (verdict, took) = (if report.ok { "good" } else { "bad" }, units::elapsed(report.took_ms));
    let rows = String::from_iter(report.runs().enumerate().map(row));
    let mut runs = Vec::from_iter(report.runs().enumerate().filter(|(_, it)| has_section(it)));
    runs.sort_by_key(|(_, it)| !it.has_failed());
    let sections = String::from_iter(runs.into_iter().map(section));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>tercet chaos: {summary}</title>
<style>
{STYLE}</style>
<h1 class="{verdict}">{summary}</h1>
<p><code>{command}</code></p>
<p>{uses} Each incident ran on a cluster of its own, and all took {took}.</p>
<table>
<tr><th>Incident<th class="wide">What happens<th>Recovery<th>Result
{rows}</table>
<p class="faint">In a timeline each mark is a request, and a <span class="bad">tall red one</span> failed. Point at a mark to read it.</p>
{sections}</html>
"#
    )
}

fn has_section(run: &RunReport) -> bool {
    run.took_ms > 0 || run.error.is_some()
}

fn class(run: &RunReport) -> &'static str {
    match run.has_failed() {
        true => "bad",
        false if run.reason.is_some() => "faint",
        false => "good",
    }
}

fn row((index, run): (usize, &RunReport)) -> String {
    let (name, title, result) = (escaped(&run.name), escaped(&run.title), escaped(&run.result()));
    let name = if has_section(run) { format!("<a href=\"#run-{index}\">{name}</a>") } else { name };
    let recovery = run.recovery_ms.filter(|_| run.fired).map(units::elapsed).unwrap_or_default();
    format!("<tr><td>{name}<td class=\"wide\">{title}<td>{recovery}<td class=\"{}\">{result}\n", class(run))
}

fn section((index, run): (usize, &RunReport)) -> String {
    let (name, title, result) = (escaped(&run.name), escaped(&run.title), escaped(&run.result()));
    let mut page = format!(
        "<section id=\"run-{index}\">\n<h2>{name} <span class=\"{}\">{result}</span></h2>\n<p>{title}.</p>\n",
        class(run)
    );
    if !run.timeline.span.is_empty() {
        page += &timeline(&run.timeline, &run.findings);
    }
    page.extend(run.findings.iter().map(finding));
    page.extend(run.unjudged.iter().map(|text| format!("<p><b>Unjudged.</b> {}</p>\n", escaped(text))));
    page.extend(run.notes.iter().map(|text| format!("<p><b>Note.</b> {}</p>\n", escaped(text))));
    let details = [("The program's output", &run.output), ("Its last requests", &run.last_requests.join("\n"))];
    for (summary, text) in details.into_iter().filter(|(_, text)| !text.is_empty()) {
        page += &format!("<details><summary>{summary}</summary><pre>{}</pre></details>\n", escaped(text));
    }
    page + "</section>\n"
}

fn finding(finding: &Finding) -> String {
    let (detail, printed) = finding.detail.split_once('\n').unwrap_or((&finding.detail, ""));
    let mut records = finding.records.join("\n");
    if finding.count > finding.records.len() as u64 && !records.is_empty() {
        records += &format!("\nand {} more", finding.count - finding.records.len() as u64);
    }
    let blocks = [("", printed), ("<h4>Records</h4>", &records), ("<h4>Requests</h4>", &finding.requests.join("\n"))];
    let blocks = blocks
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(heading, text)| format!("{heading}<pre>{}</pre>\n", escaped(text)));
    let (kind, detail, blocks, advice) =
        (finding.kind, escaped(detail), String::from_iter(blocks), escaped(&finding.advice));
    format!(
        "<article>\n<h3 class=\"bad\">{kind}</h3>\n<p>{detail}</p>\n{blocks}<h4>Cure</h4><p>{advice}</p>\n</article>\n"
    )
}

fn timeline(timeline: &Timeline, findings: &[Finding]) -> String {
    let Range { start, end } = timeline.span;
    let percent = |at_us: i64| (at_us.clamp(start, end) - start) as f64 * 100.0 / (end - start) as f64;
    let stretch = |class: &str, span: &Range<i64>| {
        let (left, right) = (percent(span.start), percent(span.end));
        format!("<i class=\"{class}\" style=\"left:{left:.2}%;width:{:.2}%\"></i>", right - left)
    };
    // A label runs away from the nearer edge.
    let label = |class: &str, span: Range<i64>, text: &str| {
        let (from, to) = (percent(span.start), percent(span.end));
        let (side, gap) = if from < 50.0 { ("left", from) } else { ("right", 100.0 - to) };
        let text = escaped(text);
        format!(
            "<b class=\"{class}\" style=\"{side}:{gap:.2}%;max-width:{:.2}%\" title=\"{text}\">{text}</b>",
            100.0 - gap
        )
    };
    let bar = |class: &str, bar: &Bar| {
        let paused = bar.paused.as_ref().map(|span| stretch("paused", span)).unwrap_or_default();
        stretch(class, &bar.span) + &paused + &label("", bar.span.clone(), &bar.label)
    };
    let mut lanes = Vec::from_iter(timeline.faults.iter().map(|it| ("Fault", bar("fault", it))));
    lanes.extend(timeline.processes.iter().map(|it| ("Program", bar("process", it))));
    for (lane, name) in LANES {
        let marks = timeline.marks.iter().filter(|((own, ..), _)| *own == lane).map(|((_, has_failed, _), mark)| {
            let class = if *has_failed { "failed" } else { "request" };
            format!(
                "<i class=\"{class}\" style=\"left:{:.2}%\" title=\"{}\"></i>",
                percent(mark.at_us),
                escaped(&mark.text)
            )
        });
        lanes.extend(Some((name, String::from_iter(marks))).filter(|(_, marks)| !marks.is_empty()));
    }
    for finding in findings {
        let at_us = finding.at_us.unwrap_or(end);
        lanes.push((
            "Finding",
            stretch("failed", &(at_us..at_us)) + &label("bad", at_us..at_us, &finding.kind.to_string()),
        ));
    }
    let step = ((end - start) / SECOND_US / TICKS_MAX + 1) * SECOND_US;
    let ticks = (start..end - step / 2).step_by(step as usize);
    let ticks = ticks.map(|at_us| {
        format!("<b class=\"tick\" style=\"left:{:.2}%\">{} s</b>", percent(at_us), (at_us - start) / SECOND_US)
    });
    lanes.push(("", ticks.collect()));
    let lanes = lanes.iter().map(|(name, content)| format!("<span>{name}</span><div>{content}</div>\n"));
    format!("<div class=\"timeline\">\n{}</div>\n", String::from_iter(lanes))
}
