//! A whole cluster on the virtual host: one thread, a paused clock, and one seed.
//!
//! The supervisor, the nodes and the commands are those of a live cluster. Each node is a machine
//! named after it, with a disk in memory that outlasts its processes.

mod machines;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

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
use tercet_supervisor::security::{Place, Security, SecuritySpec};
use tercet_supervisor::{Cluster, Layout};

const DATA_DIR: &str = "/var/lib/kafka/data";
const NOTES_DIR: &str = "/var/lib/tercet/notes";
const CLIENT_PORT: u16 = 9092;
const RPC_PORT: u16 = 9093;

/// All that a run depends on, besides what is done to the cluster.
#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    pub controllers: u16,
    /// These also say how many brokers there are.
    pub settings: StaticSettings,
    pub security: SecuritySpec,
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
        Self { seed, controllers: 3, settings: StaticSettings::default(), security: SecuritySpec::default() }
    }

    /// Starts the cluster, plays `story` once it is ready, and then drops it all. Time passes only
    /// while every task waits. Call this outside any async runtime.
    pub fn play<T>(&self, story: impl AsyncFnOnce(&VirtualCluster) -> T) -> Result<T, Error> {
        let runtime = memory::runtime().map_err(|error| Error::failed(format!("cannot make a runtime: {error}")))?;
        runtime.block_on(async {
            let world = World::new(self.seed);
            let host = world.host("supervisor", world.disk());
            let (cluster_id, mut security) = (Uuid::from_random(host.random_bytes()), Security::default());
            security.add(&self.security, &host).map_err(Error::invalid)?;
            let mut layout = self.layout(cluster_id, security.protocol());
            let hosts = layout.brokers.values().map(|broker| broker.client.advertise.host.clone()).collect();
            layout
                .secure(&mut security, Place { hosts, keys: Keys::Seeded, dir: None }, &host)
                .map_err(Error::invalid)?;
            let machines = Arc::new(Machines::new(&world, layout.nodes()));
            let cluster = Cluster::new(host, layout, machines, tercet_broker::rule_targets());
            cluster.start_all().await?;
            cluster.ready().await?;
            let (attached, client_host) = (Attached::in_process(&cluster), world.host("client", world.disk()));
            Ok(story(&VirtualCluster { cluster, attached, client_host }).await)
        })
    }

    fn layout(&self, cluster_id: Uuid, protocol: Protocol) -> Layout {
        let ids = |count: u16| 1..=i32::from(count);
        let address = |node: NodeId, port| Address::new(node, port);
        let endpoint = |node, port| Endpoint::plain(address(node, port), address(node, port));
        let voters = ids(self.controllers).map(ControllerId).map(|id| (id, address(NodeId::Controller(id), RPC_PORT)));
        let voters: BTreeMap<_, _> = voters.collect();
        let broker = |id| BrokerConfig {
            id,
            cluster_id: Some(cluster_id),
            journal: Some(Path::new(NOTES_DIR).join(NodeId::Broker(id).to_string())),
            trace_dir: None,
            log_root: DATA_DIR.into(),
            client: Endpoint { protocol, ..endpoint(NodeId::Broker(id), CLIENT_PORT) },
            main_listener: protocol.to_string(),
            other_listeners: Default::default(),
            adapts_address: false,
            rpc: endpoint(NodeId::Broker(id), RPC_PORT),
            controllers: voters.clone(),
            settings: self.settings.clone(),
            faults: Faults::default(),
            users: Vec::new(),
            commands: None,
        };
        let controller = |id, listen: &Address| ControllerConfig {
            id,
            is_vouched_for: true,
            has_run_before: false,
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
            brokers: ids(self.settings.brokers).map(BrokerId).map(|id| (id, broker(id))).collect(),
            controllers: voters.iter().map(|(&id, listen)| (id, controller(id, listen))).collect(),
            control: None,
            pid: None,
            attached: false,
            security: Arc::default(),
        }
    }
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
