//! The ISO 8601 times and durations that a reset takes.

use regex_lite::{Captures, Regex};

const DAY_MS: i64 = 86_400_000;

/// Milliseconds since 1970. Without a zone, the time is in UTC.
pub fn datetime_ms(text: &str) -> Option<i64> {
    let pattern = r"^(\d{4})-(\d\d?)-(\d\d?)T(\d\d?):(\d\d):(\d\d)(?:\.(\d+))?(?:Z|([+-])(\d\d)(?::?(\d\d))?)?$";
    let found = Regex::new(pattern).ok()?.captures(text)?;
    let field = |index| number(&found, index);
    let (year, month, day, hour, minute, second) = (field(1)?, field(2)?, field(3)?, field(4)?, field(5)?, field(6)?);
    let days = first_day(year, month) + day - 1;
    if !(1..=12).contains(&month)
        || day < 1
        || days >= first_day(year, month + 1)
        || hour > 23
        || minute.max(second) > 59
    {
        return None;
    }
    let zone_minutes = (field(9)? * 60 + field(10)?) * sign(&found, 8);
    Some(days * DAY_MS + ((hour * 60 + minute - zone_minutes) * 60 + second) * 1000 + fraction_ms(&found, 7)?)
}

/// As Java's `Duration.parse` reads it: days, hours, minutes and seconds.
pub fn duration_ms(text: &str) -> Option<i64> {
    let pattern = r"(?i)^([+-])?P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:[.,](\d*))?S)?)?$";
    let found = Regex::new(pattern).ok()?.captures(text).filter(|_| !text.ends_with(['P', 'T', 'p', 't']))?;
    let mut ms = fraction_ms(&found, 6)?;
    for (index, unit) in [(2, DAY_MS), (3, 3_600_000), (4, 60_000), (5, 1000)] {
        ms = ms.checked_add(number(&found, index)?.checked_mul(unit)?)?;
    }
    Some(ms * sign(&found, 1))
}

/// Days from 1970 to the start of a month. Counting years from March puts the leap day last.
fn first_day(year: i64, month: i64) -> i64 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    year * 365 + year / 4 - year / 100 + year / 400 + (month * 153 + 2) / 5 - 719_468
}

fn number(found: &Captures, index: usize) -> Option<i64> {
    found.get(index).map_or(Some(0), |digits| digits.as_str().parse().ok())
}

fn fraction_ms(found: &Captures, index: usize) -> Option<i64> {
    format!("{:0<3.3}", found.get(index).map_or("", |digits| digits.as_str())).parse().ok()
}

fn sign(found: &Captures, index: usize) -> i64 {
    if found.get(index).is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times() {
        assert_eq!(datetime_ms("1970-01-01T00:00:00.000"), Some(0));
        for text in ["2024-02-29T12:00:00.250", "2024-02-29T12:00:00.25Z", "2024-02-29T06:30:00.250-05:30"] {
            assert_eq!(datetime_ms(text), Some(1_709_208_000_250), "{text}");
        }
        for text in ["2023-02-29T00:00:00.000", "2024-13-01T00:00:00.000", "2024-12-32T00:00:00.000", "2024-01-01"] {
            assert_eq!(datetime_ms(text), None, "{text}");
        }
    }

    #[test]
    fn durations() {
        assert_eq!(["P1DT1H1M1.5S", "pt15m", "-PT1S"].map(duration_ms), [Some(90_061_500), Some(900_000), Some(-1000)]);
        assert_eq!(["P", "P1DT", "P1M", "15m", "P999999999999999D"].map(duration_ms), [None; 5]);
    }
}
