//! `clients`.

use tercet_api::{ClientsQuery, KafkaClient, acks_name};
use tercet_text::{counted, units};

use super::text::{BEHIND, FAINT, Line, PLAIN, STRONG, hanging};
use super::{Context, Failure, Format};

const COLUMNS_DEFAULT: usize = 120;

pub(super) async fn run(format: Format, Context { cluster, console, look, .. }: Context<'_>) -> Result<(), Failure> {
    let list = cluster.control.call(&ClientsQuery {}).await?;
    let columns = look.columns.map_or(COLUMNS_DEFAULT, usize::from);
    let text = || match list.clients.as_slice() {
        [] => "No client has connected yet.\n".to_owned(),
        clients => Vec::from_iter(clients.iter().map(|client| look.render(&describe(client, columns)))).join("\n"),
    };
    format.print(console, &list, text).await?;
    for node in &list.silent {
        console
            .eprintln(format!("hint: {node} does not answer, so its clients are listed as they were last seen"))
            .await;
    }
    Ok(())
}

fn describe(client: &KafkaClient, columns: usize) -> Vec<Line> {
    let id = if client.client_id.is_empty() { "(no client id)" } else { &client.client_id };
    let library = client.library.as_deref().unwrap_or("unnamed library");
    let presence = match client.connections {
        0 => "has left".to_owned(),
        open => counted(open, "connection"),
    };
    let user = client.principal.as_ref().map(|principal| format!(" as {principal}")).unwrap_or_default();
    let summary = format!("  {library} at {}{user}, {presence}, {}", client.host, counted(client.requests, "request"));
    let mut lines = vec![Line::new(STRONG, id).then(PLAIN, summary)];
    let mut add = |label: &str, names: &[String], detail: String| {
        if !names.is_empty() {
            lines.extend(hanging(
                Line::new(FAINT, format!("  {label:12}")),
                PLAIN,
                &(names.join(", ") + &detail),
                columns,
            ));
        }
    };
    let acks = Vec::from_iter(client.acks.iter().map(|&acks| format!("acks={}", acks_name(acks)))).join(", ");
    let idempotent = if client.idempotent == Some(true) { "idempotent" } else { "not idempotent" };
    add("writes", &client.writes, format!(" ({acks}, {idempotent})"));
    add("reads", &client.reads_committed, " (read_committed)".to_owned());
    add("reads", &client.reads_uncommitted, " (read_uncommitted)".to_owned());
    let session = client.session_timeout_ms.map(|ms| std::time::Duration::from_millis(ms.max(0) as u64));
    add(
        "group",
        &client.groups,
        session.map(|it| format!(" (session timeout {})", units::span(it))).unwrap_or_default(),
    );
    add("transaction", &client.transactional_ids, String::new());
    for warning in &client.warnings {
        lines.extend(hanging(Line::new(BEHIND, format!("  {:12}", "warning")), PLAIN, &warning.text, columns));
    }
    lines
}
