//! Requests that wait for the supervisor to say whether a cluster-wide rule acts on them.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_proto::pb::{ClaimsRequest, ClaimsResponse};

/// After this long without a supervisor, the request passes.
const VERDICT_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Claims(Watch<BTreeMap<u64, Claim>>);

struct Claim {
    rule: u64,
    fires: Option<bool>,
}

impl Claims {
    pub async fn fires(&self, host: &Host, rule: u64) -> bool {
        // Random, so that a verdict for an earlier process of this broker matches nothing.
        let ticket = host.random_below(u64::MAX);
        self.0.update(|claims| claims.insert(ticket, Claim { rule, fires: None }));
        let verdict = host.timeout(VERDICT_WAIT, self.0.wait_map(|claims| claims.get(&ticket)?.fires)).await;
        self.0.update(|claims| claims.remove(&ticket));
        verdict.unwrap_or(false)
    }

    /// Lets the requests pass whose rules are no longer in force.
    pub fn release(&self, is_in_force: impl Fn(u64) -> bool) {
        self.0.update(|claims| {
            claims.values_mut().filter(|it| !is_in_force(it.rule)).for_each(|it| it.fires = Some(false));
        });
    }

    pub async fn serve(
        &self,
        host: &Host,
        ClaimsRequest { rule, fires, max_wait_ms }: ClaimsRequest,
    ) -> ClaimsResponse {
        self.0.update(|claims| {
            claims.iter_mut().for_each(|(ticket, claim)| claim.fires = claim.fires.or(fires.get(ticket).copied()));
        });
        let open = self.0.wait_map(|claims| {
            let open = claims.iter().filter(|(_, it)| it.rule == rule && it.fires.is_none());
            Some(Vec::from_iter(open.map(|(&ticket, _)| ticket))).filter(|tickets| !tickets.is_empty())
        });
        ClaimsResponse { tickets: host.timeout(Duration::from_millis(max_wait_ms), open).await.unwrap_or_default() }
    }
}
