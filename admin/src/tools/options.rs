//! Command lines as Kafka's tools read them, which is with JOpt Simple.
//!
//! An option is `--name value` or `--name=value`, with one dash or two. Its value is the next word
//! whatever that looks like, and words that belong to no option are ignored. Kafka switches
//! abbreviations off, so a prefix is refused here too, though with a suggestion.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::failure::Failure;

const HELP_WIDTH: usize = 100;
const HELP_INDENT: &str = "      ";

/// An option that a tool accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opt {
    pub name: &'static str,
    short: Option<&'static str>,
    /// What its value is called, if it takes one.
    value: Option<&'static str>,
    value_is_optional: bool,
    takes_many: bool,
    pub help: &'static str,
}

impl Opt {
    pub const fn flag(name: &'static str, help: &'static str) -> Self {
        Self { name, short: None, value: None, value_is_optional: false, takes_many: false, help }
    }

    pub const fn with_value(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { value: Some(value), ..Self::flag(name, help) }
    }

    /// The next word is its value unless it is another option. Left out, the value is empty.
    pub const fn with_optional_value(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { value_is_optional: true, ..Self::with_value(name, value, help) }
    }

    /// Each word up to the next option is a value.
    pub const fn with_values(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { takes_many: true, ..Self::with_value(name, value, help) }
    }

    pub const fn or_short(self, letter: &'static str) -> Self {
        Self { short: Some(letter), ..self }
    }
}

/// The options that were given, in order.
#[derive(Debug)]
pub struct Options {
    given: Vec<(&'static str, Option<String>)>,
    /// Those that belong to no option.
    words: Vec<String>,
}

impl Options {
    pub fn parse(accepted: &[Opt], args: &[String]) -> Result<Self, Failure> {
        let (mut given, mut words) = (Vec::new(), Vec::new());
        let mut args = args.iter().peekable();
        while let Some(arg) = args.next().filter(|arg| *arg != "--") {
            let word = arg.strip_prefix("--").or(arg.strip_prefix('-'));
            let Some(word) = word.filter(|word| !word.is_empty()) else {
                // Kafka would ignore it, and then miss an option that seems to be there.
                if let Some(hint) = tercet_text::typing_hint(arg) {
                    return Err(Failure::Usage(format!("{arg} is not a recognized option: {hint}")));
                }
                words.push(arg.clone());
                continue;
            };
            let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let option = accepted
                .iter()
                .find(|option| option.name == name || option.short == Some(name))
                .ok_or_else(|| unknown(accepted, name))?;
            let mut value = None;
            if option.value_is_optional {
                let next = || args.next_if(|next| !next.starts_with('-')).map(String::as_str);
                value = Some(attached.or_else(next).unwrap_or_default().to_owned());
            } else if option.value.is_some() {
                let missing = || Failure::Usage(format!("Option {name} requires an argument"));
                value = Some(attached.or_else(|| args.next().map(String::as_str)).ok_or_else(missing)?.to_owned());
            }
            given.push((option.name, value));
            while let Some(more) = args.next_if(|next| option.takes_many && !next.starts_with('-')) {
                given.push((option.name, Some(more.clone())));
            }
        }
        Ok(Self { given, words })
    }

    /// The one word that belongs to no option, which must be among `commands`.
    pub fn command(&self, commands: &[&str]) -> Result<&str, Failure> {
        match &self.words[..] {
            [word] if commands.contains(&word.as_str()) => Ok(word),
            [] => Err(Failure::Usage(format!("A command is needed: {}", commands.join(" or ")))),
            words => {
                Err(Failure::Usage(format!("'{}' is not a command; use {}", words.join(" "), commands.join(" or "))))
            }
        }
    }

    pub fn has(&self, option: Opt) -> bool {
        self.given.iter().any(|(name, _)| *name == option.name)
    }

    pub fn values(&self, option: Opt) -> impl Iterator<Item = &str> {
        self.given.iter().filter(move |(name, _)| *name == option.name).filter_map(|(_, value)| value.as_deref())
    }

    /// The values of several options, in the order in which they were given. A flag's is empty.
    pub fn values_of<'a>(&'a self, options: &[Opt]) -> std::vec::IntoIter<&'a str> {
        let given = self.given.iter().filter(|(name, _)| options.iter().any(|it| it.name == *name));
        Vec::from_iter(given.map(|(_, value)| value.as_deref().unwrap_or_default())).into_iter()
    }

    /// The value of an option that may be given only once.
    pub fn value(&self, option: Opt) -> Result<Option<&str>, Failure> {
        let mut values = self.values(option);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Failure::new(format!(
                "Found multiple arguments for option {}, but you asked for only one",
                option.name
            ))),
        }
    }

    pub fn parsed<T: FromStr>(&self, option: Opt) -> Result<Option<T>, Failure> {
        let failed = |text| {
            let hint = tercet_text::typing_hint(text).map(|hint| format!("Check the value: {hint}."));
            Failure::new(format!("Cannot parse argument '{text}' of option {}", option.name)).or_hint(hint)
        };
        self.value(option)?.map(|text| text.parse().map_err(|_| failed(text))).transpose()
    }

    /// Of an option and its deprecated spelling, the one that was given, or else the current one.
    pub fn either(&self, current: Opt, deprecated: Opt) -> Result<Opt, Failure> {
        self.forbid(current, &[deprecated])?;
        Ok(if self.has(deprecated) { deprecated } else { current })
    }

    /// The `name=value` pairs of an option that may be repeated. Without `=`, the value is empty.
    pub fn pairs(&self, option: Opt) -> impl Iterator<Item = (String, String)> {
        let pairs = self.values(option).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned()))
    }

    pub fn require(&self, option: Opt) -> Result<(), Failure> {
        if self.has(option) {
            return Ok(());
        }
        Err(Failure::Usage(format!("Missing required argument \"[{}]\"", option.name)))
    }

    pub fn required(&self, option: Opt) -> Result<&str, Failure> {
        self.require(option)?;
        Ok(self.value(option)?.unwrap_or_default())
    }

    /// A number that must be within `range`.
    pub fn within<T: FromStr + PartialOrd + Display>(
        &self,
        option: Opt,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>, Failure> {
        match self.parsed(option)? {
            Some(number) if !range.contains(&number) => {
                Err(Failure::Usage(format!("--{} must be from {} to {}", option.name, range.start(), range.end())))
            }
            number => Ok(number),
        }
    }

    /// The one of `choices` that was given.
    pub fn one_of(&self, choices: &[Opt]) -> Result<Opt, Failure> {
        match Vec::from_iter(choices.iter().filter(|option| self.has(**option)))[..] {
            [&only] => Ok(only),
            _ => {
                let names = Vec::from_iter(choices.iter().map(|option| option.name)).join(", --");
                Err(Failure::Usage(format!("Command must include exactly one of --{names}")))
            }
        }
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// Fails if `option` was given along with one of `others`.
    pub fn forbid(&self, option: Opt, others: &[Opt]) -> Result<(), Failure> {
        match others.iter().find(|other| self.has(option) && self.has(**other)) {
            Some(other) => Err(Failure::Usage(format!(
                "Option \"[{}]\" can't be used with option \"[{}]\"",
                option.name, other.name
            ))),
            None => Ok(()),
        }
    }
}

fn unknown(accepted: &[Opt], name: &str) -> Failure {
    if let Some(hint) = tercet_text::typing_hint(name) {
        return Failure::Usage(format!("{name} is not a recognized option: {hint}"));
    }
    let distance = |option: &&Opt| strsim::damerau_levenshtein(option.name, name);
    let is_near = |option: &&Opt| !name.is_empty() && (option.name.starts_with(name) || distance(option) <= 2);
    let nearest = accepted.iter().filter(is_near).min_by_key(distance);
    let suggestion = nearest.map(|option| format!("; did you mean --{}?", option.name)).unwrap_or_default();
    Failure::Usage(format!("{name} is not a recognized option{suggestion}"))
}

/// Each option on a line, and what it does below.
pub fn help(accepted: &[Opt]) -> String {
    let mut text = String::new();
    for option in accepted {
        let value = option.value.map(|value| format!(" <{value}>")).unwrap_or_default();
        let short = option.short.map(|letter| format!(", -{letter}")).unwrap_or_default();
        text += &format!("  --{}{short}{value}\n", option.name);
        let mut line = HELP_INDENT.to_owned();
        for word in option.help.split_whitespace() {
            if line.len() + word.len() > HELP_WIDTH {
                text += &format!("{}\n", std::mem::replace(&mut line, HELP_INDENT.to_owned()).trim_end());
            }
            line += &format!("{word} ");
        }
        text += &format!("{}\n", line.trim_end());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: Opt = Opt::flag("list", "");
    const TOPIC: Opt = Opt::with_value("topic", "name", "");

    fn check(line: &str) -> Result<(bool, Option<String>), String> {
        let args: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let read = |options: Options| Ok((options.has(LIST), options.value(TOPIC)?.map(str::to_owned)));
        Options::parse(&[LIST, TOPIC], &args).and_then(read).map_err(|failure| failure.to_string())
    }

    #[test]
    fn spellings_that_kafka_accepts() {
        for (line, list, topic) in [
            ("--list --topic a", true, Some("a")),
            ("--topic=a=b", false, Some("a=b")),
            ("-list -topic=a", true, Some("a")),
            ("--topic --list", false, Some("--list")),
            ("--topic= --list", true, Some("")),
            ("--list=yes extra -", true, None),
            ("-- --list", false, None),
        ] {
            assert_eq!(check(line), Ok((list, topic.map(str::to_owned))), "{line}");
        }
    }

    #[test]
    fn spellings_that_kafka_refuses() {
        for (line, message) in [
            ("--nope", "nope is not a recognized option"),
            ("--l", "l is not a recognized option; did you mean --list?"),
            (
                "--topic\u{a0}a",
                "topic\u{a0}a is not a recognized option: it has a no-break space, as copied from a web page; type the spaces again",
            ),
            ("–list", "–list is not a recognized option: it begins with a long dash; type two hyphens"),
            ("--topic", "Option topic requires an argument"),
            ("--topic a --topic b", "Found multiple arguments for option topic, but you asked for only one"),
        ] {
            assert_eq!(check(line), Err(message.to_owned()));
        }
    }
}
