//! Clusters of real processes.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tercet_admin::Client;
use tercet_host::live::{self, Ports};

use super::{Process, Ran, Sandbox};

/// An `up --ephemeral`, which ends with the test however the test ends.
pub struct LiveCluster {
    /// Its `dir` is the cluster's.
    pub sandbox: Sandbox,
    pub supervisor: Process,
    /// What `up --json` printed.
    pub summary: Value,
}

impl LiveCluster {
    /// `flags` are those of `up`.
    pub fn start(flags: &str) -> Self {
        let mut sandbox = Sandbox::new();
        let (supervisor, summary) = sandbox.spawn(&format!("up --ephemeral {flags}"));
        sandbox.dir = summary["dir"].as_str().unwrap().into();
        Self { sandbox, supervisor, summary }
    }

    pub fn run(&self, line: &str) -> Ran {
        self.sandbox.run(line)
    }

    pub fn bootstrap(&self) -> &str {
        self.summary["bootstrap"].as_str().unwrap()
    }
}

/// Runs `work` with a Kafka client of the brokers in `bootstrap`.
pub fn with_client<T>(bootstrap: &str, work: impl AsyncFnOnce(&Client) -> T) -> T {
    let addresses = bootstrap.split(',').map(|address| address.parse().unwrap()).collect();
    live::runtime().unwrap().block_on(async { work(&Client::new(&live::host(Ports::Exclusive), addresses)).await })
}

/// The running nodes in what `up --json` or `status --json` printed.
pub fn pids(summary: &Value) -> Vec<u64> {
    let nodes = ["brokers", "controllers"].into_iter().flat_map(|kind| summary[kind].as_array().unwrap());
    nodes.filter_map(|node| node["pid"].as_u64()).collect()
}

pub fn signal(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// An orphan that nobody reaps, as in many containers, has ended all the same.
pub fn is_alive(pid: u64) -> bool {
    let state = if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit(") ").next().unwrap().to_owned()
    } else {
        String::from_utf8(Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout)
            .unwrap()
    };
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}
