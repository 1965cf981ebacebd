//! Finding your way: `hosts`, `cd` and `help`.

use clap::CommandFactory;
use serde_json::json;
use tercet_admin::tools::TOOLS;
use tercet_api::StatusQuery;

use super::Builtin;
use super::job::{Fail, Job};
use crate::commands::{Format, Words};
use crate::terminal::{HOME, Location, Place, Session};

pub(super) async fn hosts(format: Format, job: &Job<'_>, session: &Session, location: &Location) -> Result<(), Fail> {
    let summary = session.cluster.control.call(&StatusQuery {}).await.map_err(|error| error.message)?.summary;
    let brokers = summary.brokers.iter().map(|broker| {
        let note = if broker.id == location.place.broker { "you are here" } else { "" };
        (format!("broker-{}", broker.id), broker.state, format!("broker-{}:9092", broker.id), note)
    });
    let controllers = summary.controllers.iter().map(|controller| {
        let note = if controller.active { "active" } else { "" };
        (format!("controller-{}", controller.id), controller.state, "-".to_owned(), note)
    });
    let hosts = brokers.chain(controllers);
    if format.json {
        let hosts = hosts.map(|(name, state, _, note)| json!({ "name": name, "state": state, "note": note }));
        return job.print(format!("{}\n", json!({ "hosts": Vec::from_iter(hosts) }))).await;
    }
    let row = |name: &str, state: &str, address: &str, note: &str| {
        format!("{name:14}{state:14}{address:16}{note}").trim_end().to_owned() + "\n"
    };
    let rows =
        hosts.map(|(name, state, address, note)| row(&name, &format!("{state:?}").to_lowercase(), &address, note));
    job.print(row("HOST", "STATE", "ADDRESS", "") + &String::from_iter(rows)).await
}

pub(super) fn cd(dir: Option<&str>, place: &mut Place) -> Result<(), Fail> {
    let (typed, files) = (dir.unwrap_or(HOME), &mut place.files);
    let dir = match typed {
        "-" => place.previous_dir.clone(),
        "~" => HOME.into(),
        _ => files.absolute(typed),
    };
    if !files.about(&dir).map_err(|error| format!("{typed}: {error}"))?.is_dir {
        return Err(format!("{typed}: Not a directory").into());
    }
    place.previous_dir = std::mem::replace(&mut files.cwd, dir);
    Ok(())
}

pub(super) fn help() -> String {
    let row = |name: &str, about: &str| format!("  {name:26} {about}\n");
    let rows = |family: clap::Command| -> String {
        let about = |command: &clap::Command| command.get_about().map(ToString::to_string).unwrap_or_default();
        family.get_subcommands().map(|command| row(command.get_name(), &about(command))).collect()
    };
    let tools = String::from_iter(TOOLS.iter().map(|tool| row(&format!("kafka-{}", tool.name), tool.summary)));
    format!(
        "Files and text:\n{}\nKafka's tools:\n{tools}{}\nTercet's commands:\n{}\n\
         Quotes, globs, |, ;, && and || work as in sh. `help NAME` lists a command's flags.\n",
        rows(Builtin::command()),
        row("kafka-server-stop", "Stop the broker you stand on"),
        rows(Words::command()),
    )
}
