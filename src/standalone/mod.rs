//! `broker` and `controller`: one node in the foreground, with no supervisor.

mod given;
mod listeners;
mod plan;

use std::net::{IpAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use given::Given;
use serde_json::json;
use tercet_admin::Console;
use tercet_api::Error;
use tercet_faults::injection::{InjectionConfig, Table};
use tercet_host::Address;
use tercet_host::live::{self, LiveMachine, Ports};
use tercet_ids::Uuid;
use tercet_process::dir::create_private;
use tercet_process::exposure::{host_name, listen_address};
use tercet_process::options::SettingArgs;
use tercet_process::plan::reserve_for;
use tercet_process::ports::Reservation;
use tercet_process::signals::StopSignals;
use tercet_process::voters::Voters;
use tercet_process::{ClusterDir, attach, logging, node, token, voters, wipe};
use tercet_proto::audit::Journal;
use tercet_proto::launch::{BrokerConfig, NodeConfig};
use tercet_proto::node::{NodeId, StatusRequest};
use tercet_proto::rpc;
use tercet_security::Secret;
use tercet_shell::commands::{Failure, Format};
use tercet_supervisor::security::USERS_VARIABLE;

use crate::parts::PARTS;

/// A broker's port for other nodes is this far above its first, so that it stays the same across restarts.
const RPC_PORT_STEP: u16 = 200;
const RIVAL_ANSWER_LIMIT: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct BrokerArgs {
    #[command(flatten)]
    node: NodeArgs,
    /// The port for Kafka clients; 0 picks a free one [default: 9092]
    #[arg(long)]
    port: Option<u16>,
    /// The name by which clients and other nodes reach this broker [default: ADDR]
    #[arg(long, value_name = "HOST", value_parser = host_name)]
    advertise: Option<String>,
    /// The port for other nodes; 0 picks a free one [default: 200 above --port, if that is free]
    #[arg(long, value_name = "PORT")]
    rpc_port: Option<u16>,
}

#[derive(Debug, clap::Args)]
pub struct NodeArgs {
    /// A properties file, as Kafka's. KAFKA_* and KAFKA_CFG_* variables outrank it, and flags outrank both
    file: Option<PathBuf>,
    /// This node's number, or node.id
    #[arg(long, value_parser = clap::value_parser!(i32).range(0..))]
    id: Option<i32>,
    /// Every controller, as in 1@host-a:9191,2@host-b:9191,3@host-c:9191, or controller.quorum.voters. Beyond
    /// loopback, every node needs the same TERCET_TOKEN or TERCET_TOKEN_FILE
    #[arg(long, value_name = "ID@HOST:PORT,...", value_parser = voters::parse)]
    controllers: Option<Voters>,
    /// The IP address to listen on [default: loopback, or 0.0.0.0 if the controllers are beyond it]
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<IpAddr>,
    /// Where its files are, or log.dirs [default: DIR/broker-ID or DIR/controller-ID]
    #[arg(long, value_name = "PATH")]
    data_dir: Option<PathBuf>,
    /// How many brokers the cluster has, which caps the default replication factor [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    brokers: Option<u16>,
    /// Refuse to join any other cluster
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    cluster_id: Option<Uuid>,
    /// A user; may be repeated. A broker takes it for PLAIN, and a controller gives it both SCRAM credentials once
    #[arg(long, value_name = "NAME:PASSWORD", env = USERS_VARIABLE, hide_env_values = true, value_delimiter = '\n')]
    user: Vec<Secret>,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    format: Format,
}

pub async fn broker(args: BrokerArgs, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let given = gather(&args.node, console).await?;
    let mut config = plan::broker(&args, &given, dir)?;
    let (node, token) = (NodeId::Broker(config.id), voters::token_for(&config.controllers)?);
    let token = if config.is_secured() { Some(token::required_for("the nodes of a secured cluster")?) } else { token };
    if let Some(notes) = config.journal.take_if(|notes| !can_make(notes)) {
        let (notes, advice) = (notes.display(), "name a directory that it can write with --dir");
        console.eprintln(format!("warning: cannot write {notes}, so `check` cannot judge this broker; {advice}")).await;
    }
    let mut held = Vec::new();
    for endpoint in [&mut config.client].into_iter().chain(config.other_listeners.values_mut()) {
        let reserved = reserve(node, &endpoint.listen, "--port or listeners")?;
        endpoint.listen.port = reserved.port();
        if endpoint.advertise.port == 0 {
            endpoint.advertise.port = reserved.port();
        }
        held.push(reserved);
    }
    let on = |port| reserve(node, &Address::new(&config.rpc.listen.host, port), "--rpc-port");
    let rpc = match given.or(args.rpc_port, "tercet.rpc.port", str::parse)? {
        Some(port) => on(port)?,
        None if args.port == Some(0) => on(0)?,
        None => on(config.client.listen.port.checked_add(RPC_PORT_STEP).unwrap_or(0)).or_else(|_| on(0))?,
    };
    (config.rpc.listen.port, config.rpc.advertise.port) = (rpc.port(), rpc.port());
    run(NodeConfig::Broker(config), token, dir, args.node.format, console).await
}

pub async fn controller(args: NodeArgs, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let mut config = plan::controller(&args, &gather(&args, console).await?, dir)?;
    let (node, token) = (NodeId::Controller(config.id), voters::token_for(&config.controllers)?.or(token::given()?));
    config.has_token = token.is_some();
    let _held = reserve(node, &config.listen, "--controllers")?;
    // Two voters with one id could each give it a vote.
    let (host, address) = (live::host_with_token(Ports::Exclusive, token.as_deref()), &config.controllers[&config.id]);
    if let Ok(status) = rpc::call(&host, address, &StatusRequest::default(), RIVAL_ANSWER_LIMIT).await {
        let rival = status.node;
        return Err(Error::failed(format!("{rival} is running at {address} already; give this one another id")).into());
    }
    run(NodeConfig::Controller(config), token, dir, args.format, console).await
}

async fn gather(args: &NodeArgs, console: &Console) -> Result<Given, Error> {
    let given = Given::gather(args.file.as_deref())?;
    for warning in given.warnings() {
        console.eprintln(warning).await;
    }
    Ok(given)
}

fn can_make(dir: &Path) -> bool {
    let nearest = dir.ancestors().find(|ancestor| ancestor.exists());
    nearest.is_some_and(|it| it.is_dir() && rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok())
}

fn reserve(node: NodeId, on: &Address, flag: &str) -> Result<Reservation, Error> {
    let look_up = || {
        let found = (on.host.as_str(), on.port).to_socket_addrs().ok().and_then(|mut all| all.next());
        found.ok_or_else(|| Error::failed(format!("cannot find the host {}; give --listen an IP address", on.host)))
    };
    reserve_for(node, (on.host != "localhost").then(look_up).transpose()?.map(|found| found.ip()), on.port, flag)
}

async fn run(
    config: NodeConfig,
    token: Option<String>,
    dir: &ClusterDir,
    format: Format,
    console: &Console,
) -> Result<(), Failure> {
    let (signals, node) = (StopSignals::catch()?, config.node());
    let (address, data, heartbeats_to) = match &config {
        NodeConfig::Broker(it) => (&it.client.advertise, &it.log_root, it.controllers.values().cloned().collect()),
        NodeConfig::Controller(it) => (&it.controllers[&it.id], &it.dir, Vec::new()),
    };
    let facts = json!({"node": node, "address": address, "dir": data, "pid": std::process::id()});
    format
        .print(console, &facts, || format!("{node} is starting on {address}, with its files in {}\n", data.display()))
        .await?;
    logging::to_stderr();
    let uses_dir = data.starts_with(dir.path()) || matches!(&config, NodeConfig::Broker(it) if it.journal.is_some());
    let needed = uses_dir.then(|| dir.path()).into_iter().chain([data.as_path()]);
    // The node would make them for all to read. It reports one that cannot be made when it needs it.
    let created = Vec::from_iter(needed.map(|path| create_private(path).unwrap_or_default()));
    let injection_config =
        InjectionConfig { table: Table::default(), dir: data.clone(), notes: dir.notes_of(node), heartbeats_to };
    let bare = match &token {
        Some(token) => live::host_with_token(Ports::Reserved, Some(token)),
        // Its controllers may demand one, while a supervisor that it joins may have none to show.
        None => live::host_showing_token(Ports::Reserved, token::given()?.as_deref()),
    };
    if let NodeConfig::Broker(BrokerConfig { journal: Some(journal), log_root, .. }) = &config
        && log_root.join("meta.properties").exists()
    {
        // It has run before, so it has had a journal. If this fails, the broker cannot write one either, and says so.
        let _ = Journal::replace_if_removed(&**bare.disk(), journal);
    }
    let host = injection_config.standalone_host(Arc::new(LiveMachine), &bare, attach::attach_service(config.clone()));
    let ended = node::run(config, host, Arc::default(), signals, PARTS).await;
    // A node that was refused has written nothing.
    created.iter().rev().flatten().for_each(|path| wipe::remove_if_empty(path));
    Ok(ended.map_err(|message| Error::failed(format!("{node} stopped: {message}")))?)
}
