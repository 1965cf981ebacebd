use std::collections::BTreeMap;
use std::path::Path;

use tercet_host::disk::Open;
use tercet_host::memory::{self, MemoryDisk, World};
use tercet_host::{Address, Disk};
use tercet_proto::events::Events;
use tercet_proto::node::{NodeId, StatusRequest};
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
}

fn address(id: i32) -> Address {
    Address::new(format!("controller-{id}"), 1)
}

impl Voters {
    async fn new(seed: u64) -> Self {
        let world = World::new(seed);
        let disks = (1..=3).map(|id| (id, world.disk())).collect();
        let client = world.host("client", world.disk());
        let mut voters = Self { world, client, disks, running: BTreeMap::new(), broker_epoch: -1 };
        (1..=3).for_each(|id| drop(voters.start(id)));
        let registration = RegisterBrokerRequest {
            cluster_id: CLUSTER.to_bytes(),
            client_address: "client:1".into(),
            rpc_address: "client:2".into(),
            ..RegisterBrokerRequest::default()
        };
        voters.broker_epoch = voters.ask(&registration).await.broker_epoch;
        voters
    }

    fn start(&mut self, id: i32) -> tercet_host::JoinHandle<Result<(), Error>> {
        let host = self.world.host(&address(id).host, self.disks[&id].clone());
        let config = ControllerConfig {
            id: ControllerId(id),
            is_vouched_for: true,
            cluster_id: Some(CLUSTER),
            dir: "/quorum".into(),
            listen: address(id),
            controllers: (1..=3).map(|id| (ControllerId(id), address(id))).collect(),
            settings: Default::default(),
        };
        let events = Events::new(&host, NodeId::Controller(config.id));
        self.running.insert(id, host.clone());
        host.spawn(crate::run(host.clone(), config, events, Arc::default()))
    }

    async fn power_cut(&mut self, id: i32) {
        self.running.remove(&id).unwrap().kill();
        self.client.sleep(Duration::from_millis(1)).await;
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
            let status = rpc::call(&self.client, &address(id), &StatusRequest { with_image: true }, LIMIT).await;
            if status.is_ok_and(|status| status.image.unwrap().next_producer_id.0 == count * 1000) {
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
        voters.power_cut(3).await;
        voters.disks.insert(3, voters.world.disk());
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
fn the_first_version_of_a_log_line_is_kept() {
    let json = r#"{"term":2,"leader":1,"index":5,"entry":{"proposal":{"basis":3,"records":[{"producer_ids":{"next":1000}}]}}}"#;
    let line = format!("{:08x} {json}\n", crc32c::crc32c(json.as_bytes()));
    let parsed = stored::parse::<stored::LogLine>("log", format!("tercet log 1\n{line}").as_bytes()).unwrap();
    assert_eq!(stored::line(&parsed[0].0), line.as_bytes());
    assert_eq!(stored::later_version("log", b"tercet log 2\n"), Some(2));
    assert!(stored::parse::<stored::LogLine>("log", b"tercet log 2\n").is_err());
}
