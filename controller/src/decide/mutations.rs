//! `controller_mutation_rate`: how many partitions a client may create and delete (KIP-599).

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_host::Instant;
use tercet_proto::ErrorCode;
use tercet_proto::pb::{Failure, Requester};
use tercet_security::quota::{Entity, QuotaKey};
use tercet_security::rate::TokenBucket;
use tercet_settings::QuotaWindow;

use super::Draft;

/// Of the pools that have used some of their quota.
#[derive(Default)]
pub struct Buckets(BTreeMap<Entity, TokenBucket>);

/// The quota of the request that is being decided.
pub(super) struct Allowance {
    bucket: TokenBucket,
    rate: f64,
    window: QuotaWindow,
    now: Instant,
    is_strict: bool,
    throttle: Duration,
}

impl Buckets {
    /// Also returns for how many milliseconds the client is throttled.
    pub fn meter<R>(
        &mut self,
        draft: &mut Draft<'_>,
        requester: Option<&Requester>,
        now: Instant,
        decide: impl FnOnce(&mut Draft<'_>) -> R,
    ) -> (R, u64) {
        let quotas = &draft.image.security.quotas;
        let limit =
            requester.and_then(|it| quotas.of_client(QuotaKey::ControllerMutationRate, &it.user, &it.client_id));
        let Some((limit, &Requester { is_strict, .. })) = limit.zip(requester) else { return (decide(draft), 0) };
        self.0.retain(|_, bucket| !bucket.is_full(now));
        let bucket = self.0.entry(limit.pool).or_insert(TokenBucket::full(now));
        let window = draft.settings().broker().security.controller_quota_window;
        draft.allowance =
            Some(Allowance { bucket: *bucket, rate: limit.rate, window, now, is_strict, throttle: Duration::ZERO });
        let result = decide(draft);
        let throttle = draft.allowance.take().map(|left| {
            *bucket = left.bucket;
            left.throttle.as_millis() as u64
        });
        (result, throttle.unwrap_or(0))
    }
}

impl Draft<'_> {
    /// The bucket may be overdrawn once. After that a client that understands the error is refused.
    pub(super) fn spend(&mut self, partitions: usize) -> Result<(), Failure> {
        let Some(Allowance { bucket, rate, window, now, is_strict, throttle }) = &mut self.allowance else {
            return Ok(());
        };
        if *is_strict && !bucket.debt(*window, *now).is_zero() {
            *throttle = bucket.debt(*window, *now);
            return Err(Failure::new(ErrorCode::THROTTLING_QUOTA_EXCEEDED, "The throttling quota has been exceeded."));
        }
        bucket.take(partitions as f64, *rate, *now);
        if !*is_strict {
            *throttle = bucket.debt(*window, *now);
        }
        Ok(())
    }
}
