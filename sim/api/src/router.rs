//! Serving the operations over HTTP.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, get, on};
use axum::{Json, Router};
use http::header::CONTENT_TYPE;
use http::{Method, Uri};
use tercet_host::Host;

use crate::error::{Error, ErrorKind};
use crate::extract::Parameters;
use crate::faults::ServesFaults;
use crate::openapi;
use crate::operation::{Description, Endpoint, Kind, Route};
use crate::requests::StatusQuery;
use crate::routes::ServesRoutes;
use crate::stream::{self, StreamQuery};
use crate::views::NumberedEvent;

const STREAM: Route =
    Route { kind: Kind::Get, path: "/v1/events/stream", summary: "Events as they happen; Last-Event-ID resumes" };
const METRICS: Route = Route { kind: Kind::Get, path: "/metrics", summary: "Metrics, in Prometheus's format" };

/// Whoever carries the operations out.
pub trait Supervisor: ServesRoutes + ServesFaults + Clone {
    fn host(&self) -> &Host;

    /// In Prometheus's text format.
    fn metrics(&self) -> impl Future<Output = String> + Send;
}

/// The whole API, for anyone who can reach it. Put a [`Guard`](crate::Guard) around it before serving it.
pub fn router<S: Supervisor>(supervisor: S) -> Router {
    let mut router = Router::new().route(STREAM.path, get(stream::events::<S>)).route(METRICS.path, get(metrics::<S>));
    let mut descriptions = vec![
        Description::of::<StreamQuery, NumberedEvent>(STREAM, stream::MEDIA_TYPE),
        Description::of::<StatusQuery, String>(METRICS, "text/plain"),
    ];
    for endpoint in <S as ServesRoutes>::endpoints().into_iter().chain(<S as ServesFaults>::endpoints()) {
        let Route { kind, path, .. } = endpoint.description.route;
        let method = if kind == Kind::Get { MethodFilter::GET } else { MethodFilter::POST };
        descriptions.push(endpoint.description);
        let endpoint = Arc::new(endpoint);
        let handler =
            move |State(supervisor), parameters| async move { answer(&endpoint, supervisor, parameters).await };
        router = router.route(path, on(method, handler));
    }
    let descriptions = Arc::new(descriptions);
    router
        .route("/openapi.json", get(move || async move { Json(openapi::document(&descriptions)) }))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(supervisor)
}

async fn answer<S: Supervisor>(
    endpoint: &Endpoint<S>,
    supervisor: S,
    parameters: Parameters,
) -> Result<axum::response::Response, Error> {
    let serving = (endpoint.serve)(supervisor.clone(), parameters);
    let json = match endpoint.description.route.kind {
        Kind::Get | Kind::Post => serving.await?,
        Kind::Change => {
            let task = supervisor.host().spawn(serving);
            task.await.map_err(|_| Error::unavailable("the supervisor is shutting down"))??
        }
    };
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}

async fn metrics<S: Supervisor>(State(supervisor): State<S>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], supervisor.metrics().await)
}

async fn not_found(uri: Uri) -> Error {
    let message = format!("there is nothing at {}; try GET /v1/status, or /openapi.json for all paths", uri.path());
    Error::new(ErrorKind::NotFound, message)
}

async fn wrong_method(method: Method, uri: Uri) -> Error {
    let message = format!("{} does not take {method}; the Allow header says what it does take", uri.path());
    Error::new(ErrorKind::MethodNotAllowed, message)
}
