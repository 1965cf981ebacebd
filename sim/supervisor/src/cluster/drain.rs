//! Planning the reassignments that take every replica off some brokers.

use std::collections::BTreeMap;

use tercet_api::Error;
use tercet_ids::BrokerId;
use tercet_placement::{UsableBroker, replacement};
use tercet_proto::metadata::{Image, Partition};
use tercet_proto::pb::{Move, Replicas};
use tercet_text::counted;

/// Only the leaving replicas move, each keeping its place in the list. A move that is under way is built on.
pub(super) fn plan(image: &Image, leaving: &[BrokerId]) -> Result<Vec<Move>, Error> {
    let staying = image.brokers.values().filter(|broker| !leaving.contains(&broker.id));
    let staying =
        Vec::from_iter(staying.map(|it| UsableBroker { id: it.id, rack: it.rack.as_deref(), fenced: it.fenced }));
    let mut loads: BTreeMap<BrokerId, usize> = BTreeMap::new();
    image.partitions().flat_map(|(_, _, state)| target(state)).for_each(|id| *loads.entry(id).or_default() += 1);

    let mut moves = Vec::new();
    for (topic, partition, state) in image.partitions() {
        let (before, mut after) = (target(state), target(state));
        for place in (0..before.len()).filter(|&place| leaving.contains(&before[place])) {
            let new = replacement(&staying, &after, |id| loads.get(&id).copied().unwrap_or(0)).ok_or_else(|| {
                let left = counted(staying.iter().filter(|it| !it.fenced).count() as u64, "running broker");
                Error::unavailable(format!(
                    "{}-{partition} has {}, and would have only {left} for them; first `add-broker`, or `heal`",
                    topic.name,
                    counted(before.len() as u64, "replica"),
                ))
            })?;
            let rack_of = |id| image.brokers.get(&id).and_then(|it| it.rack.as_deref());
            let sharing = |id| after.iter().filter(|&&it| !leaving.contains(&it) && rack_of(it) == rack_of(id)).count();
            if let Some(better) = staying.iter().find(|it| !after.contains(&it.id) && sharing(it.id) < sharing(new)) {
                return Err(Error::unavailable(format!(
                    "{}-{partition} stays spread over the racks only on broker-{}, which is not running; first `heal`, \
                     or add a broker to its rack",
                    topic.name, better.id
                )));
            }
            *loads.entry(new).or_default() += 1;
            after[place] = new;
        }
        if after != before {
            let target = Some(Replicas { brokers: after.iter().map(|id| id.0).collect() });
            moves.push(Move { topic: topic.name.clone(), partition, target });
        }
    }
    Ok(moves)
}

fn target(state: &Partition) -> Vec<BrokerId> {
    state.replicas.iter().copied().filter(|id| !state.removing.contains(id)).collect()
}
