//! What stands behind the playground. The page is in `web/`, where `api.d.ts` describes what the two say to each other.
//!
//! A scenario is played once, to a [`Recording`], which the page then plays and rewinds by itself. A session is the
//! page's terminals on a cluster: the live one, or a virtual one whose time the page moves. The [`router`] serves
//! these from the binary, and the `tercet-browser` crate from within a browser.

mod anatomy;
mod catalogue;
pub mod page;
mod recording;
mod routes;
mod script;
mod segment;
mod session;
mod sessions;
mod virtual_session;

pub use catalogue::Catalogue;
pub use recording::{Recording, Showing};
pub use routes::{Site, router};
pub use session::Request;
pub use virtual_session::{Opening, VirtualSession};
