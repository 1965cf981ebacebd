//! `demo`: the stalled-follower story, on a throw-away cluster of real processes.

use tercet_admin::Console;
use tercet_host::Host;

use super::plan::Wishes;
use super::signals::StopSignals;
use super::supervisor::{Home, Supervisor};
use crate::commands::{Failure, Format, Look, story};
use crate::control::Error;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, host: &Host, console: &Console, look: Look) -> Result<(), Failure> {
    let mut signals = StopSignals::catch()?;
    let supervisor = Supervisor::open(host, Home::Temporary, &Wishes { port: Some(0), ..Wishes::default() }).await?;
    let play = async {
        supervisor.start().await?;
        story::play(&supervisor.cluster, console, look, args.format).await
    };
    let played = tokio::select! {
        biased;
        () = signals.next() => Err(Error::failed("the demo was interrupted").into()),
        played = play => played,
    };
    supervisor.close().await?;
    played
}
