//! One run: a fresh cluster and program, an incident or none, the recovery, and the verdict.

mod evidence;
mod processes;
mod recovery;
mod script;

use std::cell::{Cell, Ref, RefCell};
use std::fmt;
use std::time::Duration;

use tercet_admin::Client;
use tercet_api::Error;
use tercet_checker::application::{Ending, judge};
use tercet_host::{Host, Instant};
use tercet_process::program::Target;
use tercet_process::{Shape, Throwaway};
use tercet_shell::commands::Attached;
use tercet_simulator::scenario::ClusterSpec;
use tercet_supervisor::Cluster;
use tercet_text::units;

use self::processes::Started;
use crate::Setup;
use crate::feed::{FAST_PACE, Feed, PACE, SLOW_PACE};
use crate::incident::{Aim, Incident};
use crate::observe::{Activity, Observer};
use crate::report::{RunReport, Timeline, last_requests};

const POLL: Duration = Duration::from_millis(10);
/// How long a run with no fault watches the program at work.
const WATCH: Duration = Duration::from_millis(1500);
const PACE_MAX: Duration = Duration::from_millis(500);
/// On top of the patience, for each second that the program took to start alone. Copies compete for the cores.
const STARTUP_FACTOR: u32 = 8;
/// In the first run. One or two may come from starting and stopping.
const FREQUENT_COMMITS: usize = 4;
/// With Kafka's 50, making these topics would be most of a run's work.
const SMALL_INTERNAL_TOPICS: [(&str, &str); 2] =
    [("offsets.topic.num.partitions", "3"), ("transaction.state.log.num.partitions", "3")];

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// With no fault. The second try for a program that seemed stuck has a slow feed.
    Baseline {
        is_slow: bool,
    },
    /// With no fault, beside another such run. Each counts itself in, and waits for the other.
    Beside(&'a Cell<usize>, &'a Normal),
    Incident(&'a Incident, &'a Normal),
}

/// What the run with no fault showed.
#[derive(Clone, Debug, Default)]
pub struct Normal {
    pub aim: Aim,
    startup: Duration,
    /// Between two fed records, so that it keeps up.
    pace: Duration,
    /// It ends by itself when its work is done.
    is_finite: bool,
    commits_often: bool,
    /// More input did not help it. So it was not waiting for a batch.
    pub was_swamped: bool,
}

/// Why a run has no verdict.
pub enum Halt {
    Interrupted,
    Refused(Error),
    /// The program gave nothing to judge.
    Unusable {
        problem: String,
        last_lines: Vec<String>,
    },
}

struct Run<'a> {
    setup: &'a Setup<'a>,
    purpose: Purpose<'a>,
    cluster: &'a Cluster,
    attached: Attached,
    client: Client,
    target: Target,
    feed: Option<Feed>,
    observer: RefCell<Observer>,
    /// Each start of the program, in order.
    started: RefCell<Vec<Started>>,
    /// From when a process is paused until the incident is over.
    has_zombie: Cell<bool>,
}

/// Leaves no process and no file behind.
pub async fn once(setup: &Setup<'_>, purpose: Purpose<'_>) -> Result<(RunReport, Normal), Halt> {
    if setup.is_interrupted.get() {
        return Err(Halt::Interrupted);
    }
    let throwaway = Throwaway::open(setup.host, shape(setup, purpose), setup.parts).await?;
    let outcome = tokio::select! {
        biased;
        () = setup.is_interrupted.wait_for(|it| *it) => Err(Halt::Interrupted),
        outcome = Box::pin(on_cluster(setup, purpose, &throwaway)) => outcome,
    };
    if let Some(dir) = throwaway.close().await? {
        setup.console.eprintln(format!("The cluster's data stays in {dir}.")).await;
    }
    outcome
}

fn shape(setup: &Setup<'_>, purpose: Purpose<'_>) -> Shape {
    let mut cluster = match purpose {
        Purpose::Incident(incident, _) => incident.scenario.cluster.clone(),
        _ => ClusterSpec { controllers: 1, ..ClusterSpec::default() },
    };
    for (name, value) in SMALL_INTERNAL_TOPICS {
        cluster.settings.overrides.entry(name.to_owned()).or_insert(value.to_owned());
    }
    let mut shape = setup.args.shape.clone().over(&cluster).with_trace_files();
    shape.topic.extend(setup.args.feed.iter().chain(&setup.args.expect).cloned());
    shape
}

async fn on_cluster(
    setup: &Setup<'_>,
    purpose: Purpose<'_>,
    throwaway: &Throwaway,
) -> Result<(RunReport, Normal), Halt> {
    let (target, cluster) = (throwaway.target(throwaway.start().await?)?, throwaway.cluster());
    let (host, attached) = (cluster.host(), Attached::in_process(cluster));
    let [fed, expected] = [&setup.args.feed, &setup.args.expect].map(|it| it.as_ref().map(|topic| topic.name.clone()));
    let feed = fed.as_ref().map(|topic| {
        let partitions = cluster.image().and_then(|image| Some(image.topics.get(topic)?.partitions.len()));
        let pace = match purpose {
            Purpose::Baseline { is_slow } => {
                if is_slow {
                    SLOW_PACE
                } else {
                    PACE
                }
            }
            Purpose::Beside(_, normal) | Purpose::Incident(_, normal) => normal.pace,
        };
        Feed::new(topic, partitions.unwrap_or(1) as i32, pace, host.random_below(u64::MAX))
    });
    let mut activity = Activity::new(fed, expected);
    activity.aim.has_tls = cluster.layout().protocol().has_tls();
    let observer = Observer::new(host.disk().clone(), throwaway.trace_dirs(), activity);
    let (client, observer, (started, has_zombie)) = (attached.client(host), observer.into(), Default::default());
    let run = Run { setup, purpose, cluster, attached, client, target, feed, observer, started, has_zombie };
    let feeding = async {
        match &run.feed {
            Some(feed) => feed.run(&run.client, &setup.templates).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        outcome = run.play() => outcome,
        never = feeding => match never {},
    }
}

impl Run<'_> {
    async fn play(&self) -> Result<(RunReport, Normal), Halt> {
        let began = self.host().now();
        self.start_program()?;
        let is_at_work = self.await_work().await?;
        let at_work = self.host().now();
        let not_fired = match self.purpose {
            Purpose::Incident(..) if !is_at_work => Some("the program ended first".to_owned()),
            Purpose::Incident(incident, normal) => self.cause(incident, normal).await?,
            Purpose::Baseline { .. } | Purpose::Beside(..) => self.watch().await.map(|()| None)?,
        };
        let recovery = self.recover().await?;
        self.check_expected_topic().await?;
        let commits_often = self.activity().commits.len() >= FREQUENT_COMMITS;
        let last_ending = self.stop_program().await?;
        let (history, mut unjudged) = self.evidence(&recovery).await?;
        let judgement = judge(&history);
        unjudged.extend(recovery.unjudged.iter().cloned().chain(judgement.unjudged));

        let (name, title) = match self.purpose {
            Purpose::Incident(incident, _) => (&*incident.name, &*incident.scenario.title),
            _ => (self.name(), "No fault"),
        };
        let report = RunReport {
            name: name.to_owned(),
            title: title.to_owned(),
            fired: matches!(self.purpose, Purpose::Incident(..)) && not_fired.is_none(),
            reason: not_fired,
            error: None,
            recovery_ms: recovery.took.map(units::ms).filter(|_| matches!(self.purpose, Purpose::Incident(..))),
            took_ms: units::ms(self.host().now() - began),
            last_requests: if judgement.findings.is_empty() { Vec::new() } else { last_requests(&history) },
            findings: judgement.findings,
            unjudged,
            notes: self.notes(),
            output: self.output(),
            timeline: Timeline::of(&history, &self.cluster.recent_events(usize::MAX)),
        };
        // A quarter slower than it worked off this run's records.
        let pace = (recovery.caught_up - at_work).mul_f64(1.25) / history.fed.len().max(1) as u32;
        let pace = match self.feed.as_ref().map(|feed| feed.pace.get()) {
            Some(FAST_PACE) => FAST_PACE,
            Some(SLOW_PACE) => pace.clamp(PACE_MAX, SLOW_PACE),
            _ => pace.clamp(PACE, PACE_MAX),
        };
        let committed: i64 = history.committed.values().map(|offsets| offsets.values().sum()).max().unwrap_or(0);
        let done = history.output.as_ref().map_or(committed as usize, |output| output.places.len());
        let was_swamped = pace == FAST_PACE && done < history.fed.len() / 4;
        let (aim, is_finite) = (self.activity().aim.clone(), last_ending == Ending::Exited(0));
        Ok((report, Normal { aim, startup: at_work - began, pace, is_finite, commits_often, was_swamped }))
    }

    /// Waits until the program has shown what an incident is aimed at. `false` if it ends first.
    async fn await_work(&self) -> Result<bool, Halt> {
        let is_at_work = || {
            let aim = &self.activity().aim;
            if let Some(feed) = self.feed.as_ref().filter(|_| aim.input.is_some()) {
                feed.turn(true);
            }
            match self.normal() {
                Some(normal) => aim.covers(&normal.aim),
                None => aim.input.is_some() || aim.output.is_some() && self.feed.is_none(),
            }
        };
        let limit = self.startup_limit();
        self.until(limit, || is_at_work() || self.has_ended()).await?;
        let has_connected = !self.observer.borrow().exchanges().is_empty();
        match self.last_ending() {
            _ if is_at_work() => Ok(true),
            Some(Ending::Exited(1..)) if has_connected => Ok(false),
            Some(Ending::Exited(0)) if self.normal().is_some_and(|it| it.is_finite) => Ok(false),
            Some(Ending::Exited(code)) if has_connected => {
                Err(self.unusable(format!("ended with code {code} before it {}", self.awaited_work())).await)
            }
            Some(Ending::Exited(code)) => {
                Err(self.unusable(format!("ended with code {code} before it connected; {POINT_IT}")).await)
            }
            _ if has_connected => {
                let problem = format!("connected, but {} passed before it {}", units::span(limit), self.awaited_work());
                Err(self.unusable(problem).await)
            }
            _ => {
                let limit = units::span(limit);
                Err(self.unusable(format!("did not connect in {limit}; {POINT_IT}, or raise --patience")).await)
            }
        }
    }

    async fn check_expected_topic(&self) -> Result<(), Halt> {
        let Some(expected) = self.setup.args.expect.as_ref().filter(|_| self.normal().is_none()) else { return Ok(()) };
        let written = self.activity().topics_written.clone();
        match written.first().filter(|_| !written.contains(&expected.name) && !self.has_ended()) {
            Some(other) => {
                let problem =
                    format!("wrote nothing to {}; it writes {other}, so check the name after --expect", expected.name);
                Err(self.unusable(problem).await)
            }
            None => Ok(()),
        }
    }

    /// Completes "before it".
    fn awaited_work(&self) -> String {
        let activity = self.activity();
        let refusal = self.observer.borrow().exchanges().iter().find_map(|it| it.request.refusal.clone());
        match (&self.feed, activity.topics_read.first()) {
            _ if let Some(refusal) = refusal => format!("read or wrote. It was refused: {refusal}"),
            (Some(feed), Some(other)) if activity.aim.input.is_none() => {
                format!("read {}; it reads {other}, so check the name after --feed", feed.topic)
            }
            (Some(feed), None) => format!("read {}; check the name after --feed, or raise --patience", feed.topic),
            _ if self.normal().is_some() => {
                "did what it had done in the first run; try --jobs 1, or raise --patience".to_owned()
            }
            _ => "read or wrote; create the topics that it needs with --topic, or raise --patience".to_owned(),
        }
    }

    async fn watch(&self) -> Result<(), Halt> {
        if let Purpose::Beside(arrived, _) = self.purpose {
            arrived.set(arrived.get() + 1);
            self.until(self.startup_limit(), || arrived.get() > 1).await?;
        }
        let has_ended = self.until(WATCH, || self.has_ended()).await?;
        if has_ended && self.normal().is_none() && self.last_ending() == Some(Ending::Exited(0)) {
            let advice = "an incident needs a program that keeps working, so give it more to do";
            return Err(self
                .unusable(format!("ended within {} of its first read or write; {advice}", units::span(WATCH)))
                .await);
        }
        Ok(())
    }

    /// Polls until `is_met`, and says whether it was in time.
    async fn until(&self, limit: Duration, mut is_met: impl FnMut() -> bool) -> Result<bool, Halt> {
        let began = self.host().now();
        loop {
            self.look()?;
            if is_met() {
                return Ok(true);
            }
            if self.since(began) >= limit {
                return Ok(false);
            }
            self.host().sleep(POLL).await;
        }
    }

    /// The processes come first, so that all the requests of one that has ended are known.
    fn look(&self) -> Result<(), Halt> {
        self.note_exits();
        let caught_up = self.observer.borrow_mut().catch_up(self.host().wall_us());
        Ok(caught_up.map_err(|error| Error::failed(format!("cannot follow the program's requests: {error}")))?)
    }

    fn name(&self) -> &str {
        match self.purpose {
            Purpose::Incident(incident, _) => &incident.name,
            _ => "baseline",
        }
    }

    fn normal(&self) -> Option<&Normal> {
        match self.purpose {
            Purpose::Baseline { .. } => None,
            Purpose::Beside(_, normal) | Purpose::Incident(_, normal) => Some(normal),
        }
    }

    fn startup_limit(&self) -> Duration {
        self.setup.args.patience + self.normal().map_or(Duration::ZERO, |it| it.startup * STARTUP_FACTOR)
    }

    fn activity(&self) -> Ref<'_, Activity> {
        Ref::map(self.observer.borrow(), |observer| &observer.activity)
    }

    fn host(&self) -> &Host {
        self.cluster.host()
    }

    fn since(&self, moment: Instant) -> Duration {
        self.host().now() - moment
    }
}

const POINT_IT: &str = "have it take its brokers from KAFKA_BOOTSTRAP_SERVERS, or put {bootstrap} in its arguments";

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => f.write_str("it was interrupted"),
            Self::Refused(error) => error.fmt(f),
            Self::Unusable { problem, .. } => f.write_str(problem),
        }
    }
}
