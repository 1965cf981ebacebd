//! Nodes as groups of tasks.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tercet_faults::injection::InjectionConfig;
use tercet_host::memory::World;
use tercet_host::sync::Watch;
use tercet_host::{Disk, Host, JoinHandle};
use tercet_proto::launch::{BrokerConfig, NodeConfig, Stop};
use tercet_proto::node::NodeId;
use tercet_supervisor::{Exit, Process, Processes, Store};

use super::DATA_DIR;
use super::disks::{Disks, remove_all};

pub(super) struct Machines {
    pub world: World,
    pub disks: Arc<Disks>,
}

#[async_trait]
impl Processes for Machines {
    async fn start(&self, config: NodeConfig, injection_config: InjectionConfig) -> io::Result<Arc<dyn Process>> {
        let bare = self.world.host(&config.node().to_string(), self.disks.of(config.node()));
        let notes = injection_config.notes.clone();
        let host = injection_config.host(self.world.machine(), &bare);
        // Without a sync, a disk in memory would hold on to the notes that have just been replaced.
        bare.disk().sync_dir(&notes)?;
        let stop = Arc::new(Watch::default());
        let main = Mutex::new(Some(host.spawn(run_node(config, host.clone(), stop.clone()))));
        Ok(Arc::new(Tasks { host, stop, main }))
    }

    fn disk(&self, node: NodeId) -> Arc<dyn Disk> {
        self.disks.of(node)
    }

    fn attached_disk(&self, broker: &BrokerConfig) -> Arc<dyn Disk> {
        self.disks.of(NodeId::Broker(broker.id))
    }

    fn wipe(&self, node: NodeId) -> io::Result<()> {
        remove_all(&*self.disk(node), Path::new(DATA_DIR))
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(self.disks.clone())
    }
}

/// Runs a node until it stops or fails. Call it in a task of `host`, and kill `host` afterwards.
async fn run_node(config: NodeConfig, host: Host, stop: Arc<Watch<Option<Stop>>>) -> Result<(), String> {
    match config {
        NodeConfig::Broker(config) => tercet_broker::run(host, config, stop).await.map_err(|it| it.to_string()),
        NodeConfig::Controller(config) => tercet_controller::run(host, config, stop).await.map_err(|it| it.to_string()),
    }
}

struct Tasks {
    host: Host,
    stop: Arc<Watch<Option<Stop>>>,
    main: Mutex<Option<JoinHandle<Result<(), String>>>>,
}

#[async_trait]
impl Process for Tasks {
    fn pid(&self) -> Option<u32> {
        None
    }

    fn kill(&self) {
        self.host.kill();
    }

    async fn set_paused(&self, paused: bool) {
        if paused { self.host.pause() } else { self.host.resume() }
    }

    fn stop(&self, how: Stop) {
        self.stop.update(|stop| *stop = (*stop).max(Some(how)));
    }

    async fn exited(&self) -> Exit {
        let Some(main) = self.main.lock().take() else { return Exit::Stopped };
        let ended = main.await;
        self.host.kill();
        // The clock moves only when no task can run, so by then the killed ones have let go of ports and files.
        self.host.sleep(Duration::from_millis(1)).await;
        match ended {
            Ok(Ok(())) => Exit::Stopped,
            Ok(Err(message)) => Exit::Failed(message),
            Err(error) if error.is_cancelled() => Exit::Killed,
            Err(_) => Exit::Failed("a bug in Tercet stopped it: it panicked".to_owned()),
        }
    }
}
