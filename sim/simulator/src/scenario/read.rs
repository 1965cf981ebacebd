//! From a file's bytes to a scenario, or to the first mistake in it.

use std::time::Duration;

use serde::Deserialize;
use tercet_shell::terminal;
use tercet_spec::fields::{Field, Fields};
use tercet_spec::{Location, toml_file};
use tercet_text::units;
use toml::de::ValueDeserializer;

use super::expect::pattern;
use super::player::LINE_LIMIT;
use super::{CTRL_C, ClusterSpec, Exit, Expect, Line, Mistake, Place, Prediction, Scenario, Step, TERMINALS, VERSION};
use crate::scenario::SimulationSpec;

pub const FILE_BYTES_MAX: u64 = 1 << 20;
pub const STEPS_MAX: usize = 1000;
const LINES_MAX: usize = 10_000;
const CHOICES_MAX: usize = 6;
pub const AT_MAX: Duration = Duration::from_secs(20 * 3600);

const FILE_KEYS: &[&str] =
    &["version", "title", "summary", "takeaway", "exact_timing", "seed", "cluster", "trial", "step"];
const STEP_KEYS: &[&str] = &["title", "text", "at", "run", "moment", "ask", "choices", "answer"];
const LINE_KEYS: &[&str] = &["line", "say", "at", "terminal", "exit", "shows", "lacks", "matches", "prints", "within"];

/// The error is one sentence.
type CheckLine = fn(&str) -> Result<(), String>;

impl Scenario {
    pub fn parse(bytes: impl AsRef<[u8]>, location: Location<'_>) -> Result<Self, Mistake> {
        Self::parse_with(bytes, location, terminal::check)
    }

    /// For a file whose lines may hold more than the terminal knows.
    pub fn parse_with(bytes: impl AsRef<[u8]>, location: Location<'_>, check: CheckLine) -> Result<Self, Mistake> {
        toml_file::read(bytes.as_ref(), VERSION, |root| scenario(root, location, check))
    }
}

fn scenario(root: Field<'_>, location: Location<'_>, check: CheckLine) -> Result<Scenario, Mistake> {
    let file = root.table(FILE_KEYS)?;
    file.require("version", &VERSION.to_string())?;
    let steps = file.get("step").map(Field::items).unwrap_or_default();
    let scenario = Scenario {
        title: title(&file)?,
        summary: file.prose("summary")?,
        takeaway: file.prose("takeaway")?,
        exact_timing: file.read("exact_timing", Field::text)?.map(|reason| reason.trim().to_owned()),
        seed: file.read("seed", |it| {
            it.integer().and_then(|seed| seed.try_into().ok()).ok_or(it.is_not("a whole number from 0"))
        })?,
        cluster: file.read("cluster", |it| ClusterSpec::read(it, location))?.unwrap_or_default(),
        simulation: file.read("trial", simulation)?,
        steps: self::steps(&steps, check)?,
    };
    let is_empty = steps.is_empty() && scenario.simulation.is_none();
    if is_empty { Err(root.mistake("the file has no steps; add one under [[step]]")) } else { Ok(scenario) }
}

fn title(fields: &Fields<'_>) -> Result<String, Mistake> {
    Ok(fields.require("title", "\"A few words\"")?.text()?.trim().to_owned())
}

fn simulation(field: Field<'_>) -> Result<SimulationSpec, Mistake> {
    field.table(SimulationSpec::KEYS)?;
    SimulationSpec::deserialize(ValueDeserializer::from(field.value.clone())).map_err(|error| {
        let is_culprit = |it: &Field<'_>| error.span().is_some_and(|span| it.value.span().contains(&span.start));
        let culprit = field.entries().into_iter().flatten().find(is_culprit).unwrap_or(field);
        culprit.mistake(format!("`{}` is wrong: {}", culprit.key, error.message()))
    })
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
        let read = Step {
            title: title(&step)?,
            text: step.prose("text")?,
            at: at(&step, &mut latest)?,
            lines: lines.into_iter().map(|it| line(it, &mut latest, check)).collect::<Result<_, _>>()?,
            moment: step.read("moment", Field::text)?.map(|part| part.trim().to_owned()),
            prediction: prediction(&step)?,
        };
        if let Some(moment) = step.get("moment").filter(|_| read.moment_line().is_none()) {
            return Err(moment.is_not("a part of one of this step's lines"));
        }
        steps.push(read);
    }
    Ok(steps)
}

fn prediction(step: &Fields<'_>) -> Result<Option<Prediction>, Mistake> {
    if ["ask", "choices", "answer"].into_iter().all(|key| step.get(key).is_none()) {
        return Ok(None);
    }
    step.require("ask", "\"What happens next?\"")?;
    let listed = step.require("choices", "[\"This\", \"That\"]")?;
    let choices = listed.items().into_iter().map(|it| Ok(it.text()?.trim().to_owned()));
    let choices = choices.collect::<Result<Vec<_>, Mistake>>()?;
    if !(2..=CHOICES_MAX).contains(&choices.len()) {
        return Err(listed.is_not(&format!("a list of 2 to {CHOICES_MAX} texts")));
    }
    let answer = step.require("answer", "1")?.number(1..=choices.len() as u16)?;
    Ok(Some(Prediction { question: step.prose("ask")?, choices, answer }))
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
    let (typed, line, states_exit) = if field.text().is_ok() {
        (field, Line::default(), false)
    } else {
        let fields = field.table(LINE_KEYS)?;
        let (say, at) = (fields.prose("say")?, at(&fields, latest)?);
        let terminal = fields.read("terminal", |it| it.number(TERMINALS))?;
        if let Some(within) = fields.get("within").filter(|_| terminal.is_some()) {
            return Err(within.mistake("a line with a `terminal` is not repeated; leave out one of the two keys"));
        }
        let line = Line { say, at, terminal, expect: expect(&fields)?, ..Line::default() };
        (fields.require("line", "\"what to type\"")?, line, fields.get("exit").is_some())
    };
    let text = typed.text()?.trim();
    // A line that is meant to fail may be wrong on purpose, and a saved session holds whatever was typed.
    let is_as_typed = line.terminal.is_some() && (states_exit || text == CTRL_C);
    if !matches!(line.expect.exit, Exit::Code(1..)) && !is_as_typed {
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

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Scenario, Mistake> {
        Scenario::parse(bytes, Location::nowhere())
    }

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
            (step("moment = \"stall\"\nrun = \"ls\""), 5, "one of this step's lines"),
            (step("ask = \"Why?\""), 3, "has no `choices`"),
            (step("ask = \"Why?\"\nchoices = [\"a\", \"b\"]\nanswer = 3"), 7, "from 1 to 2"),
            (step("run = [{ line = \"ls\", terminal = 17 }]"), 5, "from 1 to 16"),
            (step("run = [{ line = \"ls\", terminal = 2, within = \"1s\" }]"), 5, "not repeated"),
            (cluster("brokers = 0"), 4, "from 1 to 32"),
            (cluster("[cluster.settings]\n\nmin.insync.replica = 1"), 6, "did you mean min.insync.replicas?"),
        ] {
            let mistake = parse(&text).unwrap_err();
            assert!(mistake.line == line && mistake.message.contains(part), "{mistake} for {:.200}", text);
        }
    }

    #[test]
    fn a_byte_that_is_not_utf_8_is_refused_in_a_value() {
        let mistake = parse(b"version = 1\ntitle = '''\ncaf\xe9'''").unwrap_err();
        assert!(mistake.line == 3 && mistake.message.contains("not UTF-8"), "{mistake}");
    }

    #[test]
    fn a_line_that_must_fail_may_be_wrong() {
        assert!(parse(format!("{HEAD}{STEP}run = [{{ line = \"stal 3\", exit = 127 }}]")).is_ok());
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
            assert_eq!(parse(other).unwrap(), parse(&clean).unwrap());
        }
    }
}
