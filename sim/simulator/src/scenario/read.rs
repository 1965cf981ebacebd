//! From a file's bytes to a scenario, or to the first mistake in it.

use std::ops::Range;
use std::time::Duration;

use serde::Deserialize;
use tercet_settings::{Overrides, StaticSettings, Timing};
use tercet_shell::terminal;
use tercet_supervisor::security::SecuritySpec;
use tercet_text::{Decoded, Undecodable, units};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::expect::pattern;
use super::fields::{Field, Fields, Source};
use super::player::LINE_LIMIT;
use super::{ClusterSpec, Exit, Expect, Line, Mistake, Place, Scenario, Step, VERSION};
use crate::scenario::SimulationSpec;

pub const FILE_BYTES_MAX: u64 = 1 << 20;
const STEPS_MAX: usize = 1000;
const LINES_MAX: usize = 10_000;
const AT_MAX: Duration = Duration::from_secs(20 * 3600);

const FILE_KEYS: &[&str] = &["version", "title", "summary", "takeaway", "exact_timing", "cluster", "trial", "step"];
const CLUSTER_KEYS: &[&str] =
    &["brokers", "controllers", "timing", "lenient", "tls", "mtls", "sasl", "acls", "users", "settings"];
const STEP_KEYS: &[&str] = &["title", "text", "at", "run"];
const LINE_KEYS: &[&str] = &["line", "say", "at", "exit", "shows", "lacks", "matches", "prints", "within"];

/// The error is one sentence.
type CheckLine = fn(&str) -> Result<(), String>;

impl Scenario {
    pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Self, Mistake> {
        Self::parse_with(bytes, terminal::check)
    }

    /// For a file whose lines may hold more than the terminal knows.
    pub fn parse_with(bytes: impl AsRef<[u8]>, check: CheckLine) -> Result<Self, Mistake> {
        let file = tercet_text::decode(bytes.as_ref());
        let source = Source::new(&file.text);
        let table = DeTable::parse(source.text).map_err(|error| {
            let line = source.line_at(error.span().map_or(0, |span| span.start));
            let message = match file.check(file.text.lines().nth(line.saturating_sub(1)).unwrap_or_default(), line) {
                Err(undecodable) => undecodable.to_string(),
                Ok(()) => {
                    format!("this is not TOML: {}; look for a missing quote, comma or bracket", error.message().trim())
                }
            };
            Mistake { line, message }
        })?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        check_strings(&file, &source, &root)
            .map_err(|error| Mistake { line: error.line, message: error.to_string() })?;
        scenario(source.root(&root), check)
    }
}

/// Only a comment may hold a byte that did not decode.
fn check_strings(file: &Decoded, source: &Source<'_>, value: &Spanned<DeValue<'_>>) -> Result<(), Undecodable> {
    let check = |span: Range<usize>| file.check(&file.text[span.clone()], source.line_at(span.start));
    match value.get_ref() {
        DeValue::String(_) => check(value.span()),
        DeValue::Array(items) => items.iter().try_for_each(|item| check_strings(file, source, item)),
        DeValue::Table(table) => table
            .iter()
            .try_for_each(|(key, value)| check(key.span()).and_then(|()| check_strings(file, source, value))),
        _ => Ok(()),
    }
}

fn scenario(root: Field<'_>, check: CheckLine) -> Result<Scenario, Mistake> {
    // Before the keys, since a later version may have others.
    if let Some(version) = root.entries().into_iter().flatten().find(|field| field.key == "version") {
        match version.integer() {
            Some(VERSION) => {}
            Some(later) if later > VERSION => {
                let message =
                    format!("the file is of version {later}, and this Tercet reads {VERSION}; upgrade Tercet");
                return Err(version.mistake(message));
            }
            _ => return Err(version.is_not(&format!("the number {VERSION}"))),
        }
    }
    let file = root.table(FILE_KEYS)?;
    file.require("version", &VERSION.to_string())?;
    let steps = file.get("step").map(Field::items).unwrap_or_default();
    let scenario = Scenario {
        title: title(&file)?,
        summary: file.prose("summary")?,
        takeaway: file.prose("takeaway")?,
        exact_timing: file.read("exact_timing", Field::text)?.map(|reason| reason.trim().to_owned()),
        cluster: file.read("cluster", cluster)?.unwrap_or_default(),
        simulation: file.read("trial", simulation)?,
        steps: self::steps(&steps, check)?,
    };
    let is_empty = steps.is_empty() && scenario.simulation.is_none();
    if is_empty { Err(root.mistake("the file has no steps; add one under [[step]]")) } else { Ok(scenario) }
}

fn title(fields: &Fields<'_>) -> Result<String, Mistake> {
    Ok(fields.require("title", "\"A few words\"")?.text()?.trim().to_owned())
}

fn cluster(field: Field<'_>) -> Result<ClusterSpec, Mistake> {
    let (fields, default) = (field.table(CLUSTER_KEYS)?, ClusterSpec::default());
    let brokers = fields.read("brokers", |it| it.number(1..=32))?.unwrap_or(default.settings.brokers);
    let controllers = fields.read("controllers", |it| it.number(1..=9))?.unwrap_or(default.controllers);
    let timing = fields.read("timing", |it| match it.text().map(str::trim) {
        Ok("fast") => Ok(Timing::Fast),
        Ok("kafka") => Ok(Timing::Kafka),
        _ => Err(it.is_not("\"fast\" or \"kafka\"")),
    })?;
    let (timing, lenient) = (timing.unwrap_or_default(), fields.read("lenient", Field::flag)?.unwrap_or_default());
    let mut overrides = Overrides::new();
    for (name, value, field) in fields.read("settings", |it| settings(it, ""))?.unwrap_or_default() {
        // One at a time, to find the line. Settings that must agree with others are judged together.
        tercet_settings::check_static(name.trim(), &value).map_err(|error| field.mistake(error))?;
        overrides.insert(name, value);
    }
    let settings = StaticSettings::new(timing, brokers, overrides);
    let settings = settings.map_err(|error| fields.get("settings").unwrap_or(field).mistake(error))?;
    Ok(ClusterSpec { controllers, settings: StaticSettings { lenient, ..settings }, security: security(&fields)? })
}

fn security(fields: &Fields<'_>) -> Result<SecuritySpec, Mistake> {
    let flag = |key| fields.read(key, Field::flag).map(Option::unwrap_or_default);
    let users = fields.get("users").map(Field::items).unwrap_or_default();
    let users = users.into_iter().map(|it| it.text().map(Into::into)).collect::<Result<_, _>>()?;
    let spec = SecuritySpec { tls: flag("tls")?, mtls: flag("mtls")?, sasl: flag("sasl")?, acls: flag("acls")?, users };
    fields.read("users", |field| spec.named_users().map_err(|problem| field.mistake(problem)))?;
    match fields.get("acls").filter(|_| spec.acls).or(fields.get("users").filter(|_| !spec.users.is_empty())) {
        Some(field) if !spec.sasl && !spec.mtls => {
            Err(field.mistake("users and ACLs need a way to log in; add sasl = true or mtls = true"))
        }
        _ => Ok(spec),
    }
}

fn simulation(field: Field<'_>) -> Result<SimulationSpec, Mistake> {
    field.table(SimulationSpec::KEYS)?;
    SimulationSpec::deserialize(ValueDeserializer::from(field.value.clone())).map_err(|error| {
        let is_culprit = |it: &Field<'_>| error.span().is_some_and(|span| it.value.span().contains(&span.start));
        let culprit = field.entries().into_iter().flatten().find(is_culprit).unwrap_or(field);
        culprit.mistake(format!("`{}` is wrong: {}", culprit.key, error.message()))
    })
}

/// TOML reads a name with dots and no quotes as tables within tables.
fn settings<'a>(table: Field<'a>, prefix: &str) -> Result<Vec<(String, String, Field<'a>)>, Mistake> {
    let mut found = Vec::new();
    for field in table.entries().ok_or_else(|| table.is_not("a table, under [cluster.settings]"))? {
        let name = format!("{prefix}{}", field.key.trim());
        let value = match field.value.get_ref() {
            DeValue::Table(_) => {
                found.extend(settings(field, &format!("{name}."))?);
                continue;
            }
            DeValue::String(text) => text.to_string(),
            DeValue::Boolean(flag) => flag.to_string(),
            DeValue::Float(number) => number.as_str().to_owned(),
            _ => field.integer().ok_or_else(|| field.is_not("a number, true, false or a text in quotes"))?.to_string(),
        };
        found.push((name, value, field));
    }
    Ok(found)
}

fn steps(fields: &[Field<'_>], check: CheckLine) -> Result<Vec<Step>, Mistake> {
    let too_many =
        |field: &Field<'_>, most, what| field.mistake(format!("a file holds {most} {what} at most; split it"));
    if let Some(extra) = fields.get(STEPS_MAX) {
        return Err(too_many(extra, STEPS_MAX, "steps"));
    }
    let (mut steps, mut room) = (Vec::new(), LINES_MAX);
    let mut latest = Duration::ZERO;
    for field in fields {
        let step = field.table(STEP_KEYS)?;
        let lines = step.get("run").map(Field::items).unwrap_or_default();
        if let Some(extra) = lines.get(room) {
            return Err(too_many(extra, LINES_MAX, "lines"));
        }
        room -= lines.len();
        steps.push(Step {
            title: title(&step)?,
            text: step.prose("text")?,
            at: at(&step, &mut latest)?,
            lines: lines.into_iter().map(|it| line(it, &mut latest, check)).collect::<Result<_, _>>()?,
        });
    }
    Ok(steps)
}

/// `latest` is the last time that the file has given so far.
fn at(fields: &Fields<'_>, latest: &mut Duration) -> Result<Option<Duration>, Mistake> {
    fields.read("at", |field| match field.duration(AT_MAX)? {
        at if at < *latest => {
            Err(field.is_not(&format!("{} or later: it counts from the start", units::span(*latest))))
        }
        at => {
            *latest = at;
            Ok(at)
        }
    })
}

fn line(field: Field<'_>, latest: &mut Duration, check: CheckLine) -> Result<Line, Mistake> {
    let (typed, line) = if field.text().is_ok() {
        (field, Line::default())
    } else {
        let fields = field.table(LINE_KEYS)?;
        let (say, at) = (fields.prose("say")?, at(&fields, latest)?);
        (fields.require("line", "\"what to type\"")?, Line { say, at, expect: expect(&fields)?, ..Line::default() })
    };
    let text = typed.text()?.trim();
    // A line that is meant to fail may be wrong on purpose.
    if !matches!(line.expect.exit, Exit::Code(1..)) {
        check(text).map_err(|problem| typed.mistake(problem))?;
    }
    Ok(Line { text: text.to_owned(), place: Place(typed.line()), ..line })
}

fn expect(fields: &Fields<'_>) -> Result<Expect, Mistake> {
    let texts = |key, check: fn(&str) -> Result<(), String>| {
        let text = |field: Field<'_>| {
            let text = field.text().map_err(|_| field.is_not("a text in quotes, or a list of them"))?;
            check(text).map(|()| text.to_owned()).map_err(|problem| field.mistake(problem))
        };
        fields.get(key).map(Field::items).unwrap_or_default().into_iter().map(text).collect::<Result<Vec<_>, _>>()
    };
    let not_blank = |text: &str| match text.trim() {
        "" => Err("an empty text is in every output; to expect no output, write prints = \"\"".to_owned()),
        _ => Ok(()),
    };
    let exit = fields.read("exit", |it| match it.text() {
        Ok("any") => Ok(Exit::Any),
        _ => {
            it.integer().and_then(|code| code.try_into().ok()).map(Exit::Code).ok_or(it.is_not("0 to 255, or \"any\""))
        }
    })?;
    Ok(Expect {
        exit: exit.unwrap_or_default(),
        shows: texts("shows", not_blank)?,
        lacks: texts("lacks", not_blank)?,
        matches: texts("matches", |text| pattern(text).map(drop))?,
        prints: fields.read("prints", Field::text)?.map(str::to_owned),
        within: fields.read("within", |it| it.duration(LINE_LIMIT))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "version = 1\ntitle = \"T\"\n";
    const STEP: &str = "[[step]]\ntitle = \"S\"\n";

    #[test]
    fn a_mistake_has_its_line_and_a_next_step() {
        let step = |rest: &str| format!("{HEAD}{STEP}{rest}");
        let cluster = |rest: &str| format!("{HEAD}[cluster]\n{rest}\n{STEP}");
        for (text, line, part) in [
            (String::new(), 1, "add version = 1"),
            ("version = 2\nnovelty = 1".to_owned(), 1, "upgrade Tercet"),
            (HEAD.to_owned(), 1, "[[step]]"),
            (format!("{HEAD}[[steps]]"), 3, "did you mean `step`?"),
            (step("run = [\"ls\" \"pwd\"]"), 5, "not TOML"),
            (step("at = 3"), 5, "as in \"500ms\""),
            (step("at = \"5s\"\nrun = { at = \"1s\", line = \"ls\" }"), 6, "5s or later"),
            (step("at = \"21h\""), 5, "20h at most"),
            (step("run = [\n\"ls\",\n\"stal 3\"]"), 7, "stall"),
            (step("run = \"kafka-topics --craete\""), 5, "craete"),
            (step("run = [{ line = \"ls\", show = \"x\" }]"), 5, "did you mean `shows`?"),
            (step("run = [{ shows = \"x\" }]"), 5, "has no `line`"),
            (step("run = [{ line = \"ls\", lacks = \" \" }]"), 5, "prints = \"\""),
            (step("run = [{ line = \"ls\", matches = \"(\" }]"), 5, "regular expression"),
            (step("run = [{ line = \"ls\", exit = 256 }]"), 5, "0 to 255"),
            (step(&format!("run = [{}]", "\"\",".repeat(LINES_MAX + 1))), 5, "10000 lines at most"),
            (format!("{HEAD}{}", STEP.repeat(STEPS_MAX + 1)), 2003, "1000 steps at most"),
            (format!("a = {}", "[".repeat(100_000)), 1, "not TOML"),
            (cluster("brokers = 0"), 4, "from 1 to 32"),
            (cluster("[cluster.settings]\n\nmin.insync.replica = 1"), 6, "did you mean min.insync.replicas?"),
        ] {
            let mistake = Scenario::parse(&text).unwrap_err();
            assert!(mistake.line == line && mistake.message.contains(part), "{mistake} for {:.200}", text);
        }
    }

    #[test]
    fn a_byte_that_is_not_utf_8_is_refused_in_a_value() {
        let mistake = Scenario::parse(b"version = 1\ntitle = '''\ncaf\xe9'''").unwrap_err();
        assert!(mistake.line == 3 && mistake.message.contains("not UTF-8"), "{mistake}");
    }

    #[test]
    fn a_line_that_must_fail_may_be_wrong() {
        assert!(Scenario::parse(format!("{HEAD}{STEP}run = [{{ line = \"stal 3\", exit = 127 }}]")).is_ok());
    }

    #[test]
    fn files_read_alike_however_they_were_saved() {
        let clean = format!("{HEAD}[cluster.settings]\n\"num.partitions\" = \"2\"\n{STEP}text = \"\"\"\na\nb\"\"\"\n");
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let others = [
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
            clean.replace("\"num.partitions\" = \"2\"", "\n  num.partitions=2  ").into_bytes(),
            utf16,
            [b"# caf\xe9\n", clean.as_bytes()].concat(),
        ];
        for other in others {
            assert_eq!(Scenario::parse(other).unwrap(), Scenario::parse(&clean).unwrap());
        }
    }
}
