//! `add-broker`, `remove-broker` and `restart`.

use tercet_api::{AddBroker, BrokerStatus, RemoveBroker, Restart};
use tercet_text::{counted, printable};

use super::output::print_hints;
use super::{Args, Context, Failure};

pub(super) async fn add(Args { request, format }: Args<AddBroker>, context: Context<'_>) -> Result<(), Failure> {
    let added = context.cluster.control.call(&request).await?;
    let BrokerStatus { id, address, rack, .. } = &added.broker;
    let rack = rack.as_ref().map(|rack| format!(", in rack {}", printable(rack))).unwrap_or_default();
    format.print(context.console, &added, || format!("Added broker-{id} at {address}{rack}.\n")).await?;
    print_hints(context.console, &added.hints).await;
    Ok(())
}

pub(super) async fn remove(Args { request, format }: Args<RemoveBroker>, context: Context<'_>) -> Result<(), Failure> {
    let done = context.cluster.control.call(&request).await?;
    let text = || {
        let moved =
            (done.moved > 0).then(|| format!("Moved {} to other brokers.\n", counted(done.moved as u64, "replica")));
        moved.into_iter().chain(done.removed.iter().map(|id| format!("Removed broker-{id}.\n"))).collect()
    };
    format.print(context.console, &done, text).await?;
    print_hints(context.console, &done.hints).await;
    Ok(())
}

pub(super) async fn restart(Args { request, format }: Args<Restart>, context: Context<'_>) -> Result<(), Failure> {
    let done = context.cluster.control.call(&request).await?;
    let text = || done.restarted.iter().map(|node| format!("Restarted {node}.\n")).collect();
    format.print(context.console, &done, text).await?;
    print_hints(context.console, &done.hints).await;
    Ok(())
}
