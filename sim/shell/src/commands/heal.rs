//! `faults`, `start`, `resume` and `heal`.

use tercet_api::{FaultsQuery, HealRequest, Healed, ResumeRequest, StartRequest, Target};
use tercet_faults::Fault;
use tercet_text::{printable, units};

use super::output::print_hints;
use super::text::{BEHIND, Line, PLAIN, table};
use super::{Args, Context, Failure, Format};

pub(super) async fn faults(format: Format, context: Context<'_>) -> Result<(), Failure> {
    let list = context.cluster.control.call(&FaultsQuery {}).await?;
    let text = || match list.faults.is_empty() {
        true => "No fault is in force.\n".to_owned(),
        false => context.look.render(&fault_table(&list.faults, context.host.wall_ms())),
    };
    format.print(context.console, &list, text).await
}

pub(super) fn fault_table(faults: &[Fault], now_ms: i64) -> Vec<Line> {
    let row = |fault: &Fault| {
        let left =
            fault.until_ms.map(|until_ms| format!(" ({} left)", units::elapsed((until_ms - now_ms).max(0) as u64)));
        let cause = Line::new(BEHIND, printable(&fault.to_string())).then(PLAIN, left.unwrap_or_default());
        vec![Line::new(PLAIN, fault.id), cause, Line::new(PLAIN, fault.hits)]
    };
    table(&["FAULT", "CAUSED BY", "HITS"], faults.iter().map(row))
}

pub(super) async fn start(Args { request, format }: Args<StartRequest>, context: Context<'_>) -> Result<(), Failure> {
    let nothing = format!("{} is running already.", named(&request.target));
    print_healed(context.cluster.control.call(&request).await?, &nothing, format, context).await
}

pub(super) async fn resume(Args { request, format }: Args<ResumeRequest>, context: Context<'_>) -> Result<(), Failure> {
    let nothing = format!("{} is not paused.", named(&request.target));
    print_healed(context.cluster.control.call(&request).await?, &nothing, format, context).await
}

pub(super) async fn heal(Args { request, format }: Args<HealRequest>, context: Context<'_>) -> Result<(), Failure> {
    print_healed(context.cluster.control.call(&request).await?, "There was nothing to heal.", format, context).await
}

fn named(target: &str) -> String {
    match target.parse() {
        Ok(Target::Node(node)) => node.to_string(),
        _ => printable(target),
    }
}

async fn print_healed(healed: Healed, nothing: &str, format: Format, context: Context<'_>) -> Result<(), Failure> {
    let text = || {
        let lifted = |fault: &Fault| format!("Lifted fault {} ({}).\n", fault.id, printable(&fault.to_string()));
        let started = healed.started.iter().map(|node| format!("Started {node}.\n"));
        let text: String = healed.healed.iter().map(lifted).chain(started).collect();
        if text.is_empty() { format!("{nothing}\n") } else { text }
    };
    format.print(context.console, &healed, text).await?;
    print_hints(context.console, &healed.hints).await;
    Ok(())
}
