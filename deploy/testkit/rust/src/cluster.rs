use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};

use crate::error::{must, text};
use crate::security::split_users;
use crate::{BrokerId, Error};

/// How long an answer may take, on top of the wait that was asked for.
const PATIENCE: Duration = Duration::from_secs(120);

/// A running cluster, which ends when this is dropped, or with this process at the latest.
///
/// Dropped by a panic, it first prints its recent events and keeps its data.
#[derive(Debug)]
pub struct Cluster {
    binary: OsString,
    supervisor: Child,
    ready: Value,
    pub(crate) wait_timeout: Duration,
}

impl Cluster {
    /// Starts three brokers and three controllers on free ports.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts a cluster with any flags of `tercet up`, such as `--set=min.insync.replicas=1`.
    #[track_caller]
    pub fn start_with(flags: &[&str]) -> Self {
        must(Self::try_start(flags))
    }

    /// As [`Self::start_with`], but it does not panic.
    pub fn try_start(flags: &[&str]) -> Result<Self, Error> {
        let binary = env::var_os("TERCET_BIN").filter(|name| !name.is_empty()).unwrap_or_else(|| "tercet".into());
        let mut up = Command::new(&binary);
        let (flags, users) = split_users(flags);
        up.args(["up", "--ephemeral", "--json"]).args(flags);
        up.envs((!users.is_empty()).then(|| ("TERCET_USERS", users.join("\n"))));
        up.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut supervisor = up.spawn().map_err(|error| {
            let advice = "install Tercet as its docs/deployment.md says, or set TERCET_BIN to the binary";
            Error::new("not_installed", format!("cannot find {} ({error}): {advice}", Path::new(&binary).display()))
        })?;
        let stderr = supervisor.stderr.take().expect("it is piped");
        let errors = thread::spawn(|| io::read_to_string(stderr).unwrap_or_default());

        let mut line = String::new();
        let read = BufReader::new(supervisor.stdout.as_mut().expect("it is piped")).read_line(&mut line);
        let ready: Value = read.ok().and_then(|_| serde_json::from_str(&line).ok()).unwrap_or_default();
        if ready["control"].is_string() {
            return Ok(Self { binary, supervisor, ready, wait_timeout: Duration::from_secs(30) });
        }
        let _ = supervisor.wait();
        Err(Error::new("failed", format!("tercet did not start: {}{line}", errors.join().unwrap_or_default())))
    }

    /// A client's `bootstrap.servers`.
    pub fn bootstrap(&self) -> &str {
        self.ready["bootstrap"].as_str().unwrap_or_default()
    }

    /// The address of the control API.
    pub fn control_url(&self) -> &str {
        self.ready["control"].as_str().unwrap_or_default()
    }

    /// Where the data is.
    pub fn dir(&self) -> &Path {
        Path::new(self.ready["dir"].as_str().unwrap_or_default())
    }

    /// Sets how long each wait may last, which starts as 30 seconds.
    #[must_use]
    pub fn with_wait_timeout(mut self, timeout: Duration) -> Self {
        self.wait_timeout = timeout;
        self
    }

    /// Any GET of the control API, such as `replicas?topic=orders`.
    pub fn get(&self, route: &str) -> Result<Value, Error> {
        self.request("GET", route, "")
    }

    /// Any POST of the control API, such as `why`.
    pub fn post(&self, route: &str, body: Value) -> Result<Value, Error> {
        self.request("POST", route, &body.to_string())
    }

    fn request(&self, method: &str, route: &str, body: &str) -> Result<Value, Error> {
        let answer = self.exchange(method, route, body);
        match answer.map_err(|error| Error::new("unreachable", format!("the cluster did not answer: {error}")))? {
            (true, answer) => Ok(answer),
            (false, answer) => Err(Error::refusal(&answer["error"])),
        }
    }

    /// Whether it succeeded, and the answer. In HTTP/1.0 that is never chunked, and ends with the connection.
    fn exchange(&self, method: &str, route: &str, body: &str) -> io::Result<(bool, Value)> {
        let host = self.control_url().trim_start_matches("http://");
        let token = self.ready["token"].as_str().map(|token| format!("Authorization: Bearer {token}\r\n"));
        let request = format!(
            "{method} /v1/{route} HTTP/1.0\r\nHost: {host}\r\n{}Content-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n{body}",
            token.unwrap_or_default(),
            body.len(),
        );
        let mut stream = TcpStream::connect(host)?;
        stream.set_read_timeout(Some(wait_in(&request).saturating_add(PATIENCE)))?;
        stream.write_all(request.as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        let succeeded = head.split(' ').nth(1).is_some_and(|status| status.starts_with('2'));
        Ok((succeeded, serde_json::from_str(body)?))
    }

    /// Runs a `tercet` command on this cluster, and returns what it printed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        let output = Command::new(&self.binary).arg("--dir").arg(self.dir()).args(args).output();
        let output = output.expect("the binary that started the cluster should still run");
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "tercet {} failed: {stderr}{stdout}", args.join(" "));
        stdout.into_owned()
    }

    /// Creates a topic, from a name or a [`Topic`]. If it exists already, it must match all that is set.
    #[track_caller]
    pub fn create_topic(&self, topic: impl Into<Topic>) {
        must(self.post("topics", topic.into().0));
    }

    /// Seals the active segment of every replica.
    #[track_caller]
    pub fn roll(&self, topic: &str) {
        must(self.post("roll", json!({"topic": topic})));
    }

    /// Makes one pass of the cleaner on every replica.
    #[track_caller]
    pub fn compact(&self, topic: &str) {
        must(self.post("compact", json!({"topic": topic})));
    }

    /// Applies retention on every replica.
    #[track_caller]
    pub fn retain(&self, topic: &str) {
        must(self.post("retain", json!({"topic": topic})));
    }

    /// Ages all that is stored, and lets retention and the cleaner catch up.
    #[track_caller]
    pub fn warp(&self, by: Duration) {
        must(self.post("warp", json!({"by_ms": by.as_millis()})));
    }

    /// Keeps the data, and returns the recent events and where the data is. A test that fails by returning an
    /// error, which `drop` cannot see, can print this.
    pub fn post_mortem(&self) -> String {
        match self.post("keep", json!({})) {
            Ok(_) => format!("{}Tercet's data is kept in {}", self.recent_events(), self.dir().display()),
            Err(error) => format!("Tercet has no events to show: {error}"),
        }
    }

    /// As a failed test prints them.
    pub fn recent_events(&self) -> String {
        match self.get("events/summary") {
            Ok(summary) => format!("Tercet's recent events:\n{}", text(&summary["text"])),
            Err(error) => format!("Tercet has no events to show: {error}\n"),
        }
    }
}

/// The `timeout_ms` in a request's query or body.
fn wait_in(request: &str) -> Duration {
    let (_, rest) = request.split_once("timeout_ms").unwrap_or_default();
    let digits = rest.trim_start_matches(['"', ':', '=']).split(|it: char| !it.is_ascii_digit()).next();
    Duration::from_millis(digits.and_then(|it| it.parse().ok()).unwrap_or_default())
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.post_mortem());
        }
        // This first closes its standard input, which is what ends it.
        let _ = self.supervisor.wait();
    }
}

/// A topic to create. What is not set takes the cluster's default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Topic(Value);

impl Topic {
    /// A topic of this name.
    pub fn new(name: &str) -> Self {
        Self(json!({"name": name}))
    }

    /// How many partitions it has.
    pub fn partitions(mut self, count: u32) -> Self {
        self.0["partitions"] = count.into();
        self
    }

    /// How many replicas each partition has.
    pub fn replication_factor(mut self, count: u16) -> Self {
        self.0["replication_factor"] = count.into();
        self
    }

    /// Each partition's brokers, leader first.
    pub fn assignment(mut self, brokers: &[&[BrokerId]]) -> Self {
        self.0["assignment"] = json!(brokers);
        self
    }

    /// A topic setting.
    pub fn config(mut self, key: &str, value: impl ToString) -> Self {
        self.0["configs"][key] = value.to_string().into();
        self
    }
}

impl From<&str> for Topic {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
