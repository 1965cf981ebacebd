//! Sizes, durations and settings, as people write them.

use std::time::Duration;

const BINARY_UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
const DECIMAL_UNITS: [&str; 5] = ["", "kB", "MB", "GB", "TB"];

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|_| "write a number and a unit, as in 500ms, 30s or 7d".to_owned())
}

pub fn parse_ms(text: &str) -> Result<u64, String> {
    parse_duration(text).map(ms)
}

pub fn ms(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// In bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = |units: [&str; 5], base: f64| {
        (0..).zip(units).find(|(_, known)| known.eq_ignore_ascii_case(unit.trim())).map(|(power, _)| base.powi(power))
    };
    match (number.parse::<f64>(), scale(BINARY_UNITS, 1024.0).or(scale(DECIMAL_UNITS, 1000.0))) {
        (Ok(number), Some(scale)) => Ok((number * scale).round() as u64),
        _ => Err("write a number of bytes, or a size such as 10kB or 1MiB".to_owned()),
    }
}

pub fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in min.insync.replicas=1")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// In at most seven characters.
pub fn size(bytes: u64) -> String {
    let (mut number, mut unit) = (bytes as f64, 0);
    while number >= 999.5 && unit + 1 < BINARY_UNITS.len() {
        (number, unit) = (number / 1024.0, unit + 1);
    }
    let decimals = usize::from(unit > 0 && number < 9.95);
    format!("{number:.decimals$} {}", BINARY_UNITS[unit])
}

/// In the units that disks are sold by, to two decimals at most.
pub fn decimal_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog10() / 3).min(6);
    let number = (bytes as f64 / 1000_f64.powi(power as i32) * 100.0).round() / 100.0;
    format!("{number} {}", ["B", "kB", "MB", "GB", "TB", "PB", "EB"][power as usize])
}

/// A time that was asked for, in the largest unit that divides it.
pub fn span(duration: Duration) -> String {
    let ms = duration.as_millis();
    let units = [(31_557_600_000, "y"), (86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| ms > 0 && ms.is_multiple_of(scale)).unwrap_or((1, "ms"));
    format!("{}{unit}", ms / scale)
}

/// A time that was measured.
pub fn elapsed(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1000.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_either_kind_of_unit() {
        for (text, bytes) in [("0", 0), ("100B", 100), ("1MiB", 1 << 20), ("1.5 kib", 1536), ("40GB", 40_000_000_000)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for bad in ["", "MiB", "-1", "1.2.3", "1x", "1é"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_print_short() {
        let printed = [0, 999, 1000, 10_200, 1_000_288, 1 << 20, 1 << 30].map(size);
        assert_eq!(printed, ["0 B", "999 B", "1.0 KiB", "10 KiB", "977 KiB", "1.0 MiB", "1.0 GiB"]);
    }
}
