//! What a line must do, and how it fell short.

use std::time::Duration;

use regex_lite::{Regex, RegexBuilder};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expect {
    pub exit: Exit,
    /// In this order.
    pub shows: Vec<String>,
    pub lacks: Vec<String>,
    pub matches: Vec<String>,
    /// All of standard output.
    pub prints: Option<String>,
    /// For how long the line is repeated until the rest holds.
    pub within: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Any,
}

impl Default for Exit {
    fn default() -> Self {
        Self::Code(0)
    }
}

impl Expect {
    /// What was expected and is not so, each completing "Expected". `output` has both streams.
    pub(super) fn unmet(&self, code: u8, stdout: &str, output: &str) -> Vec<String> {
        let mut unmet = Vec::new();
        if let Exit::Code(wanted) = self.exit
            && wanted != code
        {
            unmet.push(format!("exit code {wanted}"));
        }
        let whole = squeezed(&format!(" {output} "));
        let mut rest = whole.as_str();
        for (text, wanted) in self.shows.iter().map(|text| (text, squeezed(text))) {
            match rest.find(&wanted) {
                // One space may end this text and begin the next.
                Some(at) => rest = &rest[at + wanted.trim_end().len()..],
                None if whole.contains(&wanted) => unmet.push(format!("\"{text}\" after the texts listed before it")),
                None => unmet.push(format!("\"{text}\" in the output")),
            }
        }
        let present = self.lacks.iter().filter(|text| whole.contains(&squeezed(text)));
        unmet.extend(present.map(|text| format!("no \"{text}\" in the output")));
        let unmatched = self.matches.iter().filter(|text| !pattern(text).is_ok_and(|it| it.is_match(output)));
        unmet.extend(unmatched.map(|text| format!("a match for /{text}/")));
        match self.prints.as_deref().map(str::trim) {
            Some(wanted) if wanted.lines().map(str::trim).eq(stdout.trim().lines().map(str::trim)) => {}
            Some("") => unmet.push("nothing on standard output".to_owned()),
            Some(wanted) => unmet.push(format!("just this on standard output:\n{wanted}")),
            None => {}
        }
        unmet
    }
}

pub(super) fn pattern(text: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(text).multi_line(true).size_limit(1 << 20).build();
    built.map_err(|error| format!("this is no regular expression ({error}); for plain text, use `shows`"))
}

/// Each run of white space as one space, also at the ends.
fn squeezed(text: &str) -> String {
    let mut characters: Vec<char> = text.chars().map(|it| if it.is_whitespace() { ' ' } else { it }).collect();
    characters.dedup_by(|a, b| (*a, *b) == (' ', ' '));
    characters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_expectation_says_how_it_failed() {
        let texts = |texts: &[&str]| texts.iter().map(ToString::to_string).collect();
        let check = |expect: Expect, wanted: &[&str]| {
            assert_eq!(expect.unmet(0, " a\tb \nc\n", " a\tb \nc\nhint: d\n"), wanted);
        };
        let none = Expect::default;
        check(Expect { shows: texts(&["a b c", "d"]), lacks: texts(&["e"]), exit: Exit::Any, ..none() }, &[]);
        check(Expect { matches: texts(&["^c$"]), prints: Some("\n  a\tb\n  c".into()), ..none() }, &[]);
        check(Expect { shows: texts(&[" a ", " b ", " d "]), lacks: texts(&["hint ", " int"]), ..none() }, &[]);
        check(Expect { exit: Exit::Code(1), ..none() }, &["exit code 1"]);
        check(
            Expect { shows: texts(&["c", "a", "e"]), ..none() },
            &["\"a\" after the texts listed before it", "\"e\" in the output"],
        );
        check(Expect { lacks: texts(&["b  c"]), ..none() }, &["no \"b  c\" in the output"]);
        check(Expect { matches: texts(&["^d"]), ..none() }, &["a match for /^d/"]);
        check(Expect { prints: Some("c".into()), ..none() }, &["just this on standard output:\nc"]);
        check(Expect { prints: Some(String::new()), ..none() }, &["nothing on standard output"]);
    }
}
