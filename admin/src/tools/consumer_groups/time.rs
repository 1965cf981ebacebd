//! The times and durations that a reset takes, as Kafka's tool reads them.

use jiff::civil::DateTime;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// Milliseconds since 1970. Without a zone, the time is in UTC.
///
/// Java reads what follows the dot as a number of milliseconds, so `.25` is 25 ms and not a quarter of a second.
pub fn datetime_ms(text: &str) -> Option<i64> {
    let text = text.trim().to_uppercase().replacen(' ', "T", 1);
    let time_begins = text.find('T')?;
    let zone_begins = text[time_begins..].find(['Z', '+', '-']).map_or(text.len(), |at| time_begins + at);
    let (local, zone) = text.split_at(zone_begins);
    let (seconds, ms) = local.split_once('.').unwrap_or((local, "0"));
    let ms: i64 = ms.parse().ok().filter(|&ms| ms < 1000)?;
    let seconds = DateTime::strptime("%Y-%m-%dT%H:%M:%S", seconds).ok()?;
    // In two steps, since a timestamp ends some hours before the year 9999 does.
    let epoch = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    let local_epoch: Timestamp = format!("{epoch}{}", if zone.is_empty() { "Z" } else { zone }).parse().ok()?;
    Some(local_epoch.as_millisecond() + seconds.duration_since(epoch).as_secs() * 1000 + ms)
}

/// An ISO 8601 duration in which, as in Java, each part may have a sign of its own: `PT1H-5M` is 55 minutes.
pub fn duration_ms(text: &str) -> Option<i64> {
    let text = text.trim().to_uppercase().replace(".S", "S");
    // The parts are read one by one below, so this checks their order.
    text.replace(['+', '-'], "").parse::<Span>().ok()?;
    let (sign, text) = split_sign(&text);
    let text = text.strip_prefix('P')?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut total = 0_i128;
    for (prefix, parts) in [("P", date), ("PT", time)] {
        for (sign, part) in parts.split_inclusive(char::is_alphabetic).map(split_sign) {
            let span: Span = format!("{prefix}{part}").parse().ok()?;
            total += sign * span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_millis();
        }
    }
    (sign * total).try_into().ok()
}

fn split_sign(text: &str) -> (i128, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The expected values are those of Kafka 4.3 on Java 17, where it accepts the text.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times() {
        for (text, ms) in [
            ("2024-02-29T12:00:00.250", 1_709_208_000_250),
            ("2024-02-29T12:00:00.25Z", 1_709_208_000_025),
            ("2024-2-9T1:2:3.4", 1_707_440_523_004),
            ("2024-02-29T12:00:00.250+05", 1_709_190_000_250),
            ("2024-02-29T12:00:00.250-05:30", 1_709_227_800_250),
            ("9999-12-31T23:59:59.999", 253_402_300_799_999),
            (" 2024-02-29 12:00:00z", 1_709_208_000_000),
        ] {
            assert_eq!(datetime_ms(text), Some(ms), "{text}");
        }
        // Kafka drops the minutes of a zone that has no colon.
        assert_eq!(datetime_ms("2024-02-29T12:00:00.250+0530"), Some(1_709_188_200_250));
        for text in ["2023-02-29T00:00:00.000", "2024-02-29T24:00:00.000", "2024-02-29T12:00:00.2500", "2024-01-01"] {
            assert_eq!(datetime_ms(text), None, "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, ms) in [
            ("P1DT1H1M1.5S", 90_061_500),
            ("pt15m", 900_000),
            ("PT1H-5M", 3_300_000),
            ("-PT1H-5M", -3_300_000),
            ("P-1DT+25H", 3_600_000),
            ("PT-0.5S", -500),
            ("PT1.S", 1000),
            ("PT1,5S", 1500),
        ] {
            assert_eq!(duration_ms(text), Some(ms), "{text}");
        }
        for text in ["P", "P1DT", "P1M", "15m", "PT.25S", "PT5M1H", "PT1-5M", "P999999999999999D"] {
            assert_eq!(duration_ms(text), None, "{text}");
        }
    }
}
