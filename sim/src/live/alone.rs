//! `broker` and `controller`: one node in the foreground, with no supervisor.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use tercet_admin::Console;
use tercet_host::Address;
use tercet_host::live::{self, Ports};
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_proto::launch::{BrokerConfig, ControllerConfig};
use tercet_proto::node::{Faults, NodeId};
use tercet_settings::StaticSettings;

use super::cluster_file::rpc_endpoint;
use super::exposure::Exposure;
use super::options::SettingArgs;
use super::plan::reserve_for;
use super::signals::StopSignals;
use super::{ClusterDir, logging, node};
use crate::cluster::NodeConfig;
use crate::commands::{Failure, Format};
use crate::control::Error;

type Voters = BTreeMap<ControllerId, Address>;

#[derive(Debug, clap::Args)]
pub struct BrokerArgs {
    #[command(flatten)]
    node: NodeArgs,
    /// The port for Kafka clients; 0 picks a free one
    #[arg(long, default_value_t = 9092)]
    port: u16,
    /// The port for other nodes; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    rpc_port: u16,
}

#[derive(Debug, clap::Args)]
pub struct NodeArgs {
    /// This node's number. Its files are in DIR, under broker-ID or controller-ID
    #[arg(long, value_parser = clap::value_parser!(i32).range(0..))]
    id: i32,
    /// Every controller, as in 1@127.0.0.1:9191,2@127.0.0.1:9192,3@127.0.0.1:9193
    #[arg(long, value_name = "ID@HOST:PORT,...", value_parser = voters)]
    controllers: Voters,
    /// How many brokers the cluster has, which caps the default replication factor
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    brokers: u16,
    /// Refuse to join any other cluster
    #[arg(long, value_name = "ID")]
    cluster_id: Option<Uuid>,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    format: Format,
}

pub async fn broker(args: BrokerArgs, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let BrokerArgs { node: args, port, rpc_port } = args;
    let (id, settings) = (BrokerId(args.id), args.static_settings()?);
    let node = NodeId::Broker(id);
    let (client, rpc) = (reserve_for(node, None, port, "--port")?, reserve_for(node, None, rpc_port, "--rpc-port")?);
    let config = BrokerConfig {
        id,
        cluster_id: args.cluster_id,
        journal: None,
        log_root: dir.data_of(node),
        client: Exposure::default().client_endpoint(client.port()),
        rpc: rpc_endpoint(rpc.port()),
        controllers: args.controllers,
        settings,
        faults: Faults::default(),
    };
    let address = config.client.advertise.clone();
    run(NodeConfig::Broker(config), &address, dir, args.format, console).await
}

pub async fn controller(args: NodeArgs, dir: &ClusterDir, console: &Console) -> Result<(), Failure> {
    let (id, settings) = (ControllerId(args.id), args.static_settings()?);
    let node = NodeId::Controller(id);
    let listen = args.controllers.get(&id).cloned();
    let listen =
        listen.ok_or_else(|| Error::unknown(format!("--controllers has no id {id}"), args.controllers.keys()))?;
    let _reserved = reserve_for(node, None, listen.port, "--controllers")?;
    let config = ControllerConfig {
        id,
        cluster_id: args.cluster_id,
        dir: dir.data_of(node),
        listen: listen.clone(),
        controllers: args.controllers,
        settings,
    };
    run(NodeConfig::Controller(config), &listen, dir, args.format, console).await
}

async fn run(
    config: NodeConfig,
    address: &Address,
    dir: &ClusterDir,
    format: Format,
    console: &Console,
) -> Result<(), Failure> {
    let signals = StopSignals::catch()?;
    let (node, data) = (config.node(), dir.data_of(config.node()));
    let facts = json!({"node": node, "address": address, "dir": data, "pid": std::process::id()});
    format
        .print(console, &facts, || format!("{node} is starting on {address}, with its files in {}\n", data.display()))
        .await?;
    logging::to_stderr();
    let ended = node::run(config, live::host(Ports::Reserved), Arc::default(), signals).await;
    Ok(ended.map_err(|message| Error::failed(format!("{node} stopped: {message}")))?)
}

impl NodeArgs {
    fn static_settings(&self) -> Result<StaticSettings, Error> {
        self.settings.over(StaticSettings { brokers: self.brokers, ..StaticSettings::default() })
    }
}

fn voters(text: &str) -> Result<Voters, String> {
    let mut voters = Voters::new();
    for voter in text.split(',') {
        let parts = voter.trim().split_once('@');
        let parts = parts.and_then(|(id, address)| Some((ControllerId::from_wire(id.parse().ok()?)?, address)));
        let (id, address) = parts.ok_or_else(|| format!("write ID@HOST:PORT for each controller, not {voter:?}"))?;
        let address = address.parse::<Address>().map_err(|error| error.to_string())?;
        // Whoever can reach a node's port can change the cluster, so it stays off the network.
        if !["127.0.0.1", "localhost", "::1"].contains(&address.host.as_str()) || address.port == 0 {
            return Err(format!("{address} is not a port of this machine; use 127.0.0.1 and a port above 0"));
        }
        if voters.values().any(|other| *other == address) || voters.insert(id, address).is_some() {
            return Err(format!("{voter} repeats an id or an address"));
        }
    }
    Ok(voters)
}
