//! `check`.

use tercet_api::CheckRequest;
use tercet_text::printable;

use super::{Args, Context, Failure};

pub(super) async fn run(Args { request, format }: Args<CheckRequest>, context: Context<'_>) -> Result<(), Failure> {
    let checked = context.cluster.control.call(&request).await?;
    let text = || checked.text.lines().map(|line| printable(line) + "\n").collect();
    let printed = format.print(context.console, &checked, text).await;
    // The verdict stands even if nobody reads it.
    if checked.ok { printed } else { Err(Failure::Reported(1)) }
}
