//! Replication between brokers: followers fetch, leaders serve them, and the controller is told
//! who keeps up.

mod fetcher;
mod fetchers;
mod messages;
mod proposals;
mod serve;
mod throttle;

pub(crate) use fetchers::Fetchers;
pub(crate) use proposals::{Proposals, send_proposals};
pub(crate) use serve::{Sessions, locate, serve_fetch};
pub(crate) use throttle::Throttle;

use tercet_ids::Uuid;

/// A partition by topic id, which a re-created topic of the same name does not share.
type Key = (Uuid, i32);
