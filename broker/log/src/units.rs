//! Numbers as people say them.

use tercet_text::counted;
const TIME_UNITS: [(u64, &str); 5] =
    [(365 * 86_400_000, "year"), (86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1000, "second")];

/// The size of a time span in its two largest units, such as `6 days 23 hours`. The sign is dropped.
pub(crate) fn duration(ms: i64) -> String {
    let ms = ms.unsigned_abs();
    let Some(place) = TIME_UNITS.iter().position(|&(unit, _)| ms >= unit) else { return format!("{ms} ms") };
    let (unit, name) = TIME_UNITS[place];
    let large = counted(ms / unit, name);
    match TIME_UNITS.get(place + 1) {
        Some(&(small, name)) if ms % unit >= small => format!("{large} {}", counted(ms % unit / small, name)),
        None if ms < 10_000 && ms % unit >= 100 => format!("{}.{} seconds", ms / unit, ms % unit / 100),
        _ => large,
    }
}

/// Exact below 10 KiB, where lessons count single batches.
pub(crate) fn bytes(bytes: u64) -> String {
    if bytes < 10 << 10 {
        return counted(bytes, "byte");
    }
    let power = (bytes.ilog2() / 10).min(4);
    let number = format!("{:.1}", bytes as f64 / (1_u64 << (10 * power)) as f64);
    format!("{} {}", number.trim_end_matches(".0"), ["KiB", "MiB", "GiB", "TiB"][power as usize - 1])
}

/// A setting as one would type it, and what that comes to: `retention.ms=60000 (1 minute)`.
pub(crate) fn time_setting(name: &str, ms: i64) -> String {
    if ms < 1000 { format!("{name}={ms}") } else { format!("{name}={ms} ({})", duration(ms)) }
}

pub(crate) fn size_setting(name: &str, value: u64) -> String {
    if value < 10 << 10 { format!("{name}={value}") } else { format!("{name}={value} ({})", bytes(value)) }
}

/// With enough digits that a ratio which has not passed `limit` never looks as if it had, nor the reverse.
pub(crate) fn ratio(ratio: f64, limit: f64) -> String {
    let digits = if ratio != limit && (ratio - limit).abs() < 0.01 { 4 } else { 2 };
    format!("{ratio:.digits$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_spoken() {
        let spans = [999, 1000, -1500, 61_000, 604_799_999, 604_800_000].map(duration);
        assert_eq!(spans, ["999 ms", "1 second", "1.5 seconds", "1 minute 1 second", "6 days 23 hours", "7 days"]);
        assert_eq!([1, 4000, 1 << 20, 3 << 29].map(bytes), ["1 byte", "4000 bytes", "1 MiB", "1.5 GiB"]);
    }
}
