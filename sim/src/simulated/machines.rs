//! Nodes as groups of tasks.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tercet_host::memory::{MemoryDisk, World};
use tercet_host::sync::Watch;
use tercet_host::{Disk, Host, JoinHandle};
use tercet_ids::BrokerId;
use tercet_proto::launch::Stop;
use tercet_proto::node::NodeId;

use crate::cluster::{Exit, NodeConfig, Process, Processes};

pub(super) struct Machines {
    world: World,
    disks: BTreeMap<NodeId, Arc<MemoryDisk>>,
}

impl Machines {
    pub(super) fn new(world: &World, nodes: impl Iterator<Item = NodeId>) -> Self {
        Self { world: world.clone(), disks: nodes.map(|node| (node, world.disk())).collect() }
    }

    fn disk_of(&self, node: NodeId) -> Arc<MemoryDisk> {
        self.disks.get(&node).cloned().unwrap_or_else(|| self.world.disk())
    }
}

#[async_trait]
impl Processes for Machines {
    async fn start(&self, config: NodeConfig) -> io::Result<Arc<dyn Process>> {
        let host = self.world.host(&config.node().to_string(), self.disk_of(config.node()));
        let stop = Arc::new(Watch::default());
        let main = Mutex::new(Some(host.spawn(config.run(host.clone(), stop.clone()))));
        Ok(Arc::new(Tasks { host, stop, main }))
    }

    fn disk(&self, broker: BrokerId) -> Arc<dyn Disk> {
        self.disk_of(NodeId::Broker(broker))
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
