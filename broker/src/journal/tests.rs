use tercet_host::memory::World;
use tercet_ids::{LeaderEpoch, Offset};
use tercet_proto::audit::Ack;
use tercet_proto::metadata::Record;

use super::*;

const ORDERS: Uuid = Uuid([1; 16]);

struct Bench {
    disk: Arc<dyn Disk>,
    image: Image,
    journal: Journal,
}

fn on_bench(test: impl FnOnce(Bench)) {
    tercet_host::memory::runtime().unwrap().block_on(async {
        let world = World::new(1);
        let disk = world.host("broker-1", world.disk()).disk().clone();
        disk.create_dir_all(Path::new("/notes")).unwrap();
        let topic_names = [(ORDERS, "orders".to_owned())].into();
        let image = Image { cluster_id: Some(Uuid([9; 16])), topic_names, ..Image::default() };
        let journal = Journal::new(disk.clone(), Some("/notes".into()));
        journal.open();
        test(Bench { journal, disk, image });
    });
}

impl Bench {
    fn note(&self, offset: i64, acks: i8) {
        let (start, end, leader_epoch) = (Offset(offset), Offset(offset + 1), LeaderEpoch(0));
        let (first_ms, last_ms) = (offset, offset);
        let ack = Ack { partition: (ORDERS, 0), leader_epoch, acks, start, end, records: 1, first_ms, last_ms };
        self.journal.note(&self.image, &[Entry::Ack(ack)]);
    }

    fn restart(&mut self) {
        self.journal = Journal::new(self.disk.clone(), Some("/notes".into()));
        self.journal.open();
    }

    fn read(&self) -> audit::Journal {
        audit::Journal::read(&*self.disk, Path::new("/notes")).unwrap()
    }

    fn records(&self) -> i64 {
        self.read().acks.iter().map(|ack| ack.records).sum()
    }

    fn only_file(&self) -> PathBuf {
        let [name] = &self.disk.list(Path::new("/notes")).unwrap()[..] else { panic!("not one file") };
        Path::new("/notes").join(name)
    }

    fn bytes(&self) -> u64 {
        self.disk.stat(&self.only_file()).unwrap().unwrap().size
    }

    fn put(&self, name: &str, content: &[u8]) {
        self.disk.replace(&Path::new("/notes").join(name), content).unwrap();
    }
}

#[test]
fn a_long_run_is_kept_whole_in_a_small_file() {
    on_bench(|bench| {
        (0..100_000).for_each(|offset| bench.note(offset, -1));
        assert_eq!((bench.records(), bench.read().incomplete), (100_000, false));
        assert!(bench.bytes() < GROWTH_BYTES + 1000);
    });
}

#[test]
fn writes_with_holes_between_them_are_all_kept_and_the_newest_exactly() {
    on_bench(|bench| {
        (0..100_000).for_each(|index| bench.note(3 * index, if index % 2 == 0 { 1 } else { -1 }));
        let acks = bench.read().acks;
        assert_eq!((bench.records(), acks.iter().map(|ack| ack.start).min()), (100_000, Some(Offset(0))));
        assert!(acks.iter().rev().take(merge::EXACT_RANGES).all(Ack::is_exact));
        assert!(bench.bytes() < 3 * GROWTH_BYTES);
    });
}

#[test]
fn a_restart_keeps_all_but_deleted_topics_and_counts_a_retry_once() {
    on_bench(|mut bench| {
        [0, 1, 1, 2].into_iter().for_each(|offset| bench.note(offset, -1));
        bench.restart();
        bench.note(3, -1);
        assert_eq!((bench.records(), &*bench.read().topics[&ORDERS].name), (4, "orders"));

        let mut journal = bench.read();
        bench.image.apply(&Record::RemoveTopic { id: ORDERS });
        merge::shrink(&mut journal, &bench.image);
        assert_eq!(journal, audit::Journal::default());
    });
}

#[test]
fn a_changed_byte_or_a_cut_makes_it_incomplete_for_good() {
    on_bench(|mut bench| {
        (0..20).for_each(|offset| bench.note(offset, -1));
        let whole = bench.disk.read(&bench.only_file(), u64::MAX).unwrap();
        for size in 0..whole.len() {
            bench.put("acks.1", &whole[..size]);
            assert!(bench.read().incomplete, "cut to {size} bytes");
        }
        for at in (0..12).chain(14..300) {
            let mut damaged = whole.to_vec();
            damaged[at] ^= 0x40;
            bench.put("acks.1", &damaged);
            assert!(bench.read().incomplete, "byte {at}");
        }
        bench.restart();
        bench.note(20, -1);
        assert!(bench.read().incomplete);
    });
}

#[test]
fn version_1_is_carried_over_with_its_gaps() {
    let entry = |offset: i64| {
        let numbers: [&[u8]; 6] = [&[0; 4], &offset.to_be_bytes(), &2_i32.to_be_bytes(), &[0; 4], &[0xff], &[0; 8]];
        [b"tercet acks 1\n", &ORDERS.0[..], &numbers.concat()].concat()
    };
    for (first, incomplete) in [(0, false), (1, true)] {
        on_bench(|bench| {
            bench.disk.remove_file(&bench.only_file()).unwrap();
            bench.put(&format!("acks.{first}"), &entry(0));
            bench.put(&format!("acks.{}", first + 1), &entry(2));
            assert_eq!((bench.records(), bench.read().incomplete), (4, incomplete));
            bench.note(4, -1);
            assert_eq!((bench.records(), bench.read().incomplete), (5, incomplete));
            assert!(bench.disk.read(&bench.only_file(), u64::MAX).unwrap().starts_with(b"tercet acks 2\n"));
        });
    }
}

#[test]
fn a_later_version_is_left_alone_and_the_broker_says_that_it_noted_nothing() {
    on_bench(|bench| {
        bench.put("acks.0", b"tercet acks 3\nunknown");
        bench.note(0, -1);
        assert!(!bench.journal.is_written());
        assert_eq!(bench.disk.read(&bench.only_file(), u64::MAX).unwrap(), b"tercet acks 3\nunknown"[..]);

        bench.disk.remove_file(&bench.only_file()).unwrap();
        bench.note(1, -1);
        assert!(bench.journal.is_written() && bench.read().incomplete);
    });
}

#[test]
fn a_file_that_is_removed_under_a_running_broker_is_missed() {
    on_bench(|bench| {
        bench.note(0, -1);
        bench.disk.remove_file(&bench.only_file()).unwrap();
        assert!(!bench.journal.is_written());
        bench.note(1, -1);
        assert!(bench.read().incomplete);
    });
}
