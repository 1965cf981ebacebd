//! `play` and `export`.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::json;
use tercet_admin::Console;
use tercet_api::{Error, Guard};
use tercet_host::Host;
use tercet_playground::{Catalogue, Recording, Site, page};
use tercet_process::signals::StopSignals;
use tercet_shell::commands::{Failure, Format};
use tercet_shell::out_file;
use tercet_simulator::cluster;
use tercet_simulator::scenario::{Scenario, library};
use tercet_text::printable;
use tokio::net::TcpListener;

/// The first that is free is taken, so that links outlive a restart.
const USUAL_PORTS: RangeInclusive<u16> = 9080..=9089;

#[derive(Debug, clap::Args)]
pub struct PlayArgs {
    /// The scenario to begin with: a name from `tercet scenarios`, or a file
    #[arg(value_name = "NAME|FILE")]
    name: Option<String>,
    /// On this machine's loopback address; 0 picks a free one [default: the first free one from 9080]
    #[arg(long, value_name = "P")]
    port: Option<u16>,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Args)]
pub struct ExportArgs {
    /// A name from `tercet scenarios`, or a file
    #[arg(value_name = "NAME|FILE")]
    name: String,
    /// The page to write
    #[arg(long, value_name = "F.html")]
    out: PathBuf,
    /// The same seed gives the same page [default: the file's, or else 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    format: Format,
}

pub async fn play(args: PlayArgs, host: &Host, console: &Console) -> Result<(), Failure> {
    let start = args.name.map(|name| open(&name, host)).transpose()?;
    let mut signals = StopSignals::catch()?;
    let ports = args.port.map_or_else(|| Vec::from_iter(USUAL_PORTS.chain([0])), |port| vec![port]);
    let addresses = Vec::from_iter(ports.iter().map(|&port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))));
    let unusable =
        |error| Error::failed(format!("cannot listen on port {}: {error}; choose another with --port", ports[0]));
    let listener = TcpListener::bind(&*addresses).await.map_err(unusable)?;
    let url = format!("http://{}", listener.local_addr().map_err(unusable)?);
    let text = || format!("The playground is at {url}\nCtrl-C stops it.\n");
    args.format.print(console, &json!({ "url": url, "pid": std::process::id() }), text).await?;
    let serving = axum::serve(
        listener,
        Guard::default().around(tercet_playground::router(host, Site::Play(Box::new(Catalogue { start })))),
    );
    tokio::select! {
        biased;
        () = signals.next() => Ok(()),
        served = serving => Ok(served.map_err(|error| Error::failed(format!("cannot serve the page: {error}")))?),
    }
}

pub async fn export(args: ExportArgs, host: &Host, console: &Console) -> Result<(), Failure> {
    let (name, scenario) = open(&args.name, host)?;
    out_file::check(&args.out)?;
    if args.out.canonicalize().is_ok_and(|out| Path::new(&args.name).canonicalize().is_ok_and(|it| it == out)) {
        return Err(Error::invalid("--out is the scenario's own file; name another, such as story.html").into());
    }
    let (seed, has_trial) = (scenario.seed(args.seed), scenario.simulation.is_some());
    let recording = cluster::aside(move || Recording::make(&name, &scenario, seed)).await??;
    // A simulation that fails is worth showing, since that is what it was saved for.
    if !recording.passed && !has_trial {
        return Err(
            Error::failed(format!("{} fails, so nothing was written; `tercet run` shows why", args.name)).into()
        );
    }
    let (text, out) = (page::export(&recording), args.out.to_string_lossy());
    out_file::write(&args.out, &text)?;
    let said = || format!("Wrote {}. It needs no other file, and plays in an iframe too.\n", printable(&out));
    args.format.print(console, &json!({ "file": out, "bytes": text.len() }), said).await
}

/// The name goes into links and pages that are passed on, so it is without the file's directory.
fn open(given: &str, host: &Host) -> Result<(String, Scenario), Error> {
    let name = Path::new(given).file_name().map_or_else(|| given.into(), |name| name.to_string_lossy());
    Ok((name.into_owned(), library::open(given, &**host.disk())?))
}
