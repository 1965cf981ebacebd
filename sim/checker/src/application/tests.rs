use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use tercet_ids::TopicPartition;
use tercet_proto::pb::{self, TracedEntry, TracedRecord, TracedRequest};

use super::*;

const SECOND_US: i64 = 1_000_000;

fn name() -> TopicPartition {
    TopicPartition::new("t", 0)
}

fn log(content: &str) -> Log {
    let records = (0..).zip(content.bytes().map(stored)).collect();
    Log { end: content.len() as i64, records, ..Log::default() }
}

/// A letter is a record. In the other case it has the same bytes, and another timestamp.
fn stored(letter: u8) -> Stored {
    Stored { hash: letter.to_ascii_lowercase().into(), timestamp: Some(1 - i64::from(letter.is_ascii_lowercase())) }
}

fn exchange(second: usize, api: ApiKey, ending: pb::Ending, entry: TracedEntry) -> Exchange {
    let (at_us, entry) = (second as i64 * SECOND_US, TracedEntry { topic: "t".into(), partition: Some(0), ..entry });
    let request =
        TracedRequest { at_us, api_key: api as i32, ending: ending.into(), error: entry.error, ..Default::default() };
    Exchange {
        request: TracedRequest { entries: vec![entry], acks: Some(1), ..request },
        connection: 0,
        connected_us: at_us,
    }
}

/// One a second: `ab@3` is acknowledged at offset 3, `ab?3` is stored there unheard, `ab?` meets a broker that ends,
/// `ab!` gets a passing error, and `ab#` one that stays. `|` kills the program and starts it again.
fn writes(requests: &str, content: &str) -> History {
    let mut history = History { written: [(name(), log(content))].into(), ..History::default() };
    history.processes.push(Process { ending: Ending::Stopped, ..Process::default() });
    for (second, word) in requests.split(' ').enumerate() {
        let Some((records, rest)) = word.find(['@', '?', '!', '#']).map(|at| word.split_at(at)) else {
            let now_us = second as i64 * SECOND_US;
            history.processes = vec![
                Process { ended_us: Some(now_us), ..Process::default() },
                Process { started_us: now_us, ending: Ending::Stopped, ..Process::default() },
            ];
            continue;
        };
        let (ending, error) = match &rest[..1] {
            "@" => (pb::Ending::Answered, 0),
            "?" => (pb::Ending::BrokerEnded, 0),
            "!" => (pb::Ending::Answered, ResponseError::NotEnoughReplicas.code()),
            _ => (pb::Ending::Answered, ResponseError::MessageTooLarge.code()),
        };
        let record =
            |it: Stored| TracedRecord { hash: it.hash, timestamp: it.timestamp.unwrap(), ..Default::default() };
        let contents = records.bytes().map(stored).map(record).collect();
        let entry = TracedEntry { offset: rest[1..].parse().ok(), error: error.into(), contents, ..Default::default() };
        history.exchanges.push(exchange(second, ApiKey::Produce, ending, entry));
    }
    history
}

fn verdict(history: &History) -> String {
    let Judgement { findings, unjudged } = judge(history);
    let found = findings.iter().map(|it| format!("{} {}", it.kind, it.count));
    Vec::from_iter(found.chain(unjudged.iter().map(|_| "unjudged".to_owned()))).join(", ")
}

#[test]
fn each_fate_of_a_write_is_told_from_its_innocent_twin() {
    for (requests, content, expected) in [
        ("a@0 bc@1", "abc", ""),
        ("a@0 bc@1 d@1", "ad", "lost-write 2"),
        ("a@0 b@1 b@1", "ab", ""),
        ("a@0 b! c@1", "ac", "abandoned-write 1"),
        ("a@0 b? c@1", "ac", "abandoned-write 1"),
        ("a@0 b? c@2", "abc", ""),
        ("a@0 b! b@1", "ab", ""),
        ("a@0 b! B@1", "aB", ""),
        ("a@0 b# c@1", "ac", ""),
        ("a@0 b! | c@1", "ac", ""),
        ("a@0 b!", "a", "unjudged"),
        ("a@0 bc?1 bc@3", "abcbc", "duplicate-write 2"),
        ("a@0 b? b@2", "abb", "duplicate-write 1"),
        ("a@0 b?1 b@1", "ab", ""),
        ("a@0 b? b@1", "ab", ""),
        ("a@0 b?1 B@2", "abB", "duplicate-write 1"),
        ("a@0 A@1 b?2 B@3", "aAbB", "unjudged"),
        ("a@0 b! B! c@1", "ac", "abandoned-write 1"),
        ("a@0 b?1 | b@2", "abb", ""),
        ("a@0 a@1", "aa", ""),
        ("aa@0 b?2 b@3", "aabb", "unjudged"),
        ("a! b@0 a@1", "ba", "reordered-write 1"),
        ("a! b! a@0 b@1", "ab", ""),
        ("a! b@0 a@1 b@2", "bab", ""),
    ] {
        assert_eq!(verdict(&writes(requests, content)), expected, "{requests}");
    }
}

#[test]
fn an_idempotent_retry_with_a_new_timestamp_is_not_lost() {
    let mut history = writes("a@0 b?1 B@1", "ab");
    history.exchanges.iter_mut().for_each(|it| it.request.entries[0].producer_id = Some(7));
    assert_eq!(verdict(&history), "");
}

#[test]
fn a_later_record_may_be_a_retry_with_other_bytes_unless_its_key_is_in_daily_use() {
    for (keys, expected) in
        [([1, 2, 2], "unjudged"), ([2, 2, 2], "abandoned-write 1"), ([1, 2, 3], "abandoned-write 1")]
    {
        let mut history = writes("a@0 b! c@1", "ac");
        history.exchanges.iter_mut().zip(keys).for_each(|(it, key)| it.request.entries[0].contents[0].key_hash = key);
        assert_eq!(verdict(&history), expected);
    }
}

#[test]
fn records_that_were_deleted_or_compacted_are_not_lost() {
    for (start, is_compacted) in [(1, false), (0, true)] {
        let mut history = writes("a@0 b@1", "ab");
        let log = history.written.get_mut(&name()).unwrap();
        log.records.remove(&0);
        (log.start, log.is_compacted) = (start, is_compacted);
        assert_eq!(verdict(&history), "");
    }
}

/// Six records were fed. `out` has the offset of each that came out.
fn copies(fetched: &[(i64, i64)], committed: i64, log_start: i64, out: &[i64]) -> String {
    let fetch = |(second, &(from, to))| {
        let entry = TracedEntry { offset: Some(from), end_offset: Some(to), ..Default::default() };
        exchange(second, ApiKey::Fetch, pb::Ending::Answered, entry)
    };
    let mut output = Output { is_exactly_once: true, ..Output::default() };
    out.iter().for_each(|offset| output.places.entry(offset.to_string()).or_default().push((name(), 0)));
    let mut input = Log { start: log_start, ..log("abcdef") };
    input.records.retain(|&offset, _| offset >= log_start);
    verdict(&History {
        exchanges: fetched.iter().enumerate().map(fetch).collect(),
        read: [(name(), input)].into(),
        committed: [("g".to_owned(), [(name(), committed)].into())].into(),
        fed: (0..6).map(|offset| Fed { key: offset.to_string(), partition: name(), offset }).collect(),
        output: Some(output),
        ..History::default()
    })
}

#[test]
fn input_is_owed_from_the_first_position_and_the_log_start_up_to_the_commit() {
    assert_eq!(copies(&[(0, 6)], 6, 0, &[0, 1, 2, 3, 4, 5]), "");
    assert_eq!(copies(&[(2, 6)], 6, 0, &[2, 3, 4, 5]), "");
    assert_eq!(copies(&[(0, 2), (4, 6)], 6, 4, &[0, 1, 4, 5]), "");
    assert_eq!(copies(&[(0, 2), (5, 6)], 6, 4, &[0, 1, 5]), "skipped-read 1, missing-output 1");
    assert_eq!(copies(&[(0, 6)], 6, 0, &[0, 1, 4, 5]), "missing-output 2");
    assert_eq!(copies(&[(0, 6)], 4, 0, &[0, 1, 2, 3]), "unjudged");
    assert_eq!(copies(&[(0, 6)], 6, 0, &[0, 1, 1, 2, 3, 4, 5]), "duplicate-output 1");
}

#[test]
fn a_crash_is_put_down_to_a_commit_only_if_that_was_refused() {
    for (ending, error, cure) in [(pb::Ending::BrokerEnded, 0, "recovers"), (pb::Ending::Answered, 22, "rebalances")] {
        let mut history = writes("a@0 b?", "a");
        history.processes[0].ending = Ending::Exited(1);
        history.exchanges.push(exchange(2, ApiKey::OffsetCommit, ending, TracedEntry { error, ..Default::default() }));
        assert!(judge(&history).findings[0].advice.contains(cure));
    }
}

#[test]
fn advice_is_in_the_words_of_the_library() {
    for (library, words) in [("kgo 1.22", "kgo.AllISRAcks"), ("confluent-kafka-python 2.12", "set acks=all")] {
        let mut history = writes("a@0", "");
        history.exchanges[0].request.library = Some(library.to_owned());
        assert!(judge(&history).findings[0].advice.contains(words));
    }
}
