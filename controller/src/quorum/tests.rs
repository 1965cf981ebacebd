use std::collections::BTreeMap;
use std::path::Path;

use tercet_host::disk::Open;
use tercet_host::memory::{self, MemoryDisk, World};
use tercet_host::{Address, Disk};
use tercet_proto::node::{Role, Status, StatusRequest};
use tercet_proto::pb::{AllocateProducerIdsRequest, RegisterBrokerRequest};
use tercet_proto::rpc::{self, Method};
use tercet_proto::{CanFail, ErrorCode};

use super::*;

const CLUSTER: Uuid = Uuid([7; 16]);
const LIMIT: Duration = Duration::from_secs(1);

struct Voters {
    world: World,
    client: Host,
    disks: BTreeMap<i32, Arc<MemoryDisk>>,
    running: BTreeMap<i32, Host>,
    broker_epoch: i64,
    is_supervised: bool,
}

fn address(id: i32) -> Address {
    Address::new(format!("controller-{id}"), 1)
}

impl Voters {
    async fn new(seed: u64) -> Self {
        let mut voters = Self::unstarted(seed, true);
        (1..=3).for_each(|id| drop(voters.start(id)));
        voters.register().await;
        for id in 1..=3 {
            voters.wait_until_voter(id).await;
        }
        voters
    }

    fn unstarted(seed: u64, is_supervised: bool) -> Self {
        let world = World::new(seed);
        let disks = (1..=3).map(|id| (id, world.disk())).collect();
        let client = world.host("client", world.disk());
        Self { world, client, disks, running: BTreeMap::new(), broker_epoch: -1, is_supervised }
    }

    async fn register(&mut self) {
        let registration = RegisterBrokerRequest {
            cluster_id: CLUSTER.to_bytes(),
            client_address: "client:1".into(),
            rpc_address: "client:2".into(),
            ..RegisterBrokerRequest::default()
        };
        self.broker_epoch = self.ask(&registration).await.broker_epoch;
    }

    fn config(&self, id: i32) -> ControllerConfig {
        ControllerConfig {
            users: Vec::new(),
            has_token: false,
            first_producer_id: 0,
            id: ControllerId(id),
            is_vouched_for: self.is_supervised,
            has_run_before: false,
            cluster_id: Some(CLUSTER),
            dir: "/quorum".into(),
            listen: address(id),
            controllers: (1..=3).map(|id| (ControllerId(id), address(id))).collect(),
            settings: Default::default(),
        }
    }

    async fn status(&self, id: i32) -> Option<Status> {
        rpc::call(&self.client, &address(id), &StatusRequest { with_image: true }, LIMIT).await.ok()
    }

    async fn wait_until_voter(&self, id: i32) {
        for _ in 0..1000 {
            if self.status(id).await.is_some_and(|it| matches!(it.role, Role::Controller { joining: None, .. })) {
                return;
            }
            self.client.sleep(Duration::from_millis(10)).await;
        }
        panic!("controller {id} did not become a voter");
    }

    async fn kill(&mut self, id: i32) {
        self.running.remove(&id).unwrap().kill();
        self.client.sleep(Duration::from_millis(1)).await;
    }

    async fn wipe(&mut self, id: i32) {
        self.kill(id).await;
        self.disks.insert(id, self.world.disk());
    }

    /// All but the count of committed entries, which need not outlast a power cut.
    fn files(&self, id: i32) -> [Option<bytes::Bytes>; 4] {
        let read = |name| self.disks[&id].read(&Path::new("/quorum").join(name), 1 << 30).ok();
        ["meta.properties", stored::VOTE, stored::LOG, stored::SNAPSHOT].map(read)
    }

    fn start(&mut self, id: i32) -> tercet_host::JoinHandle<Result<(), Error>> {
        let host = self.world.host(&address(id).host, self.disks[&id].clone());
        let config = self.config(id);
        self.running.insert(id, host.clone());
        host.spawn(crate::run(host.clone(), config, Arc::default()))
    }

    async fn power_cut(&mut self, id: i32) {
        self.kill(id).await;
        self.disks[&id].power_cut(|_| 0);
    }

    async fn ask<M: Method<Response: CanFail>>(&self, request: &M) -> M::Response {
        for id in (1..=3).cycle().take(3000) {
            match rpc::call(&self.client, &address(id), request, LIMIT).await.map(CanFail::into_result) {
                Ok(Ok(response)) => return response,
                Ok(Err(failure)) => assert_eq!(failure.error_code(), ErrorCode::NOT_CONTROLLER),
                Err(_) => {}
            }
            self.client.sleep(Duration::from_millis(5)).await;
        }
        panic!("no controller became active");
    }

    /// Commits one entry, and returns how many such entries there were before.
    async fn count(&self) -> i64 {
        self.ask(&AllocateProducerIdsRequest { broker_id: 0, broker_epoch: self.broker_epoch }).await.first_id / 1000
    }

    async fn wait_for_count(&self, id: i32, count: i64) {
        for _ in 0..1000 {
            if self.status(id).await.is_some_and(|status| status.image.unwrap().next_producer_id.0 == count * 1000) {
                return;
            }
            self.client.sleep(Duration::from_millis(10)).await;
        }
        panic!("controller {id} did not catch up");
    }
}

#[test]
fn commits_outlast_power_cuts_of_one_voter_and_of_all() {
    for seed in 0..8 {
        memory::runtime().unwrap().block_on(async {
            let mut voters = Voters::new(seed).await;
            let mut last = voters.count().await;
            for victims in [&[1][..], &[2], &[3], &[1, 2, 3], &[1, 2]] {
                for &id in victims {
                    voters.power_cut(id).await;
                }
                if victims.len() == 1 {
                    last = voters.count().await;
                }
                victims.iter().for_each(|&id| drop(voters.start(id)));
                assert!(voters.count().await > last, "seed {seed}");
            }
        });
    }
}

#[test]
fn a_wiped_voter_is_filled_from_a_snapshot_and_all_restart_from_one() {
    memory::runtime().unwrap().block_on(async {
        let mut voters = Voters::new(1).await;
        let count = SNAPSHOT_EVERY as i64 + 200;
        for expected in 0..count {
            assert_eq!(voters.count().await, expected);
        }
        voters.wipe(3).await;
        drop(voters.start(3));
        voters.wait_for_count(3, count).await;
        for id in 1..=3 {
            assert!(voters.disks[&id].exists(Path::new("/quorum/snapshot")).unwrap());
            voters.power_cut(id).await;
        }
        (1..=3).for_each(|id| drop(voters.start(id)));
        assert_eq!(voters.count().await, count);
    });
}

#[test]
fn a_torn_tail_is_dropped_and_damage_before_it_is_reported() {
    memory::runtime().unwrap().block_on(async {
        let mut voters = Voters::new(1).await;
        voters.count().await;
        voters.wait_for_count(3, 1).await;
        voters.power_cut(3).await;
        let log = voters.disks[&3].open(Path::new("/quorum/log"), Open::Write).unwrap();
        log.write_at(log.size().unwrap(), b"0badf00d {\"term\":1,\"lea").unwrap();
        drop(voters.start(3));
        voters.count().await;
        voters.wait_for_count(3, 2).await;

        voters.power_cut(3).await;
        voters.disks[&3].open(Path::new("/quorum/log"), Open::Write).unwrap().write_at(30, b"?").unwrap();
        let error = voters.start(3).await.unwrap().unwrap_err().to_string();
        assert!(error.starts_with("cannot read /quorum/log: line 2 fails its checksum; if the other"), "{error}");
    });
}

#[test]
fn what_a_restart_finds_outlasts_a_power_cut_wherever_the_last_process_was_killed() {
    // Its disk fails at each change in turn, from formatting to installing a snapshot and appending after it.
    memory::runtime().unwrap().block_on(async {
        let mut voters = Voters::new(1).await;
        for _ in 0..SNAPSHOT_EVERY + 20 {
            voters.count().await;
        }
        voters.wipe(3).await;
        let mut found_all = false;
        for changes in 0..70 {
            voters.disks.insert(3, voters.world.disk());
            voters.disks[&3].fail_after(changes);
            let controller = voters.start(3);
            for _ in 0..30 {
                if !controller.is_finished() {
                    voters.client.sleep(Duration::from_millis(200)).await;
                    voters.count().await;
                }
            }
            voters.kill(3).await;
            voters.disks[&3].restore_power();

            let host = voters.world.host("restarted", voters.disks[&3].clone());
            let directory = Arc::new(Directory::open(&host, &voters.config(3)).await.unwrap());
            let log = LogStore::open(directory.clone()).unwrap();
            Machine::open(directory, log.purged()).unwrap();
            let found = voters.files(3);
            voters.disks[&3].power_cut(|_| 0);
            assert!(voters.files(3) == found, "after {changes} changes");
            found_all |= found.iter().all(Option::is_some);
        }
        assert!(found_all);
    });
}

#[test]
fn a_restarted_controller_has_what_it_knew_to_be_committed_before_any_leader_tells_it() {
    memory::runtime().unwrap().block_on(async {
        let mut voters = Voters::new(1).await;
        voters.count().await;
        for id in 1..=3 {
            voters.wait_for_count(id, 1).await;
        }
        let offset = voters.status(1).await.unwrap().metadata_offset;
        for id in 1..=3 {
            voters.kill(id).await;
        }
        for id in 1..=3 {
            drop(voters.start(id));
            voters.wait_until_voter(id).await;
            assert_eq!(voters.status(id).await.unwrap().metadata_offset, offset);
            voters.kill(id).await;
        }
    });
}

#[test]
fn a_directory_that_has_lost_committed_entries_is_refused_and_left_alone() {
    let remove: fn(&MemoryDisk, &Path) = |disk, path| disk.remove_file(path).unwrap();
    let damage_end: fn(&MemoryDisk, &Path) = |disk, path| {
        let file = disk.open(path, Open::Write).unwrap();
        file.write_at(file.size().unwrap() - 5, b"?").unwrap();
    };
    for (path, damage, said) in [
        ("/quorum/log", remove, "it is missing"),
        ("/quorum/log", damage_end, "was committed, and is missing or damaged"),
        ("/quorum/snapshot", remove, "it is missing"),
    ] {
        memory::runtime().unwrap().block_on(async {
            let mut voters = Voters::new(1).await;
            let count = SNAPSHOT_EVERY as i64 + 20;
            for _ in 0..count {
                voters.count().await;
            }
            voters.wait_for_count(3, count).await;
            voters.kill(3).await;
            damage(&voters.disks[&3], Path::new(path));
            let before = voters.files(3);
            let error = voters.start(3).await.unwrap().unwrap_err().to_string();
            assert!(error.contains(path) && error.contains(said), "{error}");
            assert!(voters.files(3) == before);
        });
    }
}

#[test]
fn controllers_on_their_own_form_a_cluster_whichever_is_late() {
    for late in 1..=3 {
        memory::runtime().unwrap().block_on(async {
            let mut voters = Voters::unstarted(late as u64, false);
            let began = voters.client.now();
            (1..=3).filter(|&id| id != late).for_each(|id| drop(voters.start(id)));
            voters.register().await;
            assert!(voters.client.now() - began < Duration::from_millis(1500));
            assert_eq!(voters.count().await, 0);

            drop(voters.start(late));
            voters.wait_until_voter(late).await;
            voters.kill(late % 3 + 1).await;
            assert_eq!(voters.count().await, 1);
        });
    }
}

#[test]
fn controllers_that_start_together_need_no_election_timeout() {
    for (seed, is_supervised) in (0..8).zip([true, false].into_iter().cycle()) {
        memory::runtime().unwrap().block_on(async {
            let mut voters = Voters::unstarted(seed, is_supervised);
            let began = voters.client.now();
            for step in 0..3 {
                drop(voters.start((seed as i32 + step) % 3 + 1));
                voters.client.sleep(Duration::from_millis(20)).await;
            }
            voters.register().await;
            assert!(voters.client.now() - began < Duration::from_millis(200), "seed {seed}");
        });
    }
}

#[test]
fn a_controller_that_was_away_while_the_others_began_a_new_log_stops_and_keeps_its_own() {
    memory::runtime().unwrap().block_on(async {
        let mut voters = Voters::new(1).await;
        voters.is_supervised = false;
        voters.count().await;
        voters.wait_for_count(3, 1).await;
        voters.kill(3).await;
        voters.wipe(1).await;
        voters.wipe(2).await;
        (1..=2).for_each(|id| drop(voters.start(id)));
        voters.register().await;

        let before = voters.files(3);
        let error = voters.start(3).await.unwrap().unwrap_err().to_string();
        assert!(error.starts_with("most controllers began a new metadata log"), "{error}");
        assert!(voters.files(3) == before);
    });
}

#[test]
fn the_first_version_of_a_log_line_is_kept() {
    let json = r#"{"term":2,"leader":1,"index":5,"entry":{"proposal":{"basis":3,"records":[{"producer_ids":{"next":1000}}]}}}"#;
    let line = format!("{:08x} {json}\n", crc32c::crc32c(json.as_bytes()));
    let parsed = stored::parse::<stored::LogLine>("log", format!("tercet log 1\n{line}").as_bytes()).unwrap();
    assert_eq!(stored::line(&parsed[0].0), line.as_bytes());
    assert_eq!(stored::later_version("log", b"tercet log 3\n"), Some(3));
    assert!(stored::parse::<stored::LogLine>("log", b"tercet log 3\n").is_err());
}
