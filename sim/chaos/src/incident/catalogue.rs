//! The built-in incidents, finding one by name or path, and `incidents`.

use std::io;
use std::path::Path;

use serde::Serialize;
use tercet_admin::Console;
use tercet_api::{Error, ErrorKind};
use tercet_host::Disk;
use tercet_shell::commands::text::{FAINT, Line, PLAIN, STRONG, hanging};
use tercet_shell::commands::{Failure, Format, Look};
use tercet_simulator::scenario::{FILE_BYTES_MAX, nearest};

use super::Incident;

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// Print this one's file, to read or to copy
    name: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    title: String,
    /// What a program proves by passing it.
    proves: String,
    needs: Vec<&'static str>,
}

macro_rules! built_in {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../incidents/", $name, ".toml"))),)*]
    };
}

/// Each name with its file.
const BUILT_IN: &[(&str, &str)] = built_in![
    "leader-killed",
    "lost-produce-response",
    "retriable-errors",
    "retry-overtaken",
    "under-min-isr",
    "input-leader-killed",
    "rolling-restart",
    "all-brokers-away",
    "coordinator-killed",
    "evicted-mid-batch",
    "refused-commit",
    "lost-commit-response",
    "killed-after-commit",
    "killed-before-commit",
    "killed-with-writes-pending",
    "zombie",
    "retention-passes-consumer",
    "lost-transaction-commit",
    "transaction-coordinator-killed",
    "certificates-rotated",
    "certificate-expired",
    "login-revoked",
    "write-denied",
    "tight-quota",
];

/// All built-in ones, if none is named. `./NAME` is always a file.
pub fn choose(names: &[String], disk: &dyn Disk) -> Result<Vec<Incident>, Error> {
    if names.is_empty() {
        return all();
    }
    let open = |name: &String| {
        let unknown = match find(name) {
            Ok(built_in) => return parse(built_in),
            Err(unknown) => unknown,
        };
        match disk.read(Path::new(name), FILE_BYTES_MAX) {
            Ok(bytes) => Incident::parse(
                &Path::new(name).file_stem().unwrap_or_default().to_string_lossy(),
                name,
                &bytes,
                Some(disk),
            ),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !name.contains(['/', '.']) => Err(unknown),
            Err(error) => Err(Error::invalid(format!("cannot read {name}: {error}; name an incident's TOML file"))),
        }
    };
    names.iter().map(open).collect()
}

fn all() -> Result<Vec<Incident>, Error> {
    BUILT_IN.iter().map(parse).collect()
}

fn parse((name, text): &(&str, &str)) -> Result<Incident, Error> {
    let mut incident = Incident::parse(name, name, text.as_bytes(), None)?;
    // No client can tell, and it leaves more of the machine to the program.
    incident.scenario.cluster.controllers = 1;
    Ok(Incident { is_built_in: true, ..incident })
}

fn find(name: &str) -> Result<&'static (&'static str, &'static str), Error> {
    BUILT_IN.iter().find(|(own, _)| own.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        let names = || BUILT_IN.iter().map(|&(name, _)| name);
        let next = nearest(name, names()).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
        let message = format!("there is no incident {name:?}; {next}`tercet incidents` lists the built-in ones");
        Error { choices: names().map(str::to_owned).collect(), ..Error::new(ErrorKind::UnknownTarget, message) }
    })
}

pub async fn list(args: ListArgs, console: &Console, look: Look) -> Result<(), Failure> {
    if let Some(name) = &args.name {
        let &(name, file) = find(name)?;
        return args
            .format
            .print(console, &serde_json::json!({ "name": name, "file": file }), || file.to_owned())
            .await;
    }
    let entry = |incident: Incident| Entry {
        needs: incident.roles().into_iter().map(|role| role.need()).collect(),
        name: incident.name,
        title: incident.scenario.title,
        proves: incident.scenario.summary,
    };
    let entries = Vec::from_iter(all()?.into_iter().map(entry));
    let describe = |Entry { name, title, proves, needs }: &Entry| {
        let needs = if needs.is_empty() { String::new() } else { format!("  (needs {})", needs.join(", ")) };
        let columns = look.columns.map_or(120, usize::from);
        let text = hanging(Line::new(PLAIN, "    "), PLAIN, &format!("{title}. {proves}"), columns);
        std::iter::once(Line::new(STRONG, name).then(FAINT, needs)).chain(text)
    };
    let text = || look.render(&Vec::from_iter(entries.iter().flat_map(describe)));
    args.format.print(console, &serde_json::json!({ "incidents": entries }), text).await
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_file_is_in_the_catalogue_and_says_what_it_proves() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../incidents")).unwrap();
        let files: BTreeSet<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        let all = super::all().unwrap();
        assert_eq!(files, all.iter().map(|it| format!("{}.toml", it.name)).collect());
        assert!(all.iter().all(|it| !it.scenario.summary.is_empty()));
    }
}
