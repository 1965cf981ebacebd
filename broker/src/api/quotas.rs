//! Throttling a client that is over a quota: it is told for how long, and its connection is not read meanwhile.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use tercet_proto::events::EventKind;
use tercet_proto::pb::Requester;
use tercet_proto::security::Effect;
use tercet_security::quota::{Limit, QuotaKey, Quotas};

use super::session::Muted;
use super::{Call, Handler, Reply};

/// What counts against `request_percentage`. Kafka measures its threads, which would not repeat from a seed.
const SECONDS_PER_REQUEST: f64 = 200e-6;
const SECONDS_PER_BYTE: f64 = 1e-9;

/// Charges for a request of this size, and puts the longest throttle that it has earned in its response.
pub(super) fn throttle<H: Handler>(reply: &mut Reply<H::Response>, request_bytes: usize, call: &Call<'_>) {
    if H::KEY == ApiKey::Produce as i16 {
        charge(call, QuotaKey::ProducerByteRate, request_bytes as f64);
    }
    if H::HAS_THROTTLE_TIME && !matches!(reply, Reply::Nothing) && call.session.login.lock().is_done() {
        charge(
            call,
            QuotaKey::RequestPercentage,
            100.0 * (SECONDS_PER_REQUEST + request_bytes as f64 * SECONDS_PER_BYTE),
        );
    }
    let Some(ms) = call.session.muted.lock().map(|it| it.time.as_millis() as u64) else { return };
    call.session.trace.note(|traced| traced.throttle_ms = Some(ms));
    if let Reply::Send(response) | Reply::SendFromFiles(response, _) = reply {
        H::set_throttle_time(response, ms.try_into().unwrap_or(i32::MAX));
    }
}

pub(super) fn charge(call: &Call<'_>, key: QuotaKey, amount: f64) {
    spend(call, key, amount, false);
}

/// Whether a fetch may send so much. If not, it is answered with nothing, and that is not counted.
pub(super) fn may_send(call: &Call<'_>, bytes: usize) -> bool {
    spend(call, QuotaKey::ConsumerByteRate, bytes as f64, true)
}

/// A larger fetch would be over the quota however long its consumer waited.
pub(super) fn fetch_bytes_max(call: &Call<'_>) -> i32 {
    limit(call, QuotaKey::ConsumerByteRate).map_or(i32::MAX, |(_, limit)| {
        let window = call.broker.settings().security.quota_window;
        (limit.rate * (window.whole() - window.sample).as_secs_f64()) as i32
    })
}

/// For the controller, which counts partitions. Versions from `first_strict` on can be refused.
pub(super) fn requester(call: &Call<'_>, first_strict: i16) -> Option<Requester> {
    let (user, client_id) = (call.session.user(), call.session.client_id().to_owned());
    Some(Requester { user, client_id, is_strict: call.version >= first_strict })
}

pub(super) fn note_mutations(call: &Call<'_>, throttle_ms: u64) {
    if let Some((_, limit)) = limit(call, QuotaKey::ControllerMutationRate).filter(|_| throttle_ms > 0) {
        mute(call, (QuotaKey::ControllerMutationRate, &limit), None, Duration::from_millis(throttle_ms));
    }
}

/// With the fault that sets it, if one does.
fn limit(call: &Call<'_>, key: QuotaKey) -> Option<(Option<u64>, Limit)> {
    let of = |quotas: &Quotas| match quotas.0.is_empty() {
        true => None,
        false => quotas.of_client(key, &call.session.user(), call.session.client_id()),
    };
    let of_fault = |effect: &Effect| if let Effect::Quota(it) = effect { of(&vec![it.clone()].into()) } else { None };
    let by_fault = call.broker.faults.lock().security(|it| of_fault(&it.effect)).map(|(id, limit)| (Some(id), limit));
    by_fault.or_else(|| Some((None, call.broker.metadata.read(|it| of(&it.image.security.quotas))?)))
}

/// Whether it was within the quota.
fn spend(call: &Call<'_>, key: QuotaKey, amount: f64, is_optional: bool) -> bool {
    let Some((fault, limit)) = limit(call, key) else { return true };
    let (window, now) = (call.broker.settings().security.quota_window, call.broker.host.now());
    let time = call.broker.usage.lock().charge((key, &limit), amount, is_optional, window, now);
    if !time.is_zero() {
        mute(
            call,
            (key, &limit),
            fault,
            if key == QuotaKey::RequestPercentage { time.min(window.sample) } else { time },
        );
    }
    time.is_zero()
}

fn mute(call: &Call<'_>, (key, limit): (QuotaKey, &Limit), fault: Option<u64>, time: Duration) {
    call.session.mute(Muted { fault, time });
    if let Some(id) = fault {
        call.broker.faults.lock().count_hit(id);
        call.session.trace.note(|traced| traced.fault = Some(id));
    }
    let (quota, pool) = (format!("{key}={}", limit.rate), tercet_text::printable(&limit.pool.to_string()));
    let cause = format!("{pool} has used it up on this broker, and must wait {} ms", time.as_millis());
    let subject = format!("{key} {pool} {}", call.session.client_id());
    call.refusals.report_once(subject, EventKind::ClientThrottled { client: call.session.client(), quota }, cause);
}
