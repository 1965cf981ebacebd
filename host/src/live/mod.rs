//! The host that is the operating system.

mod aside;
mod descriptors;
mod disk;
mod grpc;
mod neighbours;
mod tcp;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

pub use disk::LiveDisk;
pub use neighbours::own_ips;
pub use tcp::{LiveNetwork, Ports};

use crate::{Host, Machine};

/// The runtime that a live host runs on. It has one thread: a cluster is seven processes on few
/// cores, and handing work between threads would cost more than it gains.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    descriptors::raise_limit();
    descriptors::reserve();
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4).build()
}

pub fn host(ports: Ports) -> Host {
    host_with_token(ports, None)
}

/// Its calls carry the token, and it answers only calls that do.
pub fn host_with_token(ports: Ports, token: Option<&str>) -> Host {
    host_on(LiveNetwork::new(ports, token))
}

/// Its calls carry the token, and it answers anyone's.
pub fn host_showing_token(ports: Ports, token: Option<&str>) -> Host {
    host_on(LiveNetwork::new(ports, token).answering_anyone())
}

fn host_on(network: LiveNetwork) -> Host {
    Host::new(Arc::new(LiveMachine), Arc::new(LiveDisk), Arc::new(network), rand::random())
}

/// Set by the part of the process that installs its logging.
pub static LOG_FILTER: OnceLock<Box<LogFilter>> = OnceLock::new();
type LogFilter = dyn Fn(&[String]) + Send + Sync;

pub struct LiveMachine;

impl Machine for LiveMachine {
    fn wall_ms(&self) -> i64 {
        epoch_ms(SystemTime::now())
    }

    fn wall_us(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
    }

    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn set_log_filter(&self, directives: &[String]) {
        LOG_FILTER.get().inspect(|set| set(directives));
    }

    fn runtime_aside(&self) -> Option<tokio::runtime::Handle> {
        aside::runtime()
    }
}

fn epoch_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
