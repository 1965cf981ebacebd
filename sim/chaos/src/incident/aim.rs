//! What a program uses, and the placeholders by which an incident's lines name it.

use std::fmt;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use tercet_ids::TopicPartition;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aim {
    /// A partition that it has written.
    pub output: Option<TopicPartition>,
    /// One that it reads.
    pub input: Option<TopicPartition>,
    pub is_fed: bool,
    pub group: Option<String>,
    /// The name of the request with which it commits offsets.
    pub commit: Option<String>,
    /// Its group is a consumer group or a streams group.
    pub has_member_epochs: bool,
    pub is_share: bool,
    pub transactional_id: Option<String>,
    /// Who it logs in as.
    pub principal: Option<String>,
    pub has_tls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Output,
    Input,
    Group,
    Transaction,
    Feed,
    Commit,
    /// It reads from a position of its own, and so is not in a share group.
    Position,
    Login,
    Tls,
}

/// A line that has it is run once for each broker.
const EACH_BROKER: &str = "broker";
const PLACEHOLDERS: [(&str, Role); 13] = [
    ("output", Role::Output),
    ("output-partition", Role::Output),
    ("output-number", Role::Output),
    ("input", Role::Input),
    ("input-partition", Role::Input),
    ("input-number", Role::Input),
    ("group", Role::Group),
    ("commit", Role::Commit),
    ("stale-commit", Role::Commit),
    ("stale-commit", Role::Position),
    ("fetch", Role::Position),
    ("transactional-id", Role::Transaction),
    ("user", Role::Login),
];

#[expect(clippy::unwrap_used, reason = "the pattern is fixed, and every test uses it")]
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([a-z][a-z_-]*)\}").unwrap());

pub(super) fn roles_in(line: &str) -> impl Iterator<Item = Role> {
    PLACEHOLDERS.into_iter().filter(move |(name, _)| line.contains(&format!("{{{name}}}"))).map(|(_, role)| role)
}

impl Role {
    pub fn absence(self) -> &'static str {
        match self {
            Self::Output => "it writes nothing",
            Self::Input => "it reads nothing",
            Self::Group => "it is in no group",
            Self::Transaction => "it uses no transactions",
            Self::Feed => "it is given no --feed",
            Self::Commit => "it commits no offsets",
            Self::Position => "it is in a share group",
            Self::Login => "it does not log in",
            Self::Tls => "it uses no TLS",
        }
    }

    pub fn need(self) -> &'static str {
        match self {
            Self::Output => "writes",
            Self::Input => "reads",
            Self::Group => "a group",
            Self::Transaction => "transactions",
            Self::Feed => "--feed",
            Self::Commit => "commits",
            Self::Position => "no share group",
            Self::Login => "--sasl or --mtls",
            Self::Tls => "--tls",
        }
    }
}

impl Aim {
    pub(super) fn example() -> Self {
        let (partition, name) = (Some(TopicPartition::new("t", 0)), Some("n".to_owned()));
        let (output, input, commit) = (partition.clone(), partition, Some("OffsetCommit".to_owned()));
        Self {
            output,
            input,
            is_fed: true,
            group: name.clone(),
            commit,
            has_member_epochs: false,
            is_share: false,
            principal: name.clone(),
            has_tls: true,
            transactional_id: name,
        }
    }

    pub(super) fn has(&self, role: Role) -> bool {
        match role {
            Role::Output => self.output.is_some(),
            Role::Input => self.input.is_some(),
            Role::Group => self.group.is_some(),
            Role::Transaction => self.transactional_id.is_some(),
            Role::Feed => self.is_fed,
            Role::Commit => self.commit.is_some(),
            Role::Position => !self.is_share,
            Role::Login => self.principal.is_some(),
            Role::Tls => self.has_tls,
        }
    }

    /// Whether it has shown all that it showed in an earlier run, but for commits, which may be seconds apart.
    pub fn covers(&self, earlier: &Self) -> bool {
        let roles = [Role::Output, Role::Input, Role::Group, Role::Transaction];
        roles.into_iter().all(|role| self.has(role) || !earlier.has(role))
    }

    /// The lines that one line of an incident stands for.
    pub fn lines(&self, line: &str, brokers: &[i32]) -> Result<Vec<String>, String> {
        let times = if line.contains(&format!("{{{EACH_BROKER}}}")) { brokers.len() } else { 1 };
        brokers.iter().take(times).map(|&broker| self.fill(line, broker)).collect()
    }

    pub(super) fn fill(&self, line: &str, broker: i32) -> Result<String, String> {
        let mut unknown = None;
        let filled = PLACEHOLDER.replace_all(line, |found: &Captures<'_>| {
            self.value(&found[1], broker).unwrap_or_else(|| unknown.insert(found[0].to_owned()).clone())
        });
        let mut names = PLACEHOLDERS.map(|(name, _)| format!("{{{name}}}")).to_vec();
        names.dedup();
        let names = names.join(", ");
        match unknown {
            Some(unknown) => Err(format!("{unknown} stands for nothing; choose from {names} and {{{EACH_BROKER}}}")),
            None => Ok(filled.into_owned()),
        }
    }

    fn value(&self, name: &str, broker: i32) -> Option<String> {
        // A program chooses these names. A topic's has nothing that needs quotes.
        let quoted = |name: &String| format!("'{}'", name.replace('\'', r"'\''"));
        let (side, part) = name.split_once('-').unwrap_or((name, ""));
        let partition = if side == "output" { &self.output } else { &self.input };
        match (side, part) {
            ("output" | "input", "") => partition.as_ref().map(|it| it.topic.clone()),
            ("output" | "input", "partition") => partition.as_ref().map(ToString::to_string),
            ("output" | "input", "number") => partition.as_ref().map(|it| it.partition.to_string()),
            ("group", "") => self.group.as_ref().map(quoted),
            ("fetch", "") => Some("Fetch".to_owned()),
            ("commit", "") => self.commit.clone(),
            ("stale", "commit") => self.commit.as_deref().map(|request| match (request, self.has_member_epochs) {
                ("OffsetCommit", true) => "STALE_MEMBER_EPOCH".to_owned(),
                _ => "ILLEGAL_GENERATION".to_owned(),
            }),
            ("transactional", "id") => self.transactional_id.as_ref().map(quoted),
            ("user", "") => self.principal.as_ref().map(quoted),
            (EACH_BROKER, "") => Some(broker.to_string()),
            _ => None,
        }
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = self
            .group
            .as_ref()
            .map(|group| format!(" in {}group {group}", if self.is_share { "share " } else { "" }))
            .unwrap_or_default();
        let transactions = self.transactional_id.as_ref().map(|_| " in transactions").unwrap_or_default();
        let reads = self.input.iter().map(|it| format!("reads {}{group}", it.topic));
        let writes = self.output.iter().map(|it| format!("writes {}{transactions}", it.topic));
        match Vec::from_iter(reads.chain(writes)).join(", and ") {
            uses if uses.is_empty() => write!(f, "It neither reads nor writes."),
            uses if self.input.is_some() && !self.is_fed => {
                write!(f, "It {uses}. With no --feed, its reading is hardly judged.")
            }
            uses => write!(f, "It {uses}."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word_whatever_it_holds() {
        let group = "it's {output}; heal $x";
        let aim = Aim { group: Some(group.to_owned()), ..Aim::example() };
        let [line] = &aim.lines("kill coordinator:{group}", &[1, 2]).unwrap()[..] else { panic!() };
        assert_eq!(tercet_shell::terminal::words(line), ["kill", &format!("coordinator:{group}")]);
        assert_eq!(aim.lines("stop {broker}", &[1, 2]).unwrap(), ["stop 1", "stop 2"]);
    }
}
