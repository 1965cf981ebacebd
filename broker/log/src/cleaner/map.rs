//! The last offset of each key, in bounded memory.
//!
//! As in Kafka, a key is known only by a 128-bit digest, so each takes 24 bytes however long it is.
//! The digest is salted anew for each pass, so no producer can make two keys collide.

use siphasher::sip128::SipHasher13;
use tercet_ids::Offset;

/// Shards grow one at a time, so that growing never holds two copies of the whole map.
const SHARDS_MAX: usize = 256;
const SHARD_SLOTS_MIN: usize = 16 << 10;
const FIRST_SLOTS: usize = 16;

type Digest = [u64; 2];

/// The key is new, and there is no room for it.
#[derive(Debug, PartialEq)]
pub(crate) struct Full;

pub(crate) struct OffsetMap {
    salted: SipHasher13,
    shards: Vec<Shard>,
    shard_slots_max: usize,
}

/// A table with linear probing, which always has a free slot once it has any.
#[derive(Clone, Default)]
struct Shard {
    slots: Vec<Slot>,
    keys: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    digest: Digest,
    offset: Offset,
}

const FREE: Slot = Slot { digest: [0; 2], offset: Offset(-1) };

impl OffsetMap {
    /// It takes one key however small `bytes_max` is, so every pass gets further.
    pub fn new(bytes_max: usize, salt: [u8; 16]) -> Self {
        let slots = (bytes_max / size_of::<Slot>()).max(2);
        let shards = (slots / SHARD_SLOTS_MIN).clamp(1, SHARDS_MAX);
        let salted = SipHasher13::new_with_key(&salt);
        Self { salted, shards: vec![Shard::default(); shards], shard_slots_max: slots / shards }
    }

    pub fn digest(&self, key: &[u8]) -> Digest {
        self.salted.hash(key).as_u64().into()
    }

    /// Brings the slots of many keys into the processor's cache side by side, which takes far less
    /// time than meeting each miss in turn.
    pub fn warm(&self, digests: impl Iterator<Item = Digest>) {
        let home = |digest: Digest| {
            let slots = &self.shards[scaled(digest[0], self.shards.len())].slots;
            let place = scaled(digest[1], slots.len());
            // A probe often runs on into the next line of the cache.
            slots.get(place).map_or(0, |slot| slot.digest[0]) ^ slots.get(place + 2).map_or(0, |slot| slot.digest[1])
        };
        std::hint::black_box(digests.map(home).fold(0, u64::wrapping_add));
    }

    /// Gives the offset that the key had before.
    pub fn put(&mut self, digest: Digest, offset: Offset) -> Result<Option<Offset>, Full> {
        let shard = scaled(digest[0], self.shards.len());
        let (shard, slots_max) = (&mut self.shards[shard], self.shard_slots_max);
        if shard.keys >= shard.slots.len() * 3 / 4 && shard.slots.len() < slots_max {
            shard.grow((shard.slots.len() * 2).max(FIRST_SLOTS).min(slots_max));
        }
        let place = shard.place_of(digest);
        let before = Offset::from_wire(shard.slots[place].offset.0);
        if before.is_none() {
            if shard.keys >= keys_in(slots_max) {
                return Err(Full);
            }
            shard.keys += 1;
        }
        shard.slots[place] = Slot { digest, offset };
        Ok(before)
    }

    pub fn get(&self, key: &[u8]) -> Option<Offset> {
        let digest = self.digest(key);
        let shard = Some(&self.shards[scaled(digest[0], self.shards.len())]).filter(|shard| shard.keys > 0)?;
        Offset::from_wire(shard.slots[shard.place_of(digest)].offset.0)
    }

    /// The share of its bound that is in use. It is full at 0.9.
    pub fn utilization(&self) -> f64 {
        let keys: usize = self.shards.iter().map(|shard| shard.keys).sum();
        keys as f64 / (self.shard_slots_max * self.shards.len()) as f64
    }
}

/// A number below `count`, without a division.
fn scaled(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

/// Beyond nine tenths, probes grow long.
fn keys_in(slots: usize) -> usize {
    slots * 9 / 10
}

impl Shard {
    /// The slot that has `digest`, or else the free one where it belongs.
    fn place_of(&self, digest: Digest) -> usize {
        let mut place = scaled(digest[1], self.slots.len());
        while self.slots[place].offset != FREE.offset && self.slots[place].digest != digest {
            place = if place + 1 == self.slots.len() { 0 } else { place + 1 };
        }
        place
    }

    fn grow(&mut self, slots: usize) {
        let old = std::mem::replace(&mut self.slots, vec![FREE; slots]);
        for slot in old.into_iter().filter(|slot| slot.offset != FREE.offset) {
            let place = self.place_of(slot.digest);
            self.slots[place] = slot;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_held(map: &OffsetMap) -> usize {
        map.shards.iter().map(|shard| shard.slots.capacity() * size_of::<Slot>()).sum()
    }

    #[test]
    fn it_grows_as_needed_and_stops_at_its_bound() {
        for (bound, least) in [(48, 1), (2400, 90), (2 << 20, 76_000)] {
            let mut map = OffsetMap::new(bound, [7; 16]);
            assert_eq!((bytes_held(&map), map.get(b"")), (0, None));
            let keys = (0_i64..).take_while(|&key| map.put(map.digest(&key.to_be_bytes()), Offset(key)).is_ok()).count()
                as i64;
            assert!(keys >= least && bytes_held(&map) <= bound && map.utilization() <= 0.9, "{bound}: {keys}");
            assert!((0..keys).all(|key| map.get(&key.to_be_bytes()) == Some(Offset(key))));
            assert_eq!(map.put(map.digest(&[0; 8]), Offset(keys)), Ok(Some(Offset(0))), "a known key needs no room");
        }
    }
}
