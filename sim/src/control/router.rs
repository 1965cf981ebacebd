//! Which path does what.

use std::future::Future;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::CONTENT_TYPE;
use http::{Method, Uri};
use tercet_proto::logs::Chore;

use super::extract::Params;
use super::requests::Nothing;
use super::*;
use crate::cluster::Cluster;

type Answer<T> = Result<Json<T>, Error>;

/// The whole API, for anyone who can reach it. Put [`loopback_only`] around it before serving it.
pub fn router(cluster: Cluster) -> Router {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/replicas", get(replicas))
        .route("/v1/events", get(events))
        .route("/v1/stall", post(stall))
        .route("/v1/kill", post(kill))
        .route("/v1/stop", post(stop))
        .route("/v1/start", post(start))
        .route("/v1/heal", post(heal))
        .route("/v1/roll", post(roll))
        .route("/v1/compact", post(compact))
        .route("/v1/retain", post(retain))
        .route("/v1/warp", post(warp))
        .route("/v1/why", post(why))
        .route("/v1/wait/healthy", post(wait_healthy))
        .route("/v1/wait/isr", post(wait_isr))
        .route("/v1/wait/leader", post(wait_leader))
        .route("/v1/wait/high-watermark", post(wait_high_watermark))
        .route("/v1/wait/log-start", post(wait_log_start))
        .route("/v1/wait/group", post(wait_group))
        .route("/v1/wait/lag", post(wait_lag))
        .route("/v1/evict", post(evict))
        .route("/v1/keep", post(keep))
        .route("/v1/shutdown", post(shutdown))
        .route("/metrics", get(metrics))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(cluster)
}

async fn status(State(cluster): State<Cluster>, _: Params<Nothing>) -> Json<Status> {
    Json(cluster.status().await)
}

async fn replicas(State(cluster): State<Cluster>, Params(query): Params<ReplicasQuery>) -> Answer<TopicReplicas> {
    cluster.replicas(&query.topic).await.map(Json)
}

async fn events(State(cluster): State<Cluster>, Params(query): Params<EventsQuery>) -> Json<EventPage> {
    Json(cluster.events(query).await)
}

async fn stall(State(cluster): State<Cluster>, Params(request): Params<StallRequest>) -> Answer<Injected> {
    to_the_end(cluster, |cluster| async move { cluster.stall(request).await }).await
}

async fn kill(State(cluster): State<Cluster>, Params(request): Params<TargetRequest>) -> Answer<Injected> {
    to_the_end(cluster, |cluster| async move { cluster.kill(&request.target).await }).await
}

async fn stop(State(cluster): State<Cluster>, Params(request): Params<TargetRequest>) -> Answer<Injected> {
    to_the_end(cluster, |cluster| async move { cluster.stop(&request.target).await }).await
}

async fn start(State(cluster): State<Cluster>, Params(request): Params<TargetRequest>) -> Answer<Healed> {
    to_the_end(cluster, |cluster| async move { cluster.start(&request.target).await }).await
}

async fn heal(State(cluster): State<Cluster>, Params(request): Params<HealRequest>) -> Answer<Healed> {
    to_the_end(cluster, |cluster| async move { cluster.heal(request).await }).await
}

async fn roll(State(cluster): State<Cluster>, Params(request): Params<TopicRequest>) -> Answer<Changes> {
    to_the_end(cluster, |cluster| async move { cluster.tidy(&request.topic, Chore::Roll).await }).await
}

async fn compact(State(cluster): State<Cluster>, Params(request): Params<TopicRequest>) -> Answer<Changes> {
    to_the_end(cluster, |cluster| async move { cluster.tidy(&request.topic, Chore::Compact).await }).await
}

async fn retain(State(cluster): State<Cluster>, Params(request): Params<TopicRequest>) -> Answer<Changes> {
    to_the_end(cluster, |cluster| async move { cluster.tidy(&request.topic, Chore::Retain).await }).await
}

async fn warp(State(cluster): State<Cluster>, Params(request): Params<WarpBy>) -> Answer<Changes> {
    to_the_end(cluster, |cluster| async move { cluster.warp(request).await }).await
}

async fn why(State(cluster): State<Cluster>, Params(question): Params<Question>) -> Answer<Explanation> {
    cluster.why(question).await.map(Json)
}

async fn wait_healthy(State(cluster): State<Cluster>, Params(request): Params<WaitHealthy>) -> Answer<Waited> {
    cluster.wait_healthy(request).await.map(Json)
}

async fn wait_isr(State(cluster): State<Cluster>, Params(request): Params<WaitIsr>) -> Answer<Waited> {
    cluster.wait_isr(request).await.map(Json)
}

async fn wait_leader(State(cluster): State<Cluster>, Params(request): Params<WaitLeader>) -> Answer<Waited> {
    cluster.wait_leader(request).await.map(Json)
}

async fn wait_high_watermark(State(cluster): State<Cluster>, Params(request): Params<WaitOffset>) -> Answer<Reached> {
    cluster.wait_high_watermark(request).await.map(Json)
}

async fn wait_log_start(State(cluster): State<Cluster>, Params(request): Params<WaitOffset>) -> Answer<Reached> {
    cluster.wait_log_start(request).await.map(Json)
}

async fn wait_group(State(cluster): State<Cluster>, Params(request): Params<WaitGroup>) -> Answer<GroupSettled> {
    cluster.wait_group(request).await.map(Json)
}

async fn wait_lag(State(cluster): State<Cluster>, Params(request): Params<WaitLag>) -> Answer<Lag> {
    cluster.wait_lag(request).await.map(Json)
}

async fn evict(State(cluster): State<Cluster>, Params(request): Params<Evict>) -> Answer<Evicted> {
    cluster.evict(request).await.map(Json)
}

async fn keep(State(cluster): State<Cluster>, _: Params<Nothing>) -> Json<Kept> {
    cluster.keep();
    Json(Kept { dir: cluster.layout().dir.display().to_string() })
}

async fn shutdown(State(cluster): State<Cluster>, _: Params<Nothing>) -> Json<ShuttingDown> {
    cluster.request_shutdown();
    Json(ShuttingDown { pid: cluster.layout().pid })
}

async fn metrics(State(cluster): State<Cluster>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], cluster.metrics().await)
}

async fn not_found(uri: Uri) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is nothing at {}; try GET /v1/status", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Error {
    let message = format!("{} does not take {method}; the Allow header says what it does take", uri.path());
    Error::new(ErrorKind::MethodNotAllowed, message)
}

/// Runs a change as a task of its own, so that a caller who hangs up does not leave it half made.
async fn to_the_end<T, F>(cluster: Cluster, change: impl FnOnce(Cluster) -> F) -> Answer<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Error>> + Send + 'static,
{
    let task = cluster.host().spawn(change(cluster.clone()));
    task.await.map_err(|_| Error::unavailable("the supervisor is shutting down"))?.map(Json)
}
