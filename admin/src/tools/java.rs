//! Habits of Java that show in the output of Kafka's tools.

use kafka_protocol::ResponseError;
use tercet_ids::TopicPartition;

use super::failure::Failure;
use crate::Error;

pub const DEFAULT_CAPACITY: usize = 16;

/// Puts items in the order in which a `HashMap` with their keys would give them back.
///
/// That is by bucket, and within a bucket in the order they were put in. Java departs from this once
/// a bucket holds nine keys, which takes names chosen for the purpose.
pub fn sort_as_hash_map<T>(items: &mut [T], initial_capacity: usize, key: impl Fn(&T) -> &str) {
    sort_by_bucket(items, initial_capacity, |item| hash_code(key(item)));
}

/// As [`sort_as_hash_map`], where the keys are Kafka's `TopicPartition`s.
pub fn sort_as_partition_map<T>(items: &mut [T], key: impl Fn(&T) -> &TopicPartition) {
    sort_by_bucket(items, DEFAULT_CAPACITY, |item| {
        let TopicPartition { topic, partition } = key(item);
        partition.cast_unsigned().wrapping_add(31).wrapping_mul(31).wrapping_add(hash_code(topic))
    });
}

fn sort_by_bucket<T>(items: &mut [T], initial_capacity: usize, hash_code: impl Fn(&T) -> u32) {
    let buckets = initial_capacity.max((items.len() * 4).div_ceil(3)).next_power_of_two();
    items.sort_by_cached_key(|item| {
        let hash = hash_code(item);
        (hash ^ (hash >> 16)) as usize % buckets
    });
}

/// The order of an admin call's results by name, whose map has been copied from a copy.
///
/// Java 17 gives a copy twice the buckets if the original is exactly full, and that decides ties.
pub fn sort_as_admin_result<T>(items: &mut [T], key: impl Fn(&T) -> &str) {
    sort_as_hash_map(items, items.len() * 4 / 3 + 1, &key);
    sort_as_hash_map(items, 0, &key);
}

fn hash_code(text: &str) -> u32 {
    text.encode_utf16().fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// How Java prints the exception for an error.
pub fn exception(error: &Error) -> String {
    format!("{}: {error}", class(error))
}

/// What is not a broker's verdict would be a timeout in Java.
pub fn class(error: &Error) -> String {
    let code = if let Error::Kafka { code, .. } = error { *code } else { ResponseError::RequestTimedOut.code() };
    tercet_wire::error_class(code).to_owned()
}

/// `String.split`, which drops empty pieces from the end.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let mut pieces: Vec<&str> = text.split(separator).collect();
    while !text.is_empty() && pieces.pop_if(|piece| piece.is_empty()).is_some() {}
    pieces
}

/// How Kafka's tools read a property as a boolean: anything but `true` is false.
pub fn is_true(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("true")
}

/// `Double.toString` and `Float.toString`.
pub fn decimal<T: Into<f64> + Copy + std::fmt::Display + std::fmt::LowerExp>(number: T) -> String {
    let with_point = |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
    let size = number.into().abs();
    match format!("{number:e}").split_once('e') {
        None => number.to_string().replace("inf", "Infinity"),
        Some(_) if size == 0.0 || (1e-3..1e7).contains(&size) => with_point(&number.to_string()),
        Some((digits, exponent)) => format!("{}E{exponent}", with_point(digits)),
    }
}

/// The numeric part of `SimpleDateFormat`, in UTC, as a pattern of `strftime`.
pub struct DateFormat(String);

impl DateFormat {
    pub fn new(pattern: &str) -> Result<Self, Failure> {
        let mut translated = String::new();
        for (piece, is_quoted) in pattern.split('\'').zip([false, true].into_iter().cycle()) {
            for run in Vec::from_iter(piece.chars()).chunk_by(|left, right| left == right) {
                let run = String::from_iter(run);
                translated += &match run.as_str() {
                    _ if is_quoted || !run.starts_with(|it: char| it.is_ascii_alphabetic()) => run.replace('%', "%%"),
                    "yyyy" => "%Y".to_owned(),
                    "yy" | "dd" | "HH" => format!("%{}", &run[..1]),
                    "MM" => "%m".to_owned(),
                    "mm" | "ss" => format!("%{}", run[..1].to_uppercase()),
                    "SSS" => "%3f".to_owned(),
                    _ => {
                        let known = "yyyy, yy, MM, dd, HH, mm, ss and SSS, and put other letters in single quotes";
                        return Err(Failure::Usage(format!("The date format has {run}; use {known}")));
                    }
                };
            }
        }
        Ok(Self(translated))
    }

    pub fn format(&self, wall_ms: i64) -> String {
        jiff::Timestamp::from_millisecond(wall_ms).unwrap_or_default().strftime(&self.0).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_come_in_the_order_that_kafka_printed() {
        for printed in [&["zebra", "orders", "a.b", "payments"][..], &["t158380x", "t150461x", "t15838x"]] {
            let mut names = printed.to_vec();
            names.sort_unstable();
            sort_as_admin_result(&mut names, |name| name);
            assert_eq!(names, printed);
        }
    }

    #[test]
    fn decimals_switch_to_an_exponent_where_javas_do() {
        let printed = [0.0, -2.0, 0.001, 0.0001, 1.25e7, f64::NEG_INFINITY, f64::NAN].map(decimal);
        assert_eq!(printed, ["0.0", "-2.0", "0.001", "1.0E-4", "1.25E7", "-Infinity", "NaN"]);
    }

    #[test]
    fn a_date_format_has_numbers_and_quoted_text() {
        let format = DateFormat::new("yyyy-MM-dd'T'HH:mm:ss,SSS %yy").unwrap();
        assert_eq!(format.format(1_700_000_000_007), "2023-11-14T22:13:20,007 %23");
        assert!(DateFormat::new("EEE").is_err());
    }

    #[test]
    fn split_drops_only_trailing_blanks() {
        assert_eq!(split(",a,,", ','), ["", "a"]);
        assert_eq!(split("", ','), [""]);
        assert!(split(",", ',').is_empty());
    }
}
