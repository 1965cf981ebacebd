//! The playground's server. The page is in `web/`, where `api.d.ts` describes what the two say to each other.
//!
//! A scenario is played once, to a [`film`], which the page then plays and rewinds by itself. A [`session`]
//! is a pair of terminals on a cluster: the live one, or a virtual one whose time the page moves.

mod anatomy;
mod film;
mod lane;
pub mod page;
mod routes;
mod segment;
mod session;
mod sessions;

pub use film::Film;
pub use routes::{Site, router};
