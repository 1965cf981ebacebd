//! A session with a virtual cluster of its own, whose time stands still between requests.

use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{self, LocalBoxFuture};
use serde::Deserialize;
use serde_json::Value;
use tercet_api::Error;
use tercet_host::sync::Watch;
use tercet_shell::commands::Look;
use tercet_simulator::cluster::{self, VirtualCluster};
use tercet_simulator::scenario::{AT_MAX, Observer, PlayEvent, Player, Scenario};
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};

use super::script::Script;
use super::session::{Replay, Request, Session, Typed};

type Job = (Request, oneshot::Sender<Result<Value, Error>>);

/// All that a virtual cluster's state follows from. A link carries it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Opening {
    /// `None` for free play.
    pub scenario: Option<String>,
    seed: Option<u64>,
    /// How many of the scenario's lines to type.
    lines: usize,
    /// Whether the last of those is ended at `until_ms`, for a look at the files as they then are.
    cuts_short: bool,
    typed: Vec<Typed>,
    until_ms: u64,
}

pub struct VirtualSession {
    jobs: mpsc::UnboundedSender<Job>,
    /// The cluster, and whatever serves `jobs` on it. It ends only with an error.
    serving: LocalBoxFuture<'static, Error>,
    runtime: Runtime,
}

impl VirtualSession {
    /// `scenario` is the one that `opening` names. Call this, and [`Self::answer`], outside any async runtime.
    pub fn open(opening: Opening, scenario: Option<Scenario>) -> Result<Self, Error> {
        if opening
            .typed
            .iter()
            .map(|(at_ms, ..)| at_ms)
            .chain([&opening.until_ms])
            .any(|&ms| Duration::from_millis(ms) > AT_MAX)
        {
            return Err(Error::invalid("a link replays 20 hours at most; open free play, and start afresh"));
        }
        let scenario = scenario.unwrap_or_else(|| Scenario { title: "Free play".into(), ..Scenario::default() });
        let seed = scenario.seed(opening.seed);
        let prologue = Scenario { seed: Some(seed), ..scenario.until(opening.lines) };
        let (jobs, received) = mpsc::unbounded_channel();
        let serving = async move {
            let served =
                prologue.run_virtually(seed, async |cluster| serve(cluster, &prologue, opening, received).await);
            served.await.err().unwrap_or_else(ended)
        };
        Ok(Self { jobs, serving: serving.boxed_local(), runtime: cluster::runtime()? })
    }

    pub fn answer(&mut self, request: Request) -> Result<Value, Error> {
        let (reply, answer) = oneshot::channel();
        let outcome = self.runtime.block_on(async {
            let _ = self.jobs.send((request, reply));
            tokio::select! {
                biased;
                error = &mut self.serving => Err(error),
                Ok(answer) = answer => Ok(answer),
            }
        });
        outcome.inspect_err(|_| self.serving = async { ended() }.boxed_local())?
    }
}

impl Drop for VirtualSession {
    /// What the cluster holds expects its runtime when it is dropped.
    fn drop(&mut self) {
        let _entered = self.runtime.enter();
        self.serving = future::pending().boxed_local();
    }
}

fn ended() -> Error {
    Error::failed("this virtual cluster has ended; reload the page")
}

async fn serve(
    cluster: &VirtualCluster,
    prologue: &Scenario,
    opening: Opening,
    mut jobs: mpsc::UnboundedReceiver<Job>,
) {
    let (host, until) = (cluster.host(), Duration::from_millis(opening.until_ms));
    let (began, mut player) = (host.now(), Player::new(host, cluster.attached(), Look::default()));
    let typed = Watch::new(0);
    let cut = async {
        typed.wait_for(|&count| count == opening.lines).await;
        host.sleep_until(began + until).await;
        host.idle().await;
    };
    let mut counter = Counter(&typed);
    tokio::select! {
        biased;
        _ = player.type_all(prologue, &mut counter) => {}
        () = cut, if opening.cuts_short => {}
    }
    host.idle().await;
    let session = Session::new(cluster.supervisor(), host, player.into_terminals(), began);
    let mut session =
        session.on_virtual_time(Script::new(prologue.clone()), Replay { typed: opening.typed.into(), until });
    while let Some((request, reply)) = jobs.recv().await {
        let _ = reply.send(session.answer(request).await);
    }
}

/// Counts the lines that are typed.
struct Counter<'a>(&'a Watch<usize>);

impl Observer for Counter<'_> {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        self.0.update(|count| *count += usize::from(matches!(event, PlayEvent::Typed(_))));
        ControlFlow::Continue(())
    }
}
