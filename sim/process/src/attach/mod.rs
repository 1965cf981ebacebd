//! `attach`: a supervisor for nodes that others started.

mod attach_service;
mod discover;

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

pub use attach_service::attach_service;
use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::Host;
use tercet_host::live::{self, Ports};
use tercet_proto::launch::BrokerConfig;
use tercet_security::tls::authority::{Authority, Keys};
use tercet_shell::commands::{Failure, Format};
use tercet_supervisor::{Cluster, Layout};

use super::created::Kind;
use super::exposure::{Exposure, host_name, listen_address};
use super::http::Server;
use super::locks::Claim;
use super::signals::StopSignals;
use super::voters::Voters;
use super::{ClusterDir, control_tls, keys, logging, token, voters, wipe};
use crate::Parts;
use crate::attach_file::AttachFile;
use crate::remote::RemoteNodes;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Every controller, as the nodes were given them. Beyond loopback, set their TERCET_TOKEN too
    #[arg(long, env = "KAFKA_CONTROLLER_QUORUM_VOTERS", value_name = "ID@HOST:PORT,...", value_parser = voters::parse)]
    controllers: Voters,
    /// Wait until so many brokers have registered [default: as many as the controllers were told of]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    brokers: Option<u16>,
    /// The IP address for the control API; beyond loopback it needs the token [default: loopback]
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<IpAddr>,
    /// The control API's port [default: a free one]
    #[arg(long, value_name = "PORT")]
    control_port: Option<u16>,
    /// One more name by which the control API may be called; may be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
    /// The control API speaks TLS, with a certificate from the CA in DIR/security/ca.pem
    #[arg(long)]
    control_tls: bool,
    /// If the brokers are secured, a client's properties with which Tercet's commands log in
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, dir: &ClusterDir, console: &Console, parts: Parts) -> Result<(), Failure> {
    require_no_cluster(dir)?;
    let (mut signals, token) = (StopSignals::catch()?, voters::token_for(&args.controllers)?.or(token::given()?));
    let host = live::host_with_token(Ports::Exclusive, token.as_deref());
    let port = args.control_port.unwrap_or(0);
    let control = TcpListener::bind((args.listen.unwrap_or(Ipv4Addr::LOCALHOST.into()), port)).map_err(|error| {
        Error::failed(format!("the control API cannot have port {port}: {error}; change --control-port or --listen"))
    })?;
    let layout = tokio::select! {
        () = signals.next() => return Err(Error::failed("it was stopped before it had found the nodes").into()),
        layout = discover::layout(&host, &args, dir, console) => layout?,
    };

    let mut claim = dir.claim().await?;
    // An `up` may have come and gone while the nodes were being found.
    require_no_cluster(dir)?;
    let outcome = supervise((&args, parts), (&host, token), layout, control, (dir, &mut claim), console, signals).await;
    wipe::supervisor(dir)?;
    claim.created.iter().for_each(|dir| wipe::remove_if_empty(dir));
    outcome
}

fn require_no_cluster(dir: &ClusterDir) -> Result<(), Error> {
    if dir.cluster_file().exists() { Err(dir.unusable(&"it holds a cluster of its own")) } else { Ok(()) }
}

async fn supervise(
    (args, parts): (&Args, Parts),
    (host, token): (&Host, Option<String>),
    mut layout: Layout,
    control: TcpListener,
    (dir, claim): (&ClusterDir, &mut Claim),
    console: &Console,
    mut signals: StopSignals,
) -> Result<(), Failure> {
    let (record, path) = (&claim.record, dir.attach_file());
    record
        .require_available(&path)
        .and_then(|()| record.add(&path, Kind::File))
        .map_err(|error| dir.unusable(&error))?;
    let unserved = |error| Error::failed(format!("cannot serve the control API: {error}"));
    let exposure = Exposure {
        listen: args.listen,
        advertise: None,
        allow_host: args.allow_host.clone(),
        control_tls: args.control_tls,
    };
    let is_secured = layout.brokers.values().any(BrokerConfig::is_secured);
    let authority = args.control_tls.then(|| Authority::new(Keys::Live, host)).transpose().map_err(Error::failed)?;
    keys::install(&mut layout, (dir, record), args.command_config.as_deref(), authority.as_ref(), host)?;
    let tls = authority.map(|it| control_tls::server(&it, exposure.hosts(), host)).transpose()?;
    let (guard, address) =
        (exposure.guard(dir, record, is_secured)?, exposure.near(control.local_addr().map_err(unserved)?.port()));
    token.iter().try_for_each(|token| token::write(dir, record, token))?;
    let url = exposure.url(address.port);
    layout.control = Some(url.clone());
    let file = AttachFile::new(address, &layout, token.is_some() || guard.token.is_some(), args.control_tls);
    let nodes = Arc::new(RemoteNodes { token });
    let cluster = Cluster::new(host.clone(), layout, nodes, (parts.rule_targets)());
    if cluster.layout().protocol() != tercet_security::Protocol::Plaintext && args.command_config.is_none() {
        console
            .eprintln("hint: the brokers are secured, so Kafka's tools and `load` need `attach --command-config FILE`")
            .await;
    }
    logging::to_stderr();
    cluster.attach_all().await;
    let server = Server::start(&cluster, control, (guard, tls), parts).map_err(unserved)?;
    file.write(dir)?;
    claim.publish()?;

    let summary = cluster.status().await.summary;
    let banner = || {
        format!(
            "Tercet is attached.\n\n  bootstrap  {}\n  control    {url}  (open it in a browser to watch)\n  directory  \
             {dir}\n\nCtrl-C lifts every fault and leaves the nodes running.\n",
            summary.bootstrap
        )
    };
    args.format.print(console, &summary, banner).await?;
    tokio::select! {
        () = signals.next() => {}
        () = cluster.shutdown_requested() => {}
    }
    let detached = cluster.detach().await;
    server.close().await;
    Ok(detached?)
}
