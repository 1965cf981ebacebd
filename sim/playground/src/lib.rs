//! The playground's server. The page is in `web/`, where `api.d.ts` describes what the two say to each other.
//!
//! A scenario is played once, to a [`recording`], which the page then plays and rewinds by itself. A [`session`]
//! is a pair of terminals on a cluster: the live one, or a virtual one whose time the page moves.

mod anatomy;
pub mod page;
mod recording;
mod routes;
mod segment;
mod session;
mod sessions;
mod terminal_job;

pub use recording::Recording;
pub use routes::{Site, router};
