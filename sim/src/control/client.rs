//! The control API's client.

use std::fmt::Write;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use bytes::Bytes;
use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tercet_host::Host;
use tower::ServiceExt;

use super::error::Failure;
use super::requests::Nothing;
use super::*;
use crate::cluster::Cluster;

/// How long the supervisor has for a question, beyond any wait that was asked for.
const ANSWER_LIMIT: Duration = Duration::from_secs(20);
/// Longer than the limits that the supervisor itself sets on a change.
const CHANGE_LIMIT: Duration = Duration::from_secs(150);

#[derive(Clone)]
pub struct Control {
    host: Host,
    transport: Arc<dyn Transport>,
}

impl Control {
    pub fn new(host: Host, transport: Arc<dyn Transport>) -> Self {
        Self { host, transport }
    }

    /// A client that hands its requests to the same routes without a socket.
    pub fn in_process(cluster: &Cluster) -> Self {
        Self::new(cluster.host().clone(), Arc::new(InProcess(router(cluster.clone()))))
    }

    pub async fn status(&self) -> Result<Status, Error> {
        self.send(Method::GET, "/v1/status", Bytes::new(), ANSWER_LIMIT).await
    }

    pub async fn faults(&self) -> Result<FaultList, Error> {
        self.send(Method::GET, "/v1/faults", Bytes::new(), ANSWER_LIMIT).await
    }

    pub async fn replicas(&self, topic: &str) -> Result<TopicReplicas, Error> {
        self.send(Method::GET, &format!("/v1/replicas?topic={}", escape(topic)), Bytes::new(), ANSWER_LIMIT).await
    }

    pub async fn events(&self, query: &EventsQuery) -> Result<EventPage, Error> {
        let EventsQuery { after, wait_ms, tail, topic, group, node, r#type } = query;
        let mut uri = format!("/v1/events?after={after}&wait_ms={wait_ms}");
        let tail = &tail.map(|tail| tail.to_string());
        for (name, value) in [("tail", tail), ("topic", topic), ("group", group), ("node", node), ("type", r#type)] {
            uri.extend(value.as_deref().map(|value| format!("&{name}={}", escape(value))));
        }
        self.send(Method::GET, &uri, Bytes::new(), wait_limit(Some(*wait_ms))).await
    }

    pub async fn stall(&self, request: &StallRequest) -> Result<Injected, Error> {
        self.post("/v1/stall", request, CHANGE_LIMIT).await
    }

    pub async fn kill(&self, request: &NodeFaultRequest) -> Result<Injected, Error> {
        self.post("/v1/kill", request, CHANGE_LIMIT).await
    }

    pub async fn stop(&self, request: &NodeFaultRequest) -> Result<Injected, Error> {
        self.post("/v1/stop", request, CHANGE_LIMIT).await
    }

    pub async fn pause(&self, request: &NodeFaultRequest) -> Result<Injected, Error> {
        self.post("/v1/pause", request, CHANGE_LIMIT).await
    }

    pub async fn powercut(&self, request: &PowercutRequest) -> Result<Injected, Error> {
        self.post("/v1/powercut", request, CHANGE_LIMIT).await
    }

    pub async fn wipe(&self, request: &NodeFaultRequest) -> Result<Injected, Error> {
        self.post("/v1/wipe", request, CHANGE_LIMIT).await
    }

    pub async fn isolate(&self, request: &NodeFaultRequest) -> Result<Injected, Error> {
        self.post("/v1/isolate", request, CHANGE_LIMIT).await
    }

    pub async fn cut(&self, request: &CutRequest) -> Result<Injected, Error> {
        self.post("/v1/cut", request, CHANGE_LIMIT).await
    }

    pub async fn slow(&self, request: &SlowRequest) -> Result<Injected, Error> {
        self.post("/v1/slow", request, CHANGE_LIMIT).await
    }

    pub async fn disk(&self, request: &DiskRequest) -> Result<Injected, Error> {
        self.post("/v1/disk", request, CHANGE_LIMIT).await
    }

    pub async fn rule(&self, request: &RuleRequest) -> Result<Injected, Error> {
        self.post("/v1/rule", request, CHANGE_LIMIT).await
    }

    pub async fn resume(&self, request: &TargetRequest) -> Result<Healed, Error> {
        self.post("/v1/resume", request, CHANGE_LIMIT).await
    }

    pub async fn start(&self, request: &TargetRequest) -> Result<Healed, Error> {
        self.post("/v1/start", request, CHANGE_LIMIT).await
    }

    pub async fn heal(&self, request: &HealRequest) -> Result<Healed, Error> {
        self.post("/v1/heal", request, CHANGE_LIMIT).await
    }

    pub async fn roll(&self, request: &TopicRequest) -> Result<Changes, Error> {
        self.post("/v1/roll", request, TIDY_LIMIT + CHANGE_LIMIT).await
    }

    pub async fn compact(&self, request: &TopicRequest) -> Result<Changes, Error> {
        self.post("/v1/compact", request, TIDY_LIMIT + CHANGE_LIMIT).await
    }

    pub async fn retain(&self, request: &TopicRequest) -> Result<Changes, Error> {
        self.post("/v1/retain", request, TIDY_LIMIT + CHANGE_LIMIT).await
    }

    pub async fn warp(&self, request: &WarpBy) -> Result<Changes, Error> {
        self.post("/v1/warp", request, TIDY_LIMIT + CHANGE_LIMIT).await
    }

    pub async fn why(&self, question: &Question) -> Result<Explanation, Error> {
        self.post("/v1/why", question, ANSWER_LIMIT).await
    }

    pub async fn wait_healthy(&self, request: &WaitHealthy) -> Result<Waited, Error> {
        self.post("/v1/wait/healthy", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_isr(&self, request: &WaitIsr) -> Result<Waited, Error> {
        self.post("/v1/wait/isr", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_leader(&self, request: &WaitLeader) -> Result<Waited, Error> {
        self.post("/v1/wait/leader", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_high_watermark(&self, request: &WaitOffset) -> Result<Reached, Error> {
        self.post("/v1/wait/high-watermark", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_log_start(&self, request: &WaitOffset) -> Result<Reached, Error> {
        self.post("/v1/wait/log-start", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_group(&self, request: &WaitGroup) -> Result<GroupSettled, Error> {
        self.post("/v1/wait/group", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_lag(&self, request: &WaitLag) -> Result<Lag, Error> {
        self.post("/v1/wait/lag", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn wait_hits(&self, request: &WaitHits) -> Result<HitsReached, Error> {
        self.post("/v1/wait/hits", request, wait_limit(request.timeout_ms)).await
    }

    pub async fn check(&self, request: &CheckRequest) -> Result<Checked, Error> {
        self.post("/v1/check", request, TIDY_LIMIT).await
    }

    pub async fn evict(&self, request: &Evict) -> Result<Evicted, Error> {
        self.post("/v1/evict", request, CHANGE_LIMIT).await
    }

    pub async fn shutdown(&self) -> Result<ShuttingDown, Error> {
        self.post("/v1/shutdown", &Nothing {}, ANSWER_LIMIT).await
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize, limit: Duration) -> Result<T, Error> {
        let body = serde_json::to_vec(body).map_err(|error| Error::invalid(error.to_string()))?;
        self.send(Method::POST, path, body.into(), limit).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        uri: &str,
        body: Bytes,
        limit: Duration,
    ) -> Result<T, Error> {
        let request = http::Request::builder().method(method).uri(uri).body(body);
        let request = request.map_err(|error| Error::invalid(format!("cannot make the request: {error}")))?;
        let answer = self.host.timeout(limit, self.transport.send(request)).await;
        let response = answer.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| {
            let message = format!("the supervisor did not answer ({error}); `tercet status` says if it still runs");
            Error::new(ErrorKind::Unreachable, message)
        })?;
        let status = response.status();
        let unreadable = |error| Error::failed(format!("cannot read the supervisor's answer ({status}): {error}"));
        if status.is_success() {
            serde_json::from_slice(response.body()).map_err(unreadable)
        } else {
            Err(serde_json::from_slice::<Failure>(response.body()).map_err(unreadable)?.error)
        }
    }
}

fn wait_limit(timeout_ms: Option<u64>) -> Duration {
    timeout_ms.map_or(WAIT_DEFAULT, Duration::from_millis).min(WAIT_MAX) + ANSWER_LIMIT
}

/// Percent-encodes a value for a query.
fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

struct InProcess(axum::Router);

#[async_trait]
impl Transport for InProcess {
    async fn send(&self, request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>> {
        let Ok(response) = self.0.clone().oneshot(request.map(Body::from)).await;
        let (head, body) = response.into_parts();
        Ok(http::Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await.map_err(io::Error::other)?))
    }
}
