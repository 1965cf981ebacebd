use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Where a group begins in a partition that it has not read before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetReset {
    Earliest,
    Latest,
    /// At the first record that is no older than this.
    ByDuration(Duration),
}

impl OffsetReset {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "earliest" => Some(Self::Earliest),
            "latest" => Some(Self::Latest),
            _ => {
                let span: Span =
                    jiff::fmt::temporal::SpanParser::new().parse_span(text.strip_prefix("by_duration:")?).ok()?;
                span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok().map(Self::ByDuration)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_iso_8601_and_not_negative() {
        assert_eq!(
            OffsetReset::parse("by_duration:P1DT1S"),
            Some(OffsetReset::ByDuration(Duration::from_secs(86_401)))
        );
        for wrong in ["none", "by_duration:", "by_duration:-PT1H", "by_duration:1h", "by_duration:P1M"] {
            assert_eq!(OffsetReset::parse(wrong), None, "{wrong}");
        }
    }
}
