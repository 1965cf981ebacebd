//! Tab completion, from the commands' own definitions and the names of directories.

use std::collections::BTreeSet;

use clap::CommandFactory;
use tercet_admin::tools;

use super::builtins::Builtin;
use super::files::Files;
use super::{Session, program, syntax};
use crate::commands::Words;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The byte at which the word begins.
    pub start: usize,
    /// Whole words to put in its place, sorted. A directory ends in `/`.
    pub candidates: Vec<String>,
}

pub(super) fn complete(text: &str, session: &Session, files: &Files) -> Completion {
    let before = text.trim_end_matches(|c| !syntax::ends_word(c));
    let words = Vec::from_iter(before.rsplit([';', '|', '&', '\n']).next().unwrap_or_default().split_whitespace());
    // Only the last of a comma-separated list is still being typed.
    let start = text.trim_end_matches(|c| !syntax::ends_word(c) && c != ',').len();
    let typed = &text[start..];
    let is_typable = |word: &String| !word.contains(|c: char| c.is_control() || syntax::ends_word(c));
    let fitting = choices(&words, typed, session, files).into_iter().filter(|word| word.starts_with(typed));
    let mut candidates = BTreeSet::from_iter(fitting.filter(is_typable));
    // Each tool would otherwise be offered twice.
    for word in candidates.clone().iter().filter(|word| word.starts_with("kafka-")) {
        candidates.remove(&format!("{word}.sh"));
    }
    Completion { start, candidates: candidates.into_iter().collect() }
}

fn choices(words: &[&str], typed: &str, session: &Session, files: &Files) -> Vec<String> {
    let brokers = || session.cluster.brokers().into_keys().map(|id| format!("broker-{id}"));
    let (name, args) = match words {
        [] | ["help"] => return program::names(),
        ["ssh"] => return brokers().collect(),
        ["tercet", rest @ ..] => return choices(rest, typed, session, files),
        ["ssh", host, rest @ ..] => {
            let root = program::broker_named(host).ok().and_then(|id| session.cluster.log_root(id));
            let there = root.map(|root| Files { root, cwd: super::HOME.into() });
            let rest = if rest.first() == Some(&"ssh") { &[] } else { rest };
            return there.map(|files| choices(rest, typed, session, &files)).unwrap_or_default();
        }
        [name, args @ ..] => (*name, args),
    };
    let partitions = || partitions(session).into_iter().map(|(topic, index)| format!("{topic}-{index}"));
    let topics = || Vec::from_iter(self::partitions(session).into_iter().map(|(topic, _)| topic));
    match args.last().copied() {
        Some("--topic" | "--entity-name") => return topics(),
        Some("--bootstrap-server") => {
            return brokers().chain(["localhost".to_owned()]).map(|host| host + ":9092").collect();
        }
        Some("--stop") => return session.loads.names(),
        Some("--files") => return paths(typed, files, false),
        _ => {}
    }
    if let Some(tool) = tools::find(name) {
        return tool.words();
    }
    let (builtins, commands) = (Builtin::command(), Words::command());
    let Some(mut command) = commands.find_subcommand(name).or(builtins.find_subcommand(name)) else {
        return Vec::new();
    };
    command = args.first().and_then(|word| command.find_subcommand(word)).unwrap_or(command);
    if typed.starts_with('-') {
        let long = command.get_arguments().filter_map(clap::Arg::get_long);
        return long.chain(["help"]).map(|flag| format!("--{flag}")).collect();
    }
    if command.has_subcommands() {
        return command.get_subcommands().map(|inner| inner.get_name().to_owned()).collect();
    }
    let takes = |id: &str| command.get_positionals().any(|arg| arg.get_id() == id);
    if takes("paths") || takes("dir") {
        paths(typed, files, takes("dir"))
    } else if takes("target") || takes("from") {
        let controllers = session.cluster.controllers.iter().map(|id| format!("controller-{id}"));
        let roles =
            partitions().flat_map(|name| ["leader", "follower", "followers"].map(|role| format!("{role}:{name}")));
        let others = ["controller"].into_iter().chain(takes("from").then_some("clients")).map(str::to_owned);
        brokers().chain(controllers).chain(others).chain(roles.filter(|_| !typed.is_empty())).collect()
    } else if takes("partition") {
        partitions().collect()
    } else if takes("topic") || name == "why" {
        topics()
    } else {
        Vec::new()
    }
}

fn partitions(session: &Session) -> BTreeSet<(String, u32)> {
    let names =
        session.cluster.brokers().into_values().flat_map(|it| it.log_root.list("".as_ref()).unwrap_or_default());
    let split =
        |name: String| name.rsplit_once('-').and_then(|(topic, index)| Some((topic.into(), index.parse().ok()?)));
    names.filter_map(split).collect()
}

fn paths(typed: &str, files: &Files, only_dirs: bool) -> Vec<String> {
    let dir = typed.trim_end_matches(|c| c != '/');
    let entries = files.entries(&format!("{dir}."), typed[dir.len()..].starts_with('.')).unwrap_or_default();
    let wanted = entries.into_iter().filter(|(_, stat)| stat.is_dir || !only_dirs);
    wanted.map(|(name, stat)| format!("{dir}{name}{}", if stat.is_dir { "/" } else { "" })).collect()
}
