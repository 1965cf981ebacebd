//! Choosing topics by regular expression, as Kafka's `IncludeList` does.

use regex_lite::Regex;

use super::failure::Failure;

#[derive(Debug)]
pub struct TopicFilter(Regex);

impl TopicFilter {
    /// Commas separate alternatives. Spaces, and quotes around the whole, are dropped.
    pub fn new(text: &str) -> Result<Self, Failure> {
        let pattern = text.trim().replace(',', "|").replace(' ', "");
        Self::exact(pattern.trim_matches(['"', '\'']))
    }

    /// The pattern as it stands.
    pub fn exact(pattern: &str) -> Result<Self, Failure> {
        // Compiled bare as well, or `a)(b` would pass by closing the group around it.
        Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).map(Self).map_err(|_| {
            Failure::Failed {
                message: format!("{pattern} is an invalid regex."),
                hint: Some("Write .* for any text. Look-around and back-references are not supported.".to_owned()),
            }
        })
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.0.is_match(topic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_must_match_the_whole_name() {
        let check = |pattern| {
            let filter = TopicFilter::new(pattern).map_err(|failure| failure.to_string())?;
            Ok::<_, String>(
                ["a.b", "orders", "zebra"].into_iter().filter(|name| filter.matches(name)).collect::<Vec<_>>(),
            )
        };
        assert_eq!(check("o.*, zebra").unwrap(), ["orders", "zebra"]);
        assert_eq!(check("\"orders\"").unwrap(), ["orders"]);
        assert!(check("order").unwrap().is_empty());
        assert!(check("").unwrap().is_empty());
        assert_eq!(check("(").unwrap_err(), "( is an invalid regex.");
        assert!(check("a)(b").is_err());
    }
}
