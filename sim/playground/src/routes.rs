//! Which of the page's requests does what.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::CONTENT_DISPOSITION;
use serde::Deserialize;
use serde_json::{Value, json};
use tercet_api::{Error, ErrorKind, Params};
use tercet_host::{Host, Task};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_simulator::scenario::library::Entry;
use tercet_simulator::scenario::{Scenario, library};
use tercet_supervisor::Cluster;
use tokio::sync::Semaphore;

use super::session::{Session, TerminalName};
use super::sessions::Sessions;
use super::{Recording, page, segment};

/// Each takes a core while it is played.
const RECORDINGS_AT_ONCE: usize = 4;

pub enum Site {
    Live(Cluster),
    /// With the name of the scenario to begin with, which may be a file of the user's.
    Play(Option<Box<(String, Scenario)>>),
}

struct Server {
    site: Site,
    sessions: Arc<Sessions>,
    recording_slots: Semaphore,
    _expiry: Task<std::convert::Infallible>,
}

type Shared = State<Arc<Server>>;
type Answer = Result<Json<Value>, Error>;

/// Put a guard around it before serving it.
pub fn router(host: &Host, site: Site) -> Router {
    let sessions = Arc::new(Sessions::new(host));
    let (expiring, rng) = (sessions.clone(), host.clone());
    let _expiry = host.spawn_owned(async move { expiring.expire().await });
    Router::new()
        .route("/", get(async move || page::index(tercet_ids::Uuid::from_random(rng.random_bytes()))))
        .route("/playground/hello", get(hello))
        .route("/playground/recording", get(recording))
        .route("/playground/export", get(export))
        .route("/playground/open", post(open))
        .route("/playground/tick", post(tick))
        .route("/playground/enter", post(enter))
        .route("/playground/interrupt", post(interrupt))
        .route("/playground/complete", post(complete))
        .route("/playground/segment", post(inspect))
        .route("/playground/save", post(save))
        .route("/playground/close", post(close))
        .with_state(Arc::new(Server { site, sessions, recording_slots: Semaphore::new(RECORDINGS_AT_ONCE), _expiry }))
}

impl Server {
    /// Never a path: a link must not be able to name a file.
    fn scenario(&self, name: &str) -> Result<Scenario, Error> {
        match &self.site {
            Site::Live(_) => Err(Error::invalid("this is a live cluster; for scenarios, run `tercet play`")),
            Site::Play(Some(own)) if own.0 == name => Ok(own.1.clone()),
            Site::Play(_) => library::find(name)?.scenario(),
        }
    }

    async fn recording(&self, Showing { scenario: name, seed }: Showing) -> Result<Recording, Error> {
        let scenario = self.scenario(&name)?;
        let _slot = self.recording_slots.acquire().await;
        Recording::make(&name, &scenario, scenario.seed(seed)).await
    }
}

async fn hello(State(server): Shared) -> Answer {
    Ok(Json(match &server.site {
        Site::Live(cluster) => {
            json!({ "mode": "live", "start": null, "scenarios": [], "bootstrap": cluster.layout().bootstrap() })
        }
        Site::Play(start) => {
            let start = start.as_deref();
            let own = start.iter().filter(|(name, _)| library::find(name).is_err());
            let own = own.map(|(name, scenario)| Entry::new("Your file", name, scenario));
            let scenarios: Vec<Entry> = own.chain(library::catalogue()?.iter().cloned()).collect();
            let start = start.map(|(name, _)| name);
            json!({ "mode": "play", "start": start, "scenarios": scenarios, "bootstrap": null })
        }
    }))
}

#[derive(Deserialize)]
struct Showing {
    scenario: String,
    seed: Option<u64>,
}

async fn recording(State(server): Shared, Params(showing): Params<Showing>) -> Result<Json<Recording>, Error> {
    server.recording(showing).await.map(Json)
}

async fn export(State(server): Shared, Params(showing): Params<Showing>) -> Result<impl IntoResponse, Error> {
    Ok(([(CONTENT_DISPOSITION, "attachment")], Html(page::export(&server.recording(showing).await?))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    scenario: Option<String>,
    #[serde(default)]
    lines: usize,
    seed: Option<u64>,
}

async fn open(State(server): Shared, Params(Opening { scenario, lines, seed }): Params<Opening>) -> Answer {
    let scenario = scenario.map(|name| server.scenario(&name)).transpose()?;
    let session = match &server.site {
        Site::Live(cluster) => server.sessions.open_live(cluster)?,
        Site::Play(_) => {
            let scenario = scenario.unwrap_or_else(|| Scenario { title: "Free play".into(), ..Scenario::default() });
            let seed = scenario.seed(seed);
            server.sessions.open_virtual(scenario, seed, lines).await?
        }
    };
    Ok(Json(json!({ "session": session })))
}

/// A request to a session.
#[derive(Deserialize)]
struct To<T> {
    session: String,
    #[serde(flatten)]
    rest: T,
}

#[derive(Deserialize)]
struct Tick {
    advance_ms: f64,
    after: u64,
}

async fn tick(State(server): Shared, Params(To { session: id, rest }): Params<To<Tick>>) -> impl IntoResponse {
    let advance = Duration::from_millis(rest.advance_ms as u64);
    let ticked = server.sessions.with(&id, async move |session| session.tick(advance, rest.after).await).await;
    if ticked.as_ref().is_err_and(|error| error.kind == ErrorKind::Failed) {
        server.sessions.close(&id);
    }
    ticked.map(Json)
}

#[derive(Deserialize)]
struct Typing {
    terminal_name: TerminalName,
    #[serde(default)]
    line: String,
}

async fn enter(State(server): Shared, Params(To { session, rest }): Params<To<Typing>>) -> Answer {
    server.sessions.with(&session, async move |session| session.enter(rest.terminal_name, rest.line)).await?;
    Ok(Json(json!({})))
}

async fn interrupt(State(server): Shared, Params(To { session, rest }): Params<To<Typing>>) -> Answer {
    let interrupt = async move |session: Arc<Session>| {
        session.terminal_name(rest.terminal_name).interrupt();
        Ok(json!({}))
    };
    server.sessions.with(&session, interrupt).await.map(Json)
}

#[derive(Deserialize)]
struct Before {
    before: String,
}

async fn complete(State(server): Shared, Params(To { session, rest }): Params<To<Before>>) -> impl IntoResponse {
    let terminal_name = TerminalName::Terminal;
    server
        .sessions
        .with(&session, async move |session| Ok(session.terminal_name(terminal_name).complete(&rest.before)))
        .await
        .map(Json)
}

#[derive(Deserialize)]
struct Place {
    broker: BrokerId,
    partition: TopicPartition,
    base_offset: Offset,
    from: u64,
}

async fn inspect(State(server): Shared, Params(To { session, rest }): Params<To<Place>>) -> impl IntoResponse {
    let Place { broker, partition, base_offset, from } = rest;
    let page = server.sessions.with(&session, move |session| async move {
        segment::inspect(&session, broker, &partition, base_offset, from).await
    });
    page.await.map(Json)
}

#[derive(Deserialize)]
struct Nothing {}

async fn save(State(server): Shared, Params(To { session, .. }): Params<To<Nothing>>) -> Answer {
    Ok(Json(json!({ "file": server.sessions.with(&session, async |session| session.save()).await? })))
}

async fn close(State(server): Shared, Params(To { session, .. }): Params<To<Nothing>>) -> Json<Value> {
    server.sessions.close(&session);
    Json(json!({}))
}
