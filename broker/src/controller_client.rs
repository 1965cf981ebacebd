//! Finding the active controller, and asking it things.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_host::sync::Watch;
use tercet_host::{Address, Host, Instant};
use tercet_ids::ControllerId;
use tercet_proto::pb::Failure;
use tercet_proto::rpc::{self, Method};
use tercet_proto::{CanFail, ErrorCode};

/// For requests that commit. A controller that hangs is left sooner, once heartbeats find its successor.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(10);
const BACKOFF_MIN: Duration = Duration::from_millis(1);
const BACKOFF_MAX: Duration = Duration::from_millis(100);

pub(crate) struct ControllerClient {
    host: Host,
    controllers: Vec<(ControllerId, Address)>,
    active: Watch<Active>,
}

/// The controller that last answered as the active one.
#[derive(Clone, Copy, Default)]
struct Active {
    position: usize,
    /// Counts such answers, since one that is active again is news too.
    answers: u64,
}

impl ControllerClient {
    pub fn new(host: &Host, controllers: &BTreeMap<ControllerId, Address>) -> Self {
        Self {
            host: host.clone(),
            controllers: controllers.clone().into_iter().collect(),
            active: Watch::new(Active::default()),
        }
    }

    /// Asks the active controller. At `deadline` it gives up with REQUEST_TIMED_OUT, and the request
    /// may or may not have been carried out.
    pub async fn ask<M>(&self, request: M, deadline: Instant) -> Result<M::Response, Failure>
    where
        M: Method<Response: CanFail>,
    {
        let answer = self.host.timeout_at(deadline, self.insist(&request, ATTEMPT_LIMIT)).await;
        answer.unwrap_or_else(|_| Err(Failure::new(ErrorCode::REQUEST_TIMED_OUT, "No active controller answered.")))
    }

    /// Asks until an active controller answers, giving each try `attempt_limit`.
    pub async fn insist<M>(&self, request: &M, attempt_limit: Duration) -> Result<M::Response, Failure>
    where
        M: Method<Response: CanFail>,
    {
        let mut failing_since = None;
        let mut silent = None;
        let mut target = self.active.get().position;
        loop {
            let Some((id, address)) = self.controllers.get(target) else { return std::future::pending().await };
            let known = self.active.get().answers;
            let elsewhere = |now: &Active| (now.answers != known && now.position != target).then_some(now.position);
            let answer = tokio::select! {
                biased;
                answer = rpc::call(&self.host, address, request, attempt_limit) => answer.map(CanFail::into_result),
                found = self.active.wait_map(elsewhere) => {
                    target = found;
                    continue;
                }
            };
            let hint = match answer {
                Ok(Err(failure)) if failure.error_code() == ErrorCode::NOT_CONTROLLER => {
                    self.controllers.iter().position(|(id, _)| Some(id.0) == failure.active_controller)
                }
                Ok(answer) => {
                    self.active.update(|active| *active = Active { position: target, answers: active.answers + 1 });
                    return answer;
                }
                Err(error) => {
                    tracing::debug!("controller {id}: {}: {error}", M::PATH);
                    silent = Some(target);
                    None
                }
            };
            // The others go on naming a controller that has hung until they have elected another.
            target = hint.filter(|&hint| Some(hint) != silent).unwrap_or((target + 1) % self.controllers.len());
            // In proportion to the wait so far: quick at start-up, and quiet through a long outage.
            let waited = self.host.now() - *failing_since.get_or_insert_with(|| self.host.now());
            self.host.sleep((waited / 16).clamp(BACKOFF_MIN, BACKOFF_MAX)).await;
        }
    }
}
