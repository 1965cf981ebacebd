//! `evict`.

use tercet_api::{Evict, Evicted};
use tercet_text::printable;

use super::{Args, Context, Failure};

pub(super) async fn run(Args { request, format }: Args<Evict>, context: Context<'_>) -> Result<(), Failure> {
    let evicted = context.cluster.control.call(&request).await?;
    format.print(context.console, &evicted, || describe(&evicted)).await
}

fn describe(Evicted { group, evicted, .. }: &Evicted) -> String {
    let group = printable(group);
    if evicted.is_empty() {
        return format!("Group {group} has no member to evict.\n");
    }
    evicted.iter().map(|member| format!("Evicted {} from {group}.\n", printable(member))).collect()
}
