//! The built-in terminal: a small shell on a cluster's brokers, live or virtual.
//!
//! It never starts a program, writes a file, reads outside the log roots or connects to anything but
//! its own cluster. Tools and commands need not know that: the host they are given can do no more.

mod builtins;
mod complete;
mod confined;
mod execute;
mod files;
mod meter;
mod program;
mod syntax;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

pub use complete::Completion;
use confined::Confined;
use execute::Scope;
use files::Files;
use futures_util::future::BoxFuture;
use meter::Meter;
use tercet_admin::{Console, Interrupt};
use tercet_host::Host;
use tercet_host::memory::World;
use tercet_host::sync::Watch;
use tercet_ids::BrokerId;
use tercet_supervisor::{LogRoot, VirtualRoot};
use tercet_text::printable;

use crate::commands::{Attached, Loads, Look};

/// Of standard output and error together. Beyond it the line is ended.
pub const OUTPUT_BYTES_MAX: usize = 1 << 20;
pub const LINE_BYTES_MAX: usize = 64 << 10;
pub const HISTORY_LINES_MAX: usize = 1000;
const PIPED_BYTES_MAX: usize = 256 << 20;
const STAGES_MAX: usize = 16;
const GLOB_MATCHES_MAX: usize = 4096;
const SSH_DEPTH_MAX: usize = 16;

const HOME: &str = "/var/lib/kafka/data";
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// One session. Its background loads end when it is dropped.
pub struct Terminal {
    session: Session,
    location: Location,
}

/// What all the commands of a line share.
struct Session {
    host: Host,
    cluster: Attached,
    loads: Loads,
    loads_host: Confined,
    /// With each line's number.
    history: VecDeque<(u64, String)>,
}

/// Where you are, and how you got there. Each command of a pipeline has a copy.
#[derive(Clone)]
struct Location {
    place: Place,
    /// Where `exit` leads back to, last first.
    behind: Vec<Place>,
    /// How many of those belong to the caller of `ssh HOST COMMAND`.
    floor: usize,
    has_exited: bool,
    /// Of the last command.
    code: u8,
}

#[derive(Clone)]
struct Place {
    broker: BrokerId,
    files: Files,
    /// For `cd -`.
    previous_dir: PathBuf,
}

impl Terminal {
    pub fn new(host: &Host, cluster: &Attached) -> Self {
        let first = cluster.brokers().pop_first().map(|(id, broker)| Place::new(id, broker.log_root));
        let place = first.unwrap_or_else(|| {
            Place::new(BrokerId(1), Arc::new(VirtualRoot { disk: World::new(0).disk(), path: HOME.into() }))
        });
        let loads_host = Confined::new(host, cluster, place.files.clone());
        let (host, cluster) = (host.clone(), cluster.clone());
        Self {
            session: Session { host, cluster, loads: Loads::default(), loads_host, history: VecDeque::new() },
            location: Location { place, behind: Vec::new(), floor: 0, has_exited: false, code: 0 },
        }
    }

    /// Runs a line and returns its exit code. It ends early at an interrupt of the console, or when it is dropped.
    pub fn run<'a>(&'a mut self, line: &'a str, console: &'a Console, look: Look) -> BoxFuture<'a, u8> {
        Box::pin(async move {
            self.remember(line);
            self.location.has_exited = false;
            self.location.code = match syntax::parse(line) {
                Ok(list) if list.is_empty() => return 0,
                Ok(list) => self.run_list(&list, console, look).await,
                Err(mistake) => {
                    console.eprintln(format!("error: {mistake}")).await;
                    2
                }
            };
            self.location.code
        })
    }

    async fn run_list(&mut self, list: &[syntax::Pipeline], console: &Console, look: Look) -> u8 {
        let (meter, stop) = (&Meter::default(), &Watch::new(None));
        let (stdout, stderr) = (meter.showing(&console.stdout), meter.showing(&console.stderr));
        let metered = Console { stdin: console.stdin.clone(), stdout, stderr };
        let scope = Scope { session: &self.session, console: metered, look, meter, stop, unread: Arc::default() };
        let interrupted = console.stdin.catch_interrupt();
        let mut running = scope.run(list, &mut self.location);
        let (code, interrupt) = tokio::select! {
            biased;
            interrupt = interrupted => (None, Some(interrupt)),
            () = meter.exceeded() => (None, Some(Interrupt::Terminate)),
            code = &mut running => (Some(code), None),
        };
        if code.is_none() {
            stop.set(interrupt);
            running.await;
        }
        // A prompt would overwrite an unfinished line, such as the ^C that a screen shows.
        if console.stdout.is_terminal() && (meter.is_mid_line() || interrupt == Some(Interrupt::CtrlC)) {
            let _ = console.print("\n").await;
        }
        if let Some(excess) = meter.excess() {
            let gap = if meter.is_mid_line() && !console.stdout.is_terminal() { "\n" } else { "" };
            console.eprintln(format!("{gap}error: {excess}")).await;
            return 1;
        }
        code.or(interrupt.map(|interrupt| interrupt as u8)).unwrap_or(1)
    }

    fn remember(&mut self, line: &str) {
        let history = &mut self.session.history;
        if !line.trim().is_empty() && line.len() <= LINE_BYTES_MAX {
            history.push_back((history.back().map_or(1, |(number, _)| number + 1), line.trim().to_owned()));
            history.drain(..history.len().saturating_sub(HISTORY_LINES_MAX));
        }
    }

    /// As in `broker-1:/var/lib/kafka/data$ `.
    pub fn prompt(&self) -> String {
        let Place { broker, files, .. } = &self.location.place;
        printable(&format!("broker-{broker}:{}$ ", files.cwd.display()))
    }

    /// What the last word of `before_cursor` could become.
    pub fn complete(&self, before_cursor: &str) -> Completion {
        complete::complete(before_cursor, &self.session, &self.location.place.files)
    }

    /// Whether the last line ran `exit` with no `ssh` to leave.
    pub fn has_exited(&self) -> bool {
        self.location.has_exited
    }
}

/// Finds mistakes of syntax, names and flags without running anything. The error is one sentence.
pub fn check(line: &str) -> Result<(), String> {
    let list = syntax::parse(line).map_err(|mistake| mistake.to_string())?;
    program::check(&list, 0).map_err(|misuse| printable(&misuse.message))
}

/// The words of all of a line's commands, without their quotes. A line with a mistake has none.
pub fn words(line: &str) -> Vec<String> {
    let stages = syntax::parse(line).into_iter().flatten().flat_map(|pipeline| pipeline.stages);
    stages.flat_map(|stage| stage.words).map(|word| word.text).collect()
}

/// Whether the text stops inside quotes, or after a backslash, `|`, `&&` or `||`, so that the next line belongs to it.
pub fn is_unfinished(line: &str) -> bool {
    matches!(syntax::parse(line), Err(syntax::Mistake::Unfinished(_)))
}

/// Whether a word of the line, and not only a comment, holds `symbol`.
pub fn has_in_a_word(line: &str, symbol: char) -> bool {
    let stages = syntax::parse(line).into_iter().flatten().flat_map(|pipeline| pipeline.stages);
    stages.flat_map(|stage| stage.words).any(|word| word.text.contains(symbol))
}

impl Location {
    fn files(&self) -> Files {
        self.place.files.clone()
    }

    fn enter(&mut self, broker: BrokerId, cluster: &Attached) -> Result<(), String> {
        let missing = || format!("there is no broker-{broker}; `hosts` lists the brokers");
        let root = cluster.log_root(broker).ok_or_else(missing)?;
        if self.behind.len() >= SSH_DEPTH_MAX {
            return Err(program::too_deep());
        }
        self.behind.push(std::mem::replace(&mut self.place, Place::new(broker, root)));
        Ok(())
    }

    fn leave(&mut self) {
        let may_go_back = self.behind.len() > self.floor;
        match self.behind.pop_if(|_| may_go_back) {
            Some(place) => self.place = place,
            None => self.has_exited = true,
        }
    }
}

impl Place {
    fn new(broker: BrokerId, root: Arc<dyn LogRoot>) -> Self {
        Self { broker, files: Files { root, cwd: HOME.into() }, previous_dir: HOME.into() }
    }
}
