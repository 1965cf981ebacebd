//! What drives a cluster: the supervisor, its control API, and the commands that use it.
//!
//! [`cluster`], [`control`] and [`commands`] reach the world only through a host, and so are written
//! once. [`live`] runs them over real processes, and [`simulated`] on one thread from one seed.

mod backoff;
pub mod cluster;
pub mod commands;
pub mod control;
pub mod live;
mod playground;
pub mod scenario;
pub mod seam;
pub mod simulated;
pub mod terminal;
pub mod trial;
