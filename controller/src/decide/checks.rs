//! The checks and refusals that several requests share. The messages are Kafka's.

use std::collections::BTreeMap;
use std::fmt::Display;

use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::metadata::Image;
use tercet_proto::pb::Failure;

/// Kafka's limit for one request.
pub(super) const PARTITIONS_PER_REQUEST_MAX: usize = 10_000;

/// The first item with each key, and whether there were more.
pub(super) fn distinct<'a, T, K: Ord>(items: &'a [T], key: impl Fn(&'a T) -> K) -> impl Iterator<Item = (&'a T, bool)> {
    let mut counts = BTreeMap::new();
    items.iter().for_each(|item| *counts.entry(key(item)).or_insert(0_usize) += 1);
    items.iter().filter_map(move |item| Some((item, counts.remove(&key(item))? > 1)))
}

pub(super) fn check_active(image: &Image, replicas: &[BrokerId], number: impl Display) -> Result<(), String> {
    if replicas.iter().any(|&broker| image.is_active(broker)) {
        return Ok(());
    }
    Err(format!(
        "All brokers specified in the manual partition assignment for partition {number} are fenced or in controlled \
         shutdown."
    ))
}

pub(super) fn check_replicas(image: &Image, replicas: &[BrokerId], expected: Option<usize>) -> Result<(), String> {
    let includes = |what: String| Err(format!("The manual partition assignment includes {what}."));
    if replicas.is_empty() {
        return includes("an empty replica list".to_owned());
    }
    let mut sorted = replicas.to_vec();
    sorted.sort();
    for (position, broker) in sorted.iter().enumerate() {
        if !image.brokers.contains_key(broker) {
            return includes(format!("broker {broker}, but no such broker is registered"));
        }
        if sorted.get(position + 1) == Some(broker) {
            return includes(format!("the broker {broker} more than once"));
        }
    }
    match expected.filter(|&expected| expected != replicas.len()) {
        Some(expected) => includes(format!(
            "a partition with {} replica(s), but this is not consistent with previous partitions, which have \
             {expected} replica(s)",
            replicas.len()
        )),
        None => Ok(()),
    }
}

pub(super) fn invalid(message: &str) -> Failure {
    Failure::new(ErrorCode::INVALID_REQUEST, message)
}

pub(super) fn invalid_config(message: impl Into<String>) -> Failure {
    Failure::new(ErrorCode::INVALID_CONFIG, message)
}

pub(super) fn too_many_partitions() -> Failure {
    Failure::new(ErrorCode::POLICY_VIOLATION, "Excessively large number of partitions per request.")
}
