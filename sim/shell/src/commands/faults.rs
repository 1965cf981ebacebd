//! Printing what a fault's command has done. The commands are declared with their routes, in `tercet_api`.

use tercet_api::FaultCommand;
use tercet_faults::{Fault, FaultKind};
use tercet_text::printable;

use super::output::print_hints;
use super::{Context, Failure, Format};

pub(super) async fn run(command: FaultCommand<Format>, context: Context<'_>) -> Result<(), Failure> {
    let only_ends = matches!(command, FaultCommand::Kill { .. } | FaultCommand::Stop { .. });
    let (injected, format) = command.send(&context.cluster.control).await?;
    let line = |fault: &Fault| match injected.repeated.iter().any(|before| before.id == fault.id) {
        true => repeated(fault, only_ends),
        false => fault.confirmation(),
    };
    format.print(context.console, &injected, || injected.faults.iter().map(line).collect()).await?;
    print_hints(context.console, &injected.hints).await;
    Ok(())
}

/// Where the usual words would claim an act that did not happen.
fn repeated(fault: &Fault, only_ends: bool) -> String {
    let (id, cause) = (fault.id, printable(&fault.to_string()));
    let end = if fault.until_ms.is_some() { ", which now ends as --for says" } else { "" };
    match (&fault.kind, fault.node) {
        (_, Some(node)) if only_ends => format!("{node} was already down by fault {id} ({cause}){end}.\n"),
        (FaultKind::Rule(_), _) => {
            format!("Fault {id} ({cause}) was already in force, and keeps its hit count of {}.\n", fault.hits)
        }
        _ => fault.confirmation(),
    }
}
