//! Recording a request as it goes through its steps. Only names, numbers and errors are kept.

mod errors;
mod requests;

use kafka_protocol::protocol::Request;
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::metadata::Image;
use tercet_proto::pb::{Ending, TracedEntry, TracedRequest};
use tercet_security::{ANONYMOUS, principal};

use self::errors::FirstError;
use super::handler::Regions;
use super::path::Answer;
use super::refusal::Refusal;
use super::session::Session;
use super::{Call, Handler, Reply};
use crate::broker::Broker;

/// How many of a request's topics or partitions are listed, and how many more if they get records or an error.
const ENTRIES_MAX: usize = 64;
/// Above the longest name that a topic can have.
const NAME_BYTES_MAX: usize = 256;

/// What is recorded of a request, besides who sent it and how it ended.
pub(super) trait Traced: Request<Response: FirstError> {
    fn describe(&self, _: &mut Note<'_>) {}

    fn describe_response(_: &Self::Response, _: &Regions, _: &mut Note<'_>) {}
}

pub(super) struct Note<'a> {
    traced: &'a mut TracedRequest,
    image: &'a Image,
    /// For a trace file, which leaves nothing out.
    is_whole: bool,
}

impl<'a> Note<'a> {
    /// Newer versions name a topic by its id.
    fn name<'b>(&self, name: &'b str, id: uuid::Uuid) -> &'b str
    where
        'a: 'b,
    {
        self.image.topic_names.get(&id.into()).map_or(name, String::as_str)
    }

    fn add(&mut self, topic: &str, partition: Option<i32>) -> Option<&mut TracedEntry> {
        if self.traced.entries.len() == ENTRIES_MAX && !self.is_whole {
            self.traced.entries_left_out += 1;
            return None;
        }
        Some(self.traced.entries.push_mut(TracedEntry { topic: bounded(topic), partition, ..TracedEntry::default() }))
    }

    fn add_at(&mut self, topic: &str, partition: i32, offset: i64) {
        self.add(topic, Some(partition)).into_iter().for_each(|entry| entry.offset = Some(offset));
    }

    /// Notes a partition's error, and returns its entry if it is listed.
    fn answered(&mut self, topic: &str, partition: i32, error: i16, has_records: bool) -> Option<&mut TracedEntry> {
        let TracedRequest { entries, entries_left_out, .. } = &mut *self.traced;
        let entry = match entries.iter().position(|it| it.partition == Some(partition) && it.topic == topic) {
            Some(place) => &mut entries[place],
            None if (has_records || error != 0) && *entries_left_out > 0 && entries.len() < 2 * ENTRIES_MAX => {
                *entries_left_out -= 1;
                entries.push_mut(TracedEntry {
                    topic: bounded(topic),
                    partition: Some(partition),
                    ..Default::default()
                })
            }
            None => return None,
        };
        entry.error = error.into();
        Some(entry)
    }

    fn group(&mut self, group: &str) {
        self.traced.group = Some(bounded(group));
    }

    fn transactional_id(&mut self, id: &str) {
        self.traced.transactional_id = Some(bounded(id));
    }
}

pub(super) fn bounded(name: &str) -> String {
    name[..name.floor_char_boundary(NAME_BYTES_MAX)].to_owned()
}

pub(super) fn begin(key: i16, call: &Call<'_>) {
    call.session
        .trace
        .begin(TracedRequest { version: call.version.into(), ..head(key.into(), call.broker, call.session) });
}

fn head(api_key: i32, broker: &Broker, session: &Session) -> TracedRequest {
    let (client_id, peer) = (session.client_id().to_owned(), session.peer_text.clone());
    TracedRequest {
        broker: broker.id.0,
        client_id,
        peer,
        api_key,
        principal: principal_of(session),
        ..Default::default()
    }
}

fn principal_of(session: &Session) -> Option<String> {
    Some(session.principal()).filter(|it| &**it != ANONYMOUS).map(|it| it.to_string())
}

/// For a failure outside any request.
pub(super) fn note_failed_login(api_key: i32, broker: &Broker, session: &Session, refusal: &Refusal) {
    let mut traced = TracedRequest { fault: session.listener.security.fault, ..head(api_key, broker, session) };
    note_refusal(&mut traced, refusal);
    session.trace.begin(traced);
    session.trace.finish(Ending::ConnectionClosed);
}

pub(super) fn note_refusal(traced: &mut TracedRequest, refusal: &Refusal) {
    if let Refusal::Login(rejection) = refusal {
        (traced.principal, traced.refusal) = (rejection.user.as_deref().map(principal), Some(rejection.reason.clone()));
    }
}

pub(super) fn note_request<H: Handler>(request: &H, call: &Call<'_>) {
    let (image, is_whole) = (&call.broker.image(), call.broker.tracer.has_file());
    call.session.trace.note(|traced| request.describe(&mut Note { traced, image, is_whole }));
    call.session.trace.write_down(Ending::Waiting);
}

/// `ends` has, for each partition that a fetch got records from, the offset after the last.
pub(super) fn note_fetched<'a>(ends: impl Iterator<Item = (&'a TopicPartition, Offset)>, call: &Call<'_>) {
    if call.broker.tracer.has_file() {
        call.session.trace.note(|traced| {
            for (name, end) in ends {
                let is_its = |it: &&mut TracedEntry| it.partition == Some(name.partition) && it.topic == name.topic;
                traced.entries.iter_mut().filter(is_its).for_each(|entry| entry.end_offset = Some(end.0));
            }
        });
    }
}

/// A rule may have a request carried out and then answer otherwise. The trace then has both replies, in that order.
pub(super) fn note_reply<H: Handler>(reply: &Reply<H::Response>, call: &Call<'_>) {
    match reply {
        Reply::Send(response) | Reply::SendAndClose(response, _) => note_response::<H>(response, &Vec::new(), call),
        Reply::SendFromFiles(response, regions) => note_response::<H>(response, regions, call),
        Reply::Nothing | Reply::Close(_) => {}
    }
}

pub(super) fn note_response<H: Handler>(response: &H::Response, regions: &Regions, call: &Call<'_>) {
    let image = &call.broker.image();
    call.session.trace.note(|traced| {
        traced.error = response.first_error().unwrap_or(0).into();
        H::describe_response(response, regions, &mut Note { traced, image, is_whole: false });
    });
}

pub(super) fn finish(answer: &Answer, session: &Session, has_client_gone: bool) {
    let mut expects_answer = true;
    session.trace.note(|traced| {
        expects_answer = traced.acks != Some(0);
        // It may be this very request that has logged in.
        traced.principal = traced.principal.take().or_else(|| principal_of(session));
        answer.refusal.iter().for_each(|refusal| note_refusal(traced, refusal));
    });
    let ending = match (answer.frame.is_empty(), &answer.refusal) {
        (true, Some(_)) => Ending::ConnectionClosed,
        _ if !expects_answer => Ending::NoAnswerExpected,
        _ if has_client_gone => Ending::ClientGone,
        _ => Ending::Answered,
    };
    session.trace.write_down(ending);
    session.trace.note(requests::shorten);
    session.trace.finish(ending);
}
