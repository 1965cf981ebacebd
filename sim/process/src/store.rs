//! What a running supervisor keeps in its directory, and the ports that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_api::{Error, SnapshotList};
use tercet_ids::BrokerId;
use tercet_proto::audit::Journal;
use tercet_proto::launch::BrokerConfig;
use tercet_proto::node::NodeId;
use tercet_supervisor::{Members, Store};
use tercet_text::units;

use super::cluster_file::{BrokerPorts, ClusterFile};
use super::created::{Record, Writer};
use super::dir::Spare;
use super::plan::preferably;
use super::ports::Reservation;
use super::recording_disk::RecordingDisk;
use super::transfer::{self, How};
use super::{ClusterDir, cannot, restore, snapshot, wipe};

/// A larger copy would hold up each start, for a reset that may never come.
const START_BYTES_MAX: u64 = 64 << 20;

pub(super) struct LiveStore {
    dir: ClusterDir,
    /// Whether clients count on the brokers' ports following each other.
    has_fixed_ports: bool,
    /// What `reset` goes back to, which is nothing for a new cluster; or why it cannot.
    start: Result<Option<ClusterDir>, Error>,
    state: Mutex<State>,
}

struct State {
    file: ClusterFile,
    /// Of every broker that there has been since the start.
    ports: BTreeMap<BrokerId, BrokerPorts>,
    held: Vec<Reservation>,
    /// Those that some node has been told to stay away from.
    former_ports: BTreeSet<u16>,
}

impl LiveStore {
    /// No node runs yet.
    pub(super) fn new(
        dir: &ClusterDir,
        file: &ClusterFile,
        held: Vec<Reservation>,
        has_fixed_ports: bool,
        is_new: bool,
    ) -> Self {
        let (ports, former_ports) = (file.brokers.clone(), file.former_ports.clone());
        let start = if is_new { Ok(None) } else { keep_start(dir).map(Some) };
        let state = Mutex::new(State { file: file.clone(), ports, held, former_ports });
        Self { dir: dir.clone(), has_fixed_ports, start, state }
    }

    pub(super) fn former_ports(&self) -> BTreeSet<u16> {
        self.state.lock().former_ports.clone()
    }

    /// Every broker has registered again, so the metadata no longer names its former port.
    pub(super) fn all_registered(&self) -> Result<(), Error> {
        self.change_file(|file, _| file.former_ports.clear())
    }

    pub(super) fn free_ports(&self) {
        self.state.lock().held.clear();
    }

    fn change_file(&self, change: impl FnOnce(&mut ClusterFile, &State)) -> Result<(), Error> {
        let mut state = self.state.lock();
        let mut file = state.file.clone();
        change(&mut file, &state);
        if file != state.file {
            file.write(&self.dir)?;
            state.file = file;
        }
        Ok(())
    }

    /// A client port follows the other brokers' if it can.
    fn reserve(&self, id: BrokerId, state: &mut State) -> Result<BrokerPorts, Error> {
        let (first, model) =
            state.ports.first_key_value().map_or((id, BrokerPorts::default()), |(&id, it)| (id, it.clone()));
        let (listen, mut held) = (state.file.exposure.listen, Vec::new());
        let mut hold = |ip, port| preferably(ip, port).map(|it| held.push_mut(it).port());
        let following = |port: u16| {
            u16::try_from(i32::from(port) + id.0 - first.0).ok().filter(|_| self.has_fixed_ports).unwrap_or(0)
        };
        let mut ports =
            BrokerPorts { client_port: hold(listen, following(model.client_port))?, ..BrokerPorts::default() };
        for (name, port) in model.other_ports {
            ports.other_ports.insert(name, hold(listen, following(port))?);
        }
        while ports.rpc_port == 0 || state.former_ports.contains(&ports.rpc_port) {
            ports.rpc_port = hold(None, 0)?;
        }
        state.held.extend(held);
        Ok(ports)
    }
}

fn keep_start(dir: &ClusterDir) -> Result<ClusterDir, Error> {
    let (bytes, start) =
        (transfer::files(dir)?.values().map(transfer::bytes_in_use).sum::<u64>(), dir.spare(Spare::Start));
    if bytes > START_BYTES_MAX {
        let (had, most) = (units::size(bytes), units::size(START_BYTES_MAX));
        return Err(Error::unavailable(format!("it began with {had}, and `up` keeps a copy of {most} at most")));
    }
    let made = fs::create_dir(start.path()).map_err(cannot("make", start.path()));
    if let Err(error) = made.and_then(|()| transfer::nodes(dir, &start, How::Copy)) {
        return transfer::discard(dir, Spare::Start).and(Err(error));
    }
    Ok(start)
}

impl Store for LiveStore {
    fn place_broker(&self, id: BrokerId) -> Result<BrokerConfig, Error> {
        let mut state = self.state.lock();
        let ports = state.ports.get(&id).cloned().map_or_else(|| self.reserve(id, &mut state), Ok)?;
        let broker = state.file.broker(&self.dir, id, &ports);
        state.ports.insert(id, ports);
        Ok(broker)
    }

    fn keep_members(&self, members: &Members) -> Result<(), Error> {
        self.change_file(|file, state| {
            let own = state.ports.iter().filter(|(id, _)| members.brokers.contains_key(id));
            file.brokers = own.map(|(&id, ports)| (id, ports.clone())).collect();
            // A rack that the settings give is left to them, so that changing them still changes it.
            let is_given = |id, rack: &String| file.rack_by_settings(id).as_ref() != Some(rack);
            let racks = members.brokers.iter().filter_map(|(&id, rack)| Some((id, rack.clone()?)));
            file.broker_racks = racks.filter(|(id, rack)| is_given(*id, rack)).collect();
            (file.cluster_id, file.removed_brokers) = (members.cluster_id, members.removed.clone());
        })
    }

    fn unfinished_topics(&self) -> BTreeSet<String> {
        self.state.lock().file.unfinished_topics.clone()
    }

    fn keep_unfinished_topics(&self, names: BTreeSet<String>) -> Result<(), Error> {
        self.change_file(|file, _| file.unfinished_topics = names)
    }

    fn replace_journal(&self, broker: BrokerId, journal: &Journal) -> Result<(), Error> {
        let (dir, node) = (&self.dir, NodeId::Broker(broker));
        wipe::state(dir, node)?;
        let record = Record::open(dir, Writer::Node(node)).map_err(|error| dir.unusable(&error))?;
        let disk = RecordingDisk::new(dir, node, Arc::new(record));
        journal.write(&disk, &dir.notes_of(node), 0).map(drop).map_err(|error| dir.unusable(&error))
    }

    fn snapshots(&self) -> Result<SnapshotList, Error> {
        snapshot::list(&self.dir)
    }

    fn take_snapshot(&self, name: &str, members: &Members, now_ms: i64) -> Result<(), Error> {
        let rpc_ports = self.state.lock().file.brokers.values().map(|it| it.rpc_port).collect();
        snapshot::take(&self.dir, name, members, rpc_ports, now_ms)
    }

    fn delete_snapshot(&self, name: &str) -> Result<(), Error> {
        snapshot::delete(&self.dir, name)
    }

    fn members_of(&self, name: &str) -> Result<Members, Error> {
        snapshot::read_whole(&self.dir, name).map(|it| it.members)
    }

    fn check_reset(&self) -> Result<(), Error> {
        self.start.as_ref().map(drop).map_err(|why| {
            Error::unavailable(format!("this cluster cannot be reset: {why}; use `snapshot` and `restore`"))
        })
    }

    fn begin_restore(&self, name: Option<&str>) -> Result<(), Error> {
        let Some(name) = name else { return restore::begin(&self.dir, self.start.clone()?.as_ref()) };
        let mut former = snapshot::read(&self.dir, name)?.rpc_ports;
        restore::begin(&self.dir, Some(&self.dir.snapshot(name)))?;
        let mut state = self.state.lock();
        former.retain(|&port| !state.held.iter().any(|it| it.port() == port));
        state.former_ports.extend(former);
        Ok(())
    }

    fn commit_restore(&self) -> Result<(), Error> {
        restore::commit(&self.dir)
    }

    fn undo_restore(&self) -> Result<(), Error> {
        restore::undo(&self.dir)?;
        self.state.lock().file = ClusterFile::read(&self.dir)?.ok_or_else(|| self.dir.no_cluster())?;
        Ok(())
    }
}
