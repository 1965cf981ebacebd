//! `check`.

use tercet_text::printable;

use super::{Context, Failure, Format};
use crate::control::CheckRequest;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Pass without comparing the replicas on these brokers, if they are down, as in 3 or 2,3
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    expect_down: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(Args { expect_down, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let checked = context.cluster.control.check(&CheckRequest { expect_down }).await?;
    let text = || checked.text.lines().map(|line| printable(line) + "\n").collect();
    let printed = format.print(context.console, &checked, text).await;
    // The verdict stands even if nobody reads it.
    if checked.ok { printed } else { Err(Failure::Reported(1)) }
}
