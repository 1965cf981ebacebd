//! What a command's words name, and whether its flags make sense. Nothing is run here.

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};
use tercet_admin::tools::{self, TOOLS, Tool};
use tercet_ids::BrokerId;

use super::builtins::Builtin;
use super::syntax::{Pipeline, Stage, Stream, When, Word};
use super::{SSH_DEPTH_MAX, syntax};
use crate::commands::{Command, Words};

const SERVER_STOP: [&str; 2] = ["kafka-server-stop", "kafka-server-stop.sh"];
const OUTSIDE: [&str; 14] = [
    "up",
    "down",
    "demo",
    "env",
    "shell",
    "sim",
    "run",
    "scenarios",
    "play",
    "export",
    "broker",
    "controller",
    "logs",
    "schema",
];

pub(super) enum Program {
    Builtin(Builtin),
    Tool(&'static Tool, Vec<String>),
    Command(Box<Command>),
    /// Help that was asked for.
    Text(String),
}

pub(super) struct Misuse {
    pub message: String,
    pub code: u8,
}

impl Misuse {
    pub(super) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), code: 2 }
    }
}

impl Program {
    pub(super) fn named(words: &[String], here: BrokerId) -> Result<Self, Misuse> {
        let words = words.strip_prefix(&["tercet".to_owned()]).unwrap_or(words);
        let help = || Self::named(&["help".to_owned()], here);
        let Some((name, args)) = words.split_first() else { return help() };
        match (name.as_str(), args) {
            ("--help" | "-h", _) => return help(),
            ("help", [topic]) if !topic.starts_with('-') => return Self::help_on(topic, here),
            _ => {}
        }
        if let Some(tool) = tools::find(name) {
            return Ok(Self::Tool(tool, args.to_vec()));
        }
        let parsed =
            if <Builtin as clap::Subcommand>::has_subcommand(name) && (name != "cut" || Builtin::is_text_cut(args)) {
                Builtin::read(words).map(Self::Builtin)
            } else if <Command as clap::Subcommand>::has_subcommand(name) || SERVER_STOP.contains(&name.as_str()) {
                command(words, here).map(|command| Self::Command(Box::new(command)))
            } else {
                return Err(Misuse { message: unknown(name), code: 127 });
            };
        match parsed {
            Err(help) if !help.use_stderr() => Ok(Self::Text(help.to_string())),
            parsed => parsed.map_err(|error| Misuse::new(format!("{name}: {}", sentence(name, &error)))),
        }
    }

    fn help_on(name: &str, here: BrokerId) -> Result<Self, Misuse> {
        if let Some(tool) = tools::find(name) {
            return Ok(Self::Text(tool.help()));
        }
        let mut builtins = Builtin::command();
        // Only building hands the setting for `-h` down to each builtin.
        builtins.build();
        match builtins.find_subcommand_mut(name) {
            Some(text) if name == "cut" => {
                let fault = Words::command().find_subcommand_mut(name).map(|fault| fault.render_help().to_string());
                Ok(Self::Text(format!("{}\n{}", fault.unwrap_or_default(), text.render_help())))
            }
            Some(builtin) => Ok(Self::Text(builtin.render_help().to_string())),
            None => Self::named(&[name.to_owned(), "--help".to_owned()], here),
        }
    }

    /// Whether there is no point in its going on once nobody reads its output.
    pub(super) fn only_prints(&self) -> bool {
        match self {
            Self::Builtin(builtin) => !matches!(builtin, Builtin::Sleep { .. }),
            Self::Tool(tool, _) => tool.name == "console-consumer",
            Self::Command(command) => matches!(**command, Command::Events(_) | Command::Trace(_)),
            Self::Text(_) => true,
        }
    }
}

fn command(words: &[String], here: BrokerId) -> Result<Command, clap::Error> {
    let stops_here = words.first().is_some_and(|name| SERVER_STOP.contains(&name.as_str()));
    match Words::read(words) {
        Err(error) if stops_here && error.kind() == ErrorKind::MissingRequiredArgument => {
            Words::read(&[words, &["--node-id".to_owned(), here.to_string()]].concat())
        }
        read => read,
    }
}

/// clap's paragraphs as one sentence.
fn sentence(name: &str, error: &clap::Error) -> String {
    let text = error.to_string();
    let problem = match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "more is needed",
        _ => text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default(),
    };
    let problem = Vec::from_iter(problem.split_whitespace()).join(" ");
    let similar = [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::SuggestedValue];
    match similar.into_iter().find_map(|kind| error.get(kind)) {
        Some(suggestion) => format!("{problem}; did you mean {suggestion}?"),
        None => format!("{problem}; see `help {name}`"),
    }
}

/// Every word that can start a command, sorted.
pub(super) fn names() -> Vec<String> {
    let mut names = Vec::from_iter(SERVER_STOP.into_iter().chain(["tercet"]).map(str::to_owned));
    for family in [Builtin::command(), Words::command()] {
        names.extend(family.get_subcommands().map(|command| command.get_name().to_owned()));
    }
    for Tool { name, .. } in TOOLS {
        names.extend([(*name).to_owned(), format!("kafka-{name}"), format!("kafka-{name}.sh")]);
    }
    names.sort();
    names
}

fn unknown(name: &str) -> String {
    if OUTSIDE.contains(&name) {
        return format!("{name}: the terminal acts only on its own running cluster; run `tercet {name}` outside it");
    }
    if ["for", "while", "until", "if", "case"].contains(&name) {
        return format!("{name}: the terminal has no loops or conditions; use a glob, `seq` or `load`, and && or ||");
    }
    let typed = name.rsplit('/').next().unwrap_or(name);
    let near = names().into_iter().map(|known| (strsim::damerau_levenshtein(&known, typed), known));
    match near.filter(|(distance, _)| *distance <= (typed.len() / 3).clamp(1, 3) && typed.len() > 2).min() {
        Some((_, known)) => format!("{name}: command not found; did you mean {known}?"),
        None => format!("{name}: command not found; `help` lists the commands"),
    }
}

/// The host and the line of `ssh HOST COMMAND…`. Its globs are left for that host to expand.
pub(super) fn remote(stage: &Stage) -> Result<Option<(&str, Vec<Pipeline>)>, Misuse> {
    match &stage.words[..] {
        [ssh, host, command @ ..] if ssh.text == "ssh" && !command.is_empty() && !host.text.starts_with('-') => {
            let list = if let [line] = command {
                syntax::parse(&line.text).map_err(Misuse::new)?
            } else {
                let stage = Stage { words: command.to_vec(), stdout: Stream::Stdout, stderr: Stream::Stderr };
                vec![Pipeline { when: When::Always, stages: vec![stage] }]
            };
            Ok(Some((&host.text, list)))
        }
        _ => Ok(None),
    }
}

/// `broker-3`, `kafka-3`, `user@broker3` and `3` are all broker 3.
pub(super) fn broker_named(host: &str) -> Result<BrokerId, String> {
    let name = host.rsplit('@').next().unwrap_or(host);
    let number = ["broker", "kafka"].iter().find_map(|kind| name.strip_prefix(kind));
    let id = number.map_or(name, |number| number.strip_prefix('-').unwrap_or(number)).parse::<u16>();
    id.map(|id| BrokerId(id.into())).map_err(|_| "only brokers can be visited, as in `ssh broker-2`".to_owned())
}

pub(super) fn too_deep() -> String {
    format!("at most {SSH_DEPTH_MAX} visits can be open at once; leave one with `exit`")
}

pub(super) fn check(list: &[Pipeline], depth: usize) -> Result<(), Misuse> {
    for stage in list.iter().flat_map(|pipeline| &pipeline.stages) {
        if let Some((host, list)) = remote(stage)? {
            let visit = broker_named(host).and_then(|_| if depth < SSH_DEPTH_MAX { Ok(()) } else { Err(too_deep()) });
            visit.map_err(|problem| Misuse::new(format!("ssh: {problem}")))?;
            check(&list, depth + 1)?;
            continue;
        }
        let words = Vec::from_iter(stage.words.iter().map(|Word { text, .. }| text.clone()));
        if let Program::Tool(tool, args) = Program::named(&words, BrokerId(1))? {
            tool.check(&args).map_err(|problem| Misuse::new(format!("kafka-{}: {problem}", tool.name)))?;
        }
    }
    Ok(())
}
