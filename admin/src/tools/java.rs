//! Habits of Java that show in the output of Kafka's tools.

/// Puts items in the order in which a `HashMap` with their keys would give them back.
///
/// That is by bucket, and within a bucket in the order they were put in. Java departs from this once
/// a bucket holds nine keys, which takes names chosen for the purpose.
pub fn sort_as_hash_map<T>(items: &mut [T], initial_capacity: usize, key: impl Fn(&T) -> &str) {
    let buckets = initial_capacity.max((items.len() * 4).div_ceil(3)).next_power_of_two();
    items.sort_by_cached_key(|item| {
        let hash = hash_code(key(item));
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

/// `String.split`, which drops empty pieces from the end.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let mut pieces: Vec<&str> = text.split(separator).collect();
    while !text.is_empty() && pieces.pop_if(|piece| piece.is_empty()).is_some() {}
    pieces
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
    fn split_drops_only_trailing_blanks() {
        assert_eq!(split(",a,,", ','), ["", "a"]);
        assert_eq!(split("", ','), [""]);
        assert!(split(",", ',').is_empty());
    }
}
