//! `trace`.

use std::time::Duration;

use tercet_api::{ErrorKind, RequestOutcome, Trace, TraceQuery};

use super::{Context, Failure, Format};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Go on printing requests as they finish, until the cluster stops
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    query: TraceQuery,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(Args { follow, mut query, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let Context { host, cluster, console, .. } = context;
    let (mut trace, mut hinted) = (cluster.control.call(&query).await?, Vec::new());
    if trace.requests.is_empty() && !follow && !format.json {
        console.eprintln("hint: no request matches; --all lists heartbeats and empty fetches too").await;
    }
    loop {
        let hints = hints(&trace);
        for hint in hints.iter().filter(|hint| !hinted.contains(*hint)) {
            console.eprintln(format!("hint: {hint}")).await;
        }
        hinted = hints;
        let listed = trace.requests.iter().filter(|it| !follow || it.outcome != RequestOutcome::Waiting);
        let lines = listed.map(|request| format.render(request, || format!("{}\n", request.text)));
        console.print(lines.collect::<Result<String, _>>()?).await?;
        if !follow {
            return Ok(());
        }
        (query.after, query.tail) = (trace.last, None);
        host.sleep(FOLLOW_INTERVAL).await;
        trace = match cluster.control.call(&query).await {
            Err(error) if error.kind == ErrorKind::Unreachable => return Ok(()),
            trace => trace?,
        };
    }
}

fn hints(trace: &Trace) -> Vec<String> {
    let silent =
        trace.silent.iter().map(|node| format!("{node} does not answer, so its latest requests are not listed"));
    let missed = "some requests are no longer held; a broker keeps about its last 10,000".to_owned();
    silent.chain((trace.missed > 0).then_some(missed)).collect()
}
