//! `evict`.

use tercet_text::printable;

use super::{Context, Failure, Format};
use crate::control::{Evict, Evicted};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    group: String,
    /// Only the member with this member, instance or client id
    #[arg(long)]
    member: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(Args { group, member, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let evicted = context.cluster.control.evict(&Evict { group, member }).await?;
    format.print(context.console, &evicted, || describe(&evicted)).await
}

fn describe(Evicted { group, evicted, .. }: &Evicted) -> String {
    let group = printable(group);
    if evicted.is_empty() {
        return format!("Group {group} has no member to evict.\n");
    }
    evicted.iter().map(|member| format!("Evicted {} from {group}.\n", printable(member))).collect()
}
