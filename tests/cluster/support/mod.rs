//! What the tests share.
//!
//! Prefer [`simulate`], which takes no real time and repeats exactly. Use a [`LiveCluster`] for what
//! needs real processes or sockets, and a bare [`Sandbox`] to run `up` and `down` by hand.

mod http;
mod live;
mod log_files;
mod records;
mod sandbox;

use std::time::{Duration, Instant};

pub use http::{Http, metric};
pub use live::{LiveCluster, is_alive, pids, signal, with_client};
pub use log_files::LogFiles;
pub use records::{read_all, texts, write_keyed, write_once};
pub use sandbox::{Process, Sandbox, copy_dir, files_under};
use serde_json::Value;
pub use tercet_simulator::cluster::{Ran, Setup, VirtualCluster};

/// Generous, since tests share few cores.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Plays `story` on a virtual cluster of three brokers and three controllers.
pub fn simulate<T>(seed: u64, story: impl AsyncFnOnce(&VirtualCluster) -> T) -> T {
    Setup::new(seed).play(story).unwrap_or_else(|error| panic!("seed {seed} did not start: {error:#?}"))
}

/// Plays `story` on a virtual cluster where `orders-0` has the replicas 1, 2 and 3.
pub fn with_orders(story: impl AsyncFnOnce(&VirtualCluster)) {
    simulate(1, async |cluster| {
        cluster.run("topics --create --topic orders").await.ok();
        story(cluster).await;
    });
}

/// Runs commands that are separated by `; `, each of which must succeed.
pub async fn run_all(cluster: &VirtualCluster, lines: &str) {
    for line in lines.split("; ") {
        cluster.run(line).await.ok();
    }
}

/// Waits for something outside any cluster, where there is no event to wait on.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// On one line, with single spaces, so that a phrase is found wherever it was wrapped.
pub fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Assertions on a command that has run, live or virtually.
pub trait Outcome {
    /// It succeeded. Returns its standard output.
    fn ok(self) -> String;
    fn json(self) -> Value;
    /// It succeeded, and its standard error has each of `parts`.
    fn warns(self, parts: &[&str]);
    /// It exited with `code`, and its standard error has each of `parts`.
    fn fails(self, code: u8, parts: &[&str]);
}

impl Outcome for Ran {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, 0, "\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    fn json(self) -> Value {
        let stdout = self.ok();
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in {stdout:?}"))
    }

    #[track_caller]
    fn warns(self, parts: &[&str]) {
        self.fails(0, parts);
    }

    #[track_caller]
    fn fails(self, code: u8, parts: &[&str]) {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "{part:?} is not in:\n{}", self.stderr);
        }
    }
}
