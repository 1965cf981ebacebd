//! The results as JUnit's XML, with a test case for each run.

use tercet_shell::commands::Look;

use super::text::explained;
use super::{Report, RunReport, escaped};

pub fn junit(report: &Report) -> String {
    let count = |holds: fn(&RunReport) -> bool| report.runs().filter(|it| holds(it)).count();
    let (failures, errors) = (count(|it| !it.findings.is_empty()), count(|it| it.error.is_some()));
    let skipped = count(|it| it.findings.is_empty() && it.reason.is_some());
    let mut cases = String::from_iter(report.runs().map(case));
    // Or a CI server would show green for a run in which nothing fired.
    let is_unproved = !report.ok && failures + errors == 0;
    if is_unproved {
        let message = escaped(&report.summary);
        cases += &format!(
            "    <testcase classname=\"tercet.chaos\" name=\"an-incident-fired\"><failure message=\"{message}\"/></testcase>\n"
        );
    }
    let (tests, failures) = (report.runs().count() + usize::from(is_unproved), failures + usize::from(is_unproved));
    let totals = format!(
        "tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\" time=\"{}\"",
        seconds(report.took_ms)
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"tercet chaos\" {totals}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn case(run: &RunReport) -> String {
    let verdict = match (run.findings.first(), &run.error, &run.reason) {
        (Some(first), ..) => {
            let told =
                run.findings.iter().map(|it| format!("{}\n{}", it.kind, Look::default().render(&explained(it, 120))));
            let (message, told) = (escaped(&run.result()), escaped(&String::from_iter(told)));
            format!("      <failure type=\"{}\" message=\"{message}\">{told}</failure>\n", first.kind)
        }
        (None, Some(error), _) => format!("      <error message=\"{}\"/>\n", escaped(error)),
        (None, None, Some(reason)) => format!("      <skipped message=\"{}\"/>\n", escaped(reason)),
        (None, None, None) => String::new(),
    };
    let remarks = String::from_iter(run.unjudged.iter().chain(&run.notes).map(|text| format!("{text}\n")));
    let streams =
        [("system-out", &run.output), ("system-err", &remarks)].into_iter().filter(|(_, text)| !text.is_empty());
    let streams = String::from_iter(streams.map(|(tag, text)| format!("      <{tag}>{}</{tag}>\n", escaped(text))));
    let (name, time) = (escaped(&run.name), seconds(run.took_ms));
    format!(
        "    <testcase classname=\"tercet.chaos\" name=\"{name}\" time=\"{time}\">\n{verdict}{streams}    </testcase>\n"
    )
}

fn seconds(ms: u64) -> String {
    format!("{:.3}", ms as f64 / 1000.0)
}
