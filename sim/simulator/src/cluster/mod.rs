//! A whole cluster on the virtual host: one thread, a paused clock, and one seed.
//!
//! The supervisor, the nodes and the commands are those of a live cluster. Each node is a machine
//! named after it, with a disk in memory that outlasts its processes.

mod disks;
mod machines;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use disks::Disks;
use machines::Machines;
use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::memory::{self, World};
use tercet_host::{Address, Host};
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_proto::launch::{BrokerConfig, ControllerConfig, Endpoint};
use tercet_proto::node::{Faults, NodeId};
use tercet_security::Protocol;
use tercet_security::tls::authority::Keys;
use tercet_settings::StaticSettings;
use tercet_shell::commands;
use tercet_shell::commands::{Attached, Context, Look};
use tercet_spec::ClusterSpec;
use tercet_supervisor::security::{Place, Security, SecuritySpec};
use tercet_supervisor::{BROKER_ID_MAX, Cluster, Contents, Layout, rack_in_turn};

const DATA_DIR: &str = "/var/lib/kafka/data";
const NOTES_DIR: &str = "/var/lib/tercet/notes";
const CLIENT_PORT: u16 = 9092;
const RPC_PORT: u16 = 9093;

/// All that a run depends on, besides what is done to the cluster.
#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    pub controllers: u16,
    pub racks: Vec<String>,
    /// These also say how many brokers there are.
    pub settings: StaticSettings,
    pub security: SecuritySpec,
    pub contents: Contents,
}

pub struct VirtualCluster {
    cluster: Cluster,
    attached: Attached,
    /// The machine that commands and Kafka clients run on.
    client_host: Host,
}

/// What a command left behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ran {
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Setup {
    /// Three brokers and three controllers, with the default settings.
    pub fn new(seed: u64) -> Self {
        Self::of(&ClusterSpec::default(), seed)
    }

    pub fn of(spec: &ClusterSpec, seed: u64) -> Self {
        let ClusterSpec { controllers, racks, settings, security, contents } = spec.clone();
        Self { seed, controllers, racks, settings, security, contents }
    }

    /// Starts the cluster, plays `story` once it is ready, and then drops it all. Time passes only
    /// while every task waits. Call this outside any async runtime.
    pub fn play<T>(&self, story: impl AsyncFnOnce(&VirtualCluster) -> T) -> Result<T, Error> {
        runtime()?.block_on(self.run(story))
    }

    /// The same on a [`runtime`] that the caller drives.
    pub async fn run<T>(&self, story: impl AsyncFnOnce(&VirtualCluster) -> T) -> Result<T, Error> {
        let world = World::new(self.seed);
        let host = world.host("supervisor", world.disk());
        let (cluster_id, mut security) = (Uuid::from_random(host.random_bytes()), Security::default());
        security.add(&self.security, &host).map_err(Error::invalid)?;
        let mut layout = self.layout(cluster_id, security.protocol());
        let hosts = (1..=BROKER_ID_MAX).map(|id| NodeId::Broker(BrokerId(id)).to_string()).collect();
        layout.secure(&mut security, Place { hosts, keys: Keys::Seeded, dir: None }, &host).map_err(Error::invalid)?;
        let (setup, protocol) = (self.clone(), security.protocol());
        let disks = Disks::new(&world, Box::new(move |id| setup.broker(id, cluster_id, protocol)));
        let machines = Arc::new(Machines { world: world.clone(), disks: Arc::new(disks) });
        let cluster = Cluster::new(host, layout, machines, tercet_broker::rule_targets());
        cluster.start_all().await?;
        cluster.ready().await?;
        cluster.fill(self.contents.clone()).await?;
        let (attached, client_host) = (Attached::in_process(&cluster), world.host("client", world.disk()));
        Ok(story(&VirtualCluster { cluster, attached, client_host }).await)
    }

    fn voters(&self) -> BTreeMap<ControllerId, Address> {
        let ids = (1..=i32::from(self.controllers)).map(ControllerId);
        ids.map(|id| (id, Address::new(NodeId::Controller(id), RPC_PORT))).collect()
    }

    /// It has no rack.
    fn broker(&self, id: BrokerId, cluster_id: Uuid, protocol: Protocol) -> BrokerConfig {
        BrokerConfig {
            id,
            cluster_id: Some(cluster_id),
            journal: Some(Path::new(NOTES_DIR).join(NodeId::Broker(id).to_string())),
            trace_dir: None,
            log_root: DATA_DIR.into(),
            client: Endpoint { protocol, ..endpoint(id, CLIENT_PORT) },
            main_listener: protocol.to_string(),
            other_listeners: Default::default(),
            adapts_address: false,
            rpc: endpoint(id, RPC_PORT),
            controllers: self.voters(),
            settings: self.settings.clone(),
            faults: Faults::default(),
            users: Vec::new(),
            commands: None,
        }
    }

    fn layout(&self, cluster_id: Uuid, protocol: Protocol) -> Layout {
        let voters = self.voters();
        let broker = |id| {
            let mut broker = self.broker(id, cluster_id, protocol);
            broker.set_rack(rack_in_turn(&self.racks, id));
            broker
        };
        let controller = |id, listen: &Address| ControllerConfig {
            id,
            is_vouched_for: true,
            has_run_before: false,
            first_producer_id: 0,
            cluster_id: Some(cluster_id),
            dir: DATA_DIR.into(),
            listen: listen.clone(),
            controllers: voters.clone(),
            settings: self.settings.clone(),
            users: Vec::new(),
            has_token: false,
        };
        Layout {
            dir: DATA_DIR.into(),
            notes: NOTES_DIR.into(),
            cluster_id,
            brokers: (1..=i32::from(self.settings.brokers)).map(BrokerId).map(|id| (id, broker(id))).collect(),
            controllers: voters.iter().map(|(&id, listen)| (id, controller(id, listen))).collect(),
            removed: Default::default(),
            former: BTreeMap::new(),
            control: None,
            pid: None,
            attached: false,
            security: Arc::default(),
        }
    }
}

fn endpoint(id: BrokerId, port: u16) -> Endpoint {
    let address = Address::new(NodeId::Broker(id), port);
    Endpoint::plain(address.clone(), address)
}

pub fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    memory::runtime().map_err(|error| Error::failed(format!("cannot make a runtime: {error}")))
}

/// Starts a thread for [`Setup::play`], for a caller that is itself in an async runtime.
pub fn spawn(play: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    // A whole story is one future, which an unoptimised build keeps on the stack.
    const STACK_BYTES: usize = 16 << 20;
    let started = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(play);
    started.map(drop).map_err(|error| Error::failed(format!("cannot start a thread: {error}")))
}

/// Starts `play` on such a thread at once. The future gives its result.
pub fn aside<T: Send + 'static>(play: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = Result<T, Error>> {
    let (done, played) = tokio::sync::oneshot::channel();
    let started = spawn(move || drop(done.send(play())));
    async {
        started?;
        played.await.map_err(|_| Error::failed("a bug in Tercet stopped the virtual cluster: it panicked"))
    }
}

impl VirtualCluster {
    /// Runs a command or one of Kafka's tools, as in `stall 3` or `topics --describe`.
    pub async fn run(&self, line: &str) -> Ran {
        let (console, captured) = Console::capture("");
        let context =
            Context { host: &self.client_host, cluster: &self.attached, console: &console, look: Look::default() };
        let code = commands::run_line(line, context).await;
        Ran { code, stdout: captured.stdout(), stderr: captured.stderr() }
    }

    /// The events that the journal still holds, one to a line, each with its virtual time.
    pub fn trace(&self) -> Vec<String> {
        self.cluster.recent_events(usize::MAX).iter().map(ToString::to_string).collect()
    }

    pub fn attached(&self) -> &Attached {
        &self.attached
    }

    pub fn supervisor(&self) -> &Cluster {
        &self.cluster
    }

    /// For clocks, tasks and connections of the story's own.
    pub fn host(&self) -> &Host {
        &self.client_host
    }

    pub fn client(&self) -> tercet_admin::Client {
        self.attached.client(&self.client_host)
    }
}
