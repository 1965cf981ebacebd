//! From what a broker recorded of a request to the API's words.

use tercet_proto::pb::{self, Ending};
use tercet_proto::trace::TLS_HANDSHAKE;
use tercet_text::printable;
use tercet_wire::{api_name, error_name};

use crate::{RequestOutcome, TracedEntry, TracedRequest};

impl TracedRequest {
    pub fn from_record(number: Option<u64>, request: pb::TracedRequest) -> Self {
        let request = Self {
            number,
            at_us: request.at_us,
            took_us: request.took_us,
            broker: request.broker,
            api: if request.api_key == TLS_HANDSHAKE { "TLS".to_owned() } else { api_name(request.api_key as i16) },
            version: request.version,
            outcome: outcome(request.ending()),
            error: error(request.error),
            fault: request.fault,
            acks: request.acks,
            commits: request.commits,
            client_id: request.client_id,
            peer: request.peer,
            principal: request.principal,
            refusal: request.refusal,
            throttle_ms: request.throttle_ms,
            group: request.group,
            transactional_id: request.transactional_id,
            entries: request.entries.into_iter().map(entry).collect(),
            entries_left_out: request.entries_left_out,
            text: String::new(),
        };
        Self { text: printable(&request.to_string()), ..request }
    }
}

fn entry(entry: pb::TracedEntry) -> TracedEntry {
    let pb::TracedEntry { topic, partition, offset, bytes, records, producer_id, sequence, acknowledged, .. } = entry;
    TracedEntry {
        topic,
        partition,
        offset,
        error: error(entry.error),
        bytes,
        records,
        producer_id,
        sequence,
        acknowledged,
    }
}

fn error(code: i32) -> Option<String> {
    (code != 0).then(|| error_name(code as i16).to_owned())
}

fn outcome(ending: Ending) -> RequestOutcome {
    match ending {
        Ending::Waiting => RequestOutcome::Waiting,
        Ending::Answered => RequestOutcome::Answered,
        Ending::NoAnswerExpected => RequestOutcome::NoAnswerExpected,
        Ending::ConnectionClosed => RequestOutcome::ConnectionClosed,
        Ending::ClientGone => RequestOutcome::ClientGone,
        Ending::BrokerEnded => RequestOutcome::BrokerEnded,
    }
}
