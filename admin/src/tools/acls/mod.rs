//! `kafka-acls.sh`.

mod flags;

use std::collections::BTreeSet;
use std::net::IpAddr;

pub(super) use flags::principals;
use flags::{ADD, FORCE, LIST, PRINCIPAL};
use kafka_protocol::ResponseError;
use tercet_security::acl::{Acl, AclFilter, PatternType, WILDCARD};
use tercet_text::printable;

use super::connect::BOOTSTRAP_CONTROLLER;
use super::failure::Failure;
use super::options::Options;
use super::{Tool, ToolContext, connect, java};
use crate::{Client, Console, Error};

pub const TOOL: Tool = Tool {
    name: "acls",
    summary: "List, add or remove ACLs",
    example: "--add --allow-principal User:billing --consumer --topic orders --group billing",
    commands: &[],
    options: flags::ALL,
    lacks: &[BOOTSTRAP_CONTROLLER],
    failure_prefix: Some("Error while executing ACL command: "),
    main: |options, context| Box::pin(main(options, context)),
};

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let action = flags::check(options)?;
    let (client, console) = (&connect::client(options, context).await?, &context.console);
    if action == LIST {
        return list(options, client, console).await;
    }
    for (resource, entries) in flags::entries(options)? {
        match action == ADD {
            true => add(&resource, &entries, client, console).await?,
            false => remove(resource, entries, options.has(FORCE), client, console).await?,
        }
    }
    Ok(())
}

fn failed(error: Error) -> Failure {
    let hint = error.is(ResponseError::SecurityDisabled).then(|| "Start the cluster with --sasl --acls.".to_owned());
    match Failure::from(error.clone()).or_hint(hint) {
        Failure::Failed { hint, .. } => Failure::Failed { message: java::exception(&error), hint },
        other => other,
    }
}

async fn add(
    resource: &AclFilter,
    entries: &BTreeSet<AclFilter>,
    client: &Client,
    console: &Console,
) -> Result<(), Failure> {
    let existing = client.describe_acls(resource).await.map_err(failed)?;
    let (old, new): (Vec<_>, Vec<_>) =
        entries.iter().filter_map(|it| it.fields().acl()).partition(|it| existing.contains(it));
    for acl in old {
        console
            .println(format!("Acl (pattern={}, entry={}) already exists.", acl.resource_text(), acl.entry_text()))
            .await?;
    }
    let Some(first) = new.first() else { return Ok(()) };
    console.println(format!("Adding ACLs for resource `{}`: \n {}", first.resource_text(), lines(&new))).await?;
    client.create_acls(&new).await.map_err(failed)?;
    console.eprint(String::from_iter(BTreeSet::from_iter(new.iter().filter_map(warning)))).await;
    Ok(())
}

/// Kafka stores these too, and they never match.
fn warning(acl: &Acl) -> Option<String> {
    let problem = if acl.name.contains('*') && (acl.is_prefixed || acl.name != WILDCARD) {
        "a * is a wildcard only by itself. For a prefix, leave it out and add --resource-pattern-type prefixed"
    } else if acl.host != WILDCARD && acl.host.parse::<IpAddr>().is_err() {
        "a host must be an IP address, so this never matches"
    } else if !acl.principal.starts_with("User:") {
        "every principal begins with User:, so this never matches"
    } else {
        return None;
    };
    Some(format!("Warning: {problem}.\n"))
}

async fn remove(
    resource: AclFilter,
    entries: BTreeSet<AclFilter>,
    is_forced: bool,
    client: &Client,
    console: &Console,
) -> Result<(), Failure> {
    if !is_forced {
        let (kind, name) = (resource.resource_type.map(|it| it.to_string()), resource.name.as_deref());
        let (kind, name, pattern) = (kind.unwrap_or_default(), name.unwrap_or_default(), resource.pattern);
        let filter = format!(
            "resource filter `ResourcePattern(resourceType={kind}, name={name}, patternType={pattern})`? (y/n)"
        );
        let specific =
            entries.iter().filter_map(|it| AclFilter { pattern: PatternType::Literal, ..it.clone() }.fields().acl());
        let question = match entries.is_empty() {
            true => format!("Are you sure you want to delete all ACLs for {filter}"),
            false => {
                format!("Are you sure you want to remove ACLs: \n {} from {filter}", lines(&Vec::from_iter(specific)))
            }
        };
        console.println(question).await?;
        let unanswered =
            || Failure::new("nobody answered").or_hint(Some("Add --force to remove without asking.".to_owned()));
        if !console
            .stdin
            .read_line()
            .await
            .ok()
            .flatten()
            .ok_or_else(unanswered)?
            .trim_ascii()
            .eq_ignore_ascii_case(b"y")
        {
            return Ok(());
        }
    }
    let filters = if entries.is_empty() { vec![resource] } else { Vec::from_iter(entries) };
    client.delete_acls(&filters).await.map_err(failed)
}

async fn list(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let (mut filters, mut acls) = (flags::resources(options)?, BTreeSet::new());
    if filters.is_empty() {
        filters.insert(AclFilter::ALL);
    }
    for filter in &filters {
        acls.extend(client.describe_acls(filter).await.map_err(failed)?);
    }
    let principals = principals(options, PRINCIPAL)?;
    for principal in principals.iter().map(Some).chain(principals.is_empty().then_some(None)) {
        let mut text = principal.map(|it| format!("ACLs for principal `{it}`\n")).unwrap_or_default();
        let own = Vec::from_iter(acls.iter().filter(|acl| principal.is_none_or(|it| *it == acl.principal)).cloned());
        for alike in own.chunk_by(|left, right| left.resource_text() == right.resource_text()) {
            text +=
                &format!("Current ACLs for resource `{}`:\n{}\n", printable(&alike[0].resource_text()), lines(alike));
        }
        console.print(text).await?;
    }
    Ok(())
}

fn lines(acls: &[Acl]) -> String {
    acls.iter().map(|acl| format!("\t{}\n", printable(&acl.entry_text()))).collect()
}
