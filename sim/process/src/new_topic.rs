//! Topics that are to exist from the start.

use std::str::FromStr;

/// `NAME[:PARTITIONS]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: Option<i32>,
}

/// The controller would refuse a bad name too, but only after the cluster had been started for it.
impl FromStr for TopicSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, partitions) = text.split_once(':').map_or((text, None), |(name, count)| (name, Some(count)));
        if tercet_settings::check_topic_name(name).is_err() {
            return Err("a topic's name is up to 249 ASCII letters, digits, dots, underscores and dashes");
        }
        let count = |text: &str| {
            text.parse().ok().filter(|&count| count > 0).ok_or("write 1 or more partitions, as in orders:3")
        };
        Ok(Self { name: name.to_owned(), partitions: partitions.map(count).transpose()? })
    }
}
