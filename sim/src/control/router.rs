//! Which path does what.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use http::header::CONTENT_TYPE;
use http::{Method, Uri};
use tercet_proto::logs::Chore;

use super::requests::Nothing;
use super::routes::{Routes, openapi};
use super::stream::{self, StreamQuery};
use super::*;
use crate::cluster::Cluster;

const GET: Method = Method::GET;
const POST: Method = Method::POST;

/// The whole API, for anyone who can reach it. Put a [`Guard`] around it before serving it.
pub fn router(cluster: Cluster) -> Router {
    let (router, operations) = routes().finish();
    let operations = Arc::new(operations);
    router
        .route("/openapi.json", get(move || async move { Json(openapi(&operations)) }))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(cluster)
}

#[rustfmt::skip]
fn routes() -> Routes {
    Routes::default()
        .ask(GET, "/v1/status", "Nodes, partitions and faults",
            |c: Cluster, _: Nothing| async move { Ok(c.status().await) })
        .ask(GET, "/v1/replicas", "A topic's replicas side by side",
            |c: Cluster, r: ReplicasQuery| async move { c.replicas(&r.topic).await })
        .ask(GET, "/v1/faults", "The faults in force", |c: Cluster, _: Nothing| async move { Ok(c.faults().await) })
        .ask(GET, "/v1/events", "A page of events, as a long poll",
            |c: Cluster, r| async move { c.events(r).await })
        .ask(GET, "/v1/events/summary", "The recent events that best explain a failure",
            |c: Cluster, r| async move { Ok(c.event_summary(r)) })
        .change("/v1/topics", "Create a topic, unless it exists",
            |c: Cluster, r| async move { c.create_topic(r).await })
        .change("/v1/stall", "Stop a broker fetching", |c: Cluster, r| async move { c.stall(r).await })
        .change("/v1/kill", "SIGKILL", |c: Cluster, r| async move { c.take_down(r, FaultKind::Kill).await })
        .change("/v1/stop", "Controlled shutdown", |c: Cluster, r| async move { c.stop(r).await })
        .change("/v1/pause", "SIGSTOP", |c: Cluster, r| async move { c.pause(r).await })
        .change("/v1/powercut", "Kill, losing unsynced bytes", |c: Cluster, r| async move { c.powercut(r).await })
        .change("/v1/wipe", "Kill a node, losing its disk",
            |c: Cluster, r| async move { c.take_down(r, FaultKind::Wipe).await })
        .change("/v1/cut", "Silence a link", |c: Cluster, r| async move { c.cut(r).await })
        .change("/v1/isolate", "Cut a node from all other nodes", |c: Cluster, r| async move { c.isolate(r).await })
        .change("/v1/slow", "Slow a link", |c: Cluster, r| async move { c.slow(r).await })
        .change("/v1/disk", "Fill, fail or slow a disk", |c: Cluster, r| async move { c.spoil_disk(r).await })
        .change("/v1/rule", "Interfere with clients' requests", |c: Cluster, r| async move { c.rule(r).await })
        .change("/v1/start", "Start a node again",
            |c: Cluster, r: TargetRequest| async move { c.start(&r.target).await })
        .change("/v1/resume", "SIGCONT", |c: Cluster, r: TargetRequest| async move { c.resume(&r.target).await })
        .change("/v1/heal", "Lift one fault, or all", |c: Cluster, r| async move { c.heal(r).await })
        .change("/v1/evict", "Expire a group's members", |c: Cluster, r| async move { c.evict(r).await })
        .ask(POST, "/v1/check", "Find lost records and diverged replicas",
            |c: Cluster, r| async move { c.check(r).await })
        .change("/v1/roll", "Seal active segments",
            |c: Cluster, r: TopicRequest| async move { c.tidy(&r.topic, Chore::Roll).await })
        .change("/v1/compact", "Run the cleaner",
            |c: Cluster, r: TopicRequest| async move { c.tidy(&r.topic, Chore::Compact).await })
        .change("/v1/retain", "Apply retention",
            |c: Cluster, r: TopicRequest| async move { c.tidy(&r.topic, Chore::Retain).await })
        .change("/v1/warp", "Age all that is stored", |c: Cluster, r| async move { c.warp(r).await })
        .ask(POST, "/v1/why", "Why each segment is still there", |c: Cluster, r| async move { c.why(r).await })
        .ask(POST, "/v1/wait/healthy", "Until all is well", |c: Cluster, r| async move { c.wait_healthy(r).await })
        .ask(POST, "/v1/wait/isr", "Until an ISR is so", |c: Cluster, r| async move { c.wait_isr(r).await })
        .ask(POST, "/v1/wait/leader", "Until there is a leader", |c: Cluster, r| async move { c.wait_leader(r).await })
        .ask(POST, "/v1/wait/high-watermark", "Until it has reached an offset",
            |c: Cluster, r| async move { c.wait_high_watermark(r).await })
        .ask(POST, "/v1/wait/log-start", "Until it has reached an offset",
            |c: Cluster, r| async move { c.wait_log_start(r).await })
        .ask(POST, "/v1/wait/group", "Until a group is stable", |c: Cluster, r| async move { c.wait_group(r).await })
        .ask(POST, "/v1/wait/lag", "Until a group's lag is low", |c: Cluster, r| async move { c.wait_lag(r).await })
        .ask(POST, "/v1/wait/hits", "Until a fault has acted", |c: Cluster, r| async move { c.wait_hits(r).await })
        .ask(POST, "/v1/keep", "Keep an ephemeral cluster's directory", keep)
        .ask(POST, "/v1/shutdown", "End the cluster", shutdown)
        .add::<StreamQuery, NumberedEvent>(GET, "/v1/events/stream", "Events as they happen; Last-Event-ID resumes",
            stream::MEDIA_TYPE, get(stream::events))
        .add::<Nothing, String>(GET, "/metrics", "Metrics, in Prometheus's format", "text/plain", get(metrics))
}

async fn keep(cluster: Cluster, _: Nothing) -> Result<Kept, Error> {
    cluster.keep();
    Ok(Kept { dir: cluster.layout().dir.display().to_string() })
}

async fn shutdown(cluster: Cluster, _: Nothing) -> Result<ShuttingDown, Error> {
    cluster.request_shutdown();
    Ok(ShuttingDown { pid: cluster.layout().pid })
}

async fn metrics(State(cluster): State<Cluster>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], cluster.metrics().await)
}

async fn not_found(uri: Uri) -> Error {
    let message = format!("there is nothing at {}; try GET /v1/status, or /openapi.json for all paths", uri.path());
    Error::new(ErrorKind::NotFound, message)
}

async fn wrong_method(method: Method, uri: Uri) -> Error {
    let message = format!("{} does not take {method}; the Allow header says what it does take", uri.path());
    Error::new(ErrorKind::MethodNotAllowed, message)
}
