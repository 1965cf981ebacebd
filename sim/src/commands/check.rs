//! `check`.

use super::text::printable;
use super::{Context, Failure, Format};

pub(super) async fn run(format: Format, context: Context<'_>) -> Result<(), Failure> {
    let checked = context.cluster.control.check().await?;
    let text = || checked.text.lines().map(|line| printable(line) + "\n").collect();
    let printed = format.print(context.console, &checked, text).await;
    // The verdict stands even if nobody reads it.
    if checked.ok { printed } else { Err(Failure::Reported(1)) }
}
