//! Which of the page's requests does what.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::CONTENT_DISPOSITION;
use serde::Deserialize;
use serde_json::{Value, json};
use tercet_api::{Error, Params};
use tercet_host::{Host, Task};
use tercet_simulator::cluster;
use tercet_simulator::scenario::Scenario;
use tercet_supervisor::Cluster;
use tokio::sync::Semaphore;

use super::sessions::Sessions;
use super::{Catalogue, Opening, Recording, Request, Showing, page};

/// Each takes a core while it is played.
const RECORDINGS_AT_ONCE: usize = 4;

pub enum Site {
    Live(Cluster),
    Play(Box<Catalogue>),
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
        .route("/playground/recording", post(recording))
        .route("/playground/export", post(export))
        .route("/playground/open", post(open))
        .route("/playground/ask", post(ask))
        .route("/playground/close", post(close))
        .with_state(Arc::new(Server { site, sessions, recording_slots: Semaphore::new(RECORDINGS_AT_ONCE), _expiry }))
}

impl Server {
    fn scenario(&self, name: &str) -> Result<Scenario, Error> {
        match &self.site {
            Site::Live(_) => Err(Error::invalid("this is a live cluster; for scenarios, run `tercet play`")),
            Site::Play(catalogue) => catalogue.scenario(name),
        }
    }

    async fn recording(&self, Showing { scenario: name, seed }: Showing) -> Result<Recording, Error> {
        let scenario = self.scenario(&name)?;
        let _slot = self.recording_slots.acquire().await;
        cluster::aside(move || Recording::make(&name, &scenario, scenario.seed(seed))).await?
    }
}

async fn hello(State(server): Shared) -> Answer {
    Ok(Json(match &server.site {
        Site::Live(cluster) => {
            let bootstrap = cluster.layout().bootstrap();
            json!({ "mode": "live", "start": null, "scenarios": [], "paths": [], "bootstrap": bootstrap })
        }
        Site::Play(catalogue) => catalogue.hello()?,
    }))
}

async fn recording(State(server): Shared, Params(showing): Params<Showing>) -> Result<Json<Recording>, Error> {
    server.recording(showing).await.map(Json)
}

async fn export(State(server): Shared, Params(showing): Params<Showing>) -> Result<impl IntoResponse, Error> {
    Ok(([(CONTENT_DISPOSITION, "attachment")], Html(page::export(&server.recording(showing).await?))))
}

async fn open(State(server): Shared, Params(opening): Params<Opening>) -> Answer {
    let scenario = opening.scenario.as_ref().map(|name| server.scenario(name)).transpose()?;
    let session = match &server.site {
        Site::Live(cluster) => server.sessions.open_live(cluster)?,
        Site::Play(_) => server.sessions.open_virtual(opening, scenario).await?,
    };
    Ok(Json(json!({ "session": session })))
}

#[derive(Deserialize)]
struct Asking {
    session: String,
    request: Request,
}

async fn ask(State(server): Shared, Params(Asking { session, request }): Params<Asking>) -> Answer {
    server.sessions.ask(&session, request).await.map(Json)
}

#[derive(Deserialize)]
struct Closing {
    session: String,
}

async fn close(State(server): Shared, Params(Closing { session }): Params<Closing>) -> Json<Value> {
    server.sessions.close(&session);
    Json(json!({}))
}
