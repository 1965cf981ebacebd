//! The properties that a cluster must keep, and the judging of them. It is handed evidence, and gathers none.
//!
//! There are two kinds of evidence. An [`audit`] has what the brokers noted, and is what `check` runs. A [`Checker`]
//! has what clients saw, and takes in audits too. Both find lost writes by the rule in `kept.rs`.
//!
//! [`application`] judges the other side: what a user's program did with a cluster.

pub mod application;
pub mod audit;
mod clients;
mod fnv;
mod kept;
mod property;

pub use clients::{Checker, Groups, Part, Seen, Transactions};
pub use fnv::Fnv;
pub use property::{Property, Violation};
