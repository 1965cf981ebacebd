//! The brokers on which new partitions may be placed.

use tercet_placement::{Placer, UsableBroker};
use tercet_proto::metadata::Image;

/// Leaves out the brokers that are in a controlled shutdown.
pub fn placer(image: &Image) -> Placer<'_> {
    let usable = image.brokers.values().filter(|broker| broker.fenced || !broker.in_controlled_shutdown);
    Placer::new(usable.map(|it| UsableBroker { id: it.id, rack: it.rack.as_deref(), fenced: it.fenced }))
}
