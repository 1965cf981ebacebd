//! From a line of text to pipelines of words. It is the part of `sh` that needs no variables and writes no file.

use std::iter::Peekable;
use std::str::Chars;

use super::{LINE_BYTES_MAX, STAGES_MAX};

pub(super) struct Pipeline {
    pub when: When,
    pub stages: Vec<Stage>,
}

/// What the exit code so far must be for a pipeline to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum When {
    Always,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub words: Vec<Word>,
    pub stdout: Stream,
    pub stderr: Stream,
}

/// Where output goes, in terms of the streams that the stage would have had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stream {
    Stdout,
    Stderr,
    Null,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    pub text: String,
    /// The text as a glob, in which what was quoted matches only itself.
    pub pattern: String,
    pub has_wildcard: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Mistake {
    /// Another line could complete it.
    #[error("{0}")]
    Unfinished(&'static str),
    #[error("{0}")]
    Wrong(&'static str),
    #[error("the line is longer than {} KiB; split it", LINE_BYTES_MAX >> 10)]
    TooLong,
    #[error("a pipeline may have at most {STAGES_MAX} commands")]
    TooManyStages,
}

const NO_VARIABLES: Mistake =
    Mistake::Wrong("the terminal has no variables; write the value itself, or put a literal $ in single quotes");
const NO_SUBSTITUTION: Mistake = Mistake::Wrong(
    "the terminal has no command substitution; pipe the output with |, or put the text in single quotes",
);
const NO_WRITING: Mistake =
    Mistake::Wrong("the terminal writes no files; output can go only to a pipe, to /dev/null, or with 2>&1");
const OPEN_QUOTE: Mistake = Mistake::Unfinished("a quote is not closed; close it, or put a backslash before it");

enum Token {
    Word(Word),
    Pipe,
    Then(When),
    Newline,
    Redirect { from: Stream, to: Stream },
}

pub(super) fn parse(line: &str) -> Result<Vec<Pipeline>, Mistake> {
    if line.len() > LINE_BYTES_MAX {
        return Err(Mistake::TooLong);
    }
    let blank = || Stage { words: Vec::new(), stdout: Stream::Stdout, stderr: Stream::Stderr };
    let (mut list, mut stages, mut stage, mut when) = (Vec::new(), Vec::new(), blank(), When::Always);
    let line = line.replace("\r\n", "\n");
    for token in tokens(&line)?.into_iter().chain([Token::Newline]) {
        match token {
            Token::Word(word) if stage.words.is_empty() && is_assignment(&word.text) => return Err(NO_VARIABLES),
            Token::Word(word) => stage.words.push(word),
            Token::Redirect { from, to } => {
                let to = match to {
                    Stream::Stdout => stage.stdout,
                    Stream::Stderr => stage.stderr,
                    Stream::Null => Stream::Null,
                };
                *(if from == Stream::Stderr { &mut stage.stderr } else { &mut stage.stdout }) = to;
            }
            Token::Newline if stage.words.is_empty() => {}
            _ if stage.words.is_empty() => return Err(Mistake::Wrong("a command is missing before |, ;, && or ||")),
            end => {
                stages.push(std::mem::replace(&mut stage, blank()));
                if stages.len() > STAGES_MAX {
                    return Err(Mistake::TooManyStages);
                }
                if !matches!(end, Token::Pipe) {
                    list.push(Pipeline { when, stages: std::mem::take(&mut stages) });
                    when = if let Token::Then(next) = end { next } else { When::Always };
                }
            }
        }
    }
    if !stages.is_empty() || when != When::Always {
        return Err(Mistake::Unfinished("a command is missing after |, && or ||"));
    }
    Ok(list)
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn tokens(line: &str) -> Result<Vec<Token>, Mistake> {
    let (mut tokens, mut rest) = (Vec::new(), line.chars().peekable());
    while let Some(&next) = rest.peek() {
        if !ends_word(next) && next != '#' {
            match (word(&mut rest)?, rest.peek()) {
                (Some(number), Some('>')) if matches!(&*number.text, "1" | "2") => {
                    rest.next();
                    let from = if number.text == "2" { Stream::Stderr } else { Stream::Stdout };
                    tokens.push(Token::Redirect { from, to: target(&mut rest)? });
                }
                (word, _) => tokens.extend(word.map(Token::Word)),
            }
            continue;
        }
        rest.next();
        match next {
            '#' => while rest.next_if(|&c| c != '\n').is_some() {},
            '\n' => tokens.push(Token::Newline),
            ';' => tokens.push(Token::Then(When::Always)),
            '|' if rest.next_if_eq(&'|').is_some() => tokens.push(Token::Then(When::Failed)),
            '|' => tokens.push(Token::Pipe),
            '&' if rest.next_if_eq(&'&').is_some() => tokens.push(Token::Then(When::Succeeded)),
            '&' if rest.next_if_eq(&'>').is_some() => {
                let to = target(&mut rest)?;
                tokens.extend([Stream::Stdout, Stream::Stderr].map(|from| Token::Redirect { from, to }));
            }
            '&' => {
                return Err(Mistake::Wrong("the terminal has no &; for traffic, use `load TOPIC --background NAME`"));
            }
            '>' => tokens.push(Token::Redirect { from: Stream::Stdout, to: target(&mut rest)? }),
            '<' => return Err(Mistake::Wrong("the terminal has no <; pipe the input in, as in `echo TEXT | COMMAND`")),
            '(' | ')' => return Err(Mistake::Wrong("the terminal has no subshells; put a parenthesis in quotes")),
            _ => {}
        }
    }
    Ok(tokens)
}

pub(super) fn ends_word(character: char) -> bool {
    character.is_whitespace() || ";|&<>()".contains(character)
}

/// What follows a `>`.
fn target(rest: &mut Peekable<Chars>) -> Result<Stream, Mistake> {
    rest.next_if_eq(&'>');
    let is_stream = rest.next_if_eq(&'&').is_some();
    while rest.next_if(|&c| c == ' ' || c == '\t').is_some() {}
    match (is_stream, &*word(rest)?.unwrap_or_default().text) {
        (true, "1") => Ok(Stream::Stdout),
        (true, "2") => Ok(Stream::Stderr),
        (false, "/dev/null") => Ok(Stream::Null),
        _ => Err(NO_WRITING),
    }
}

/// `None` if there was only a line continuation.
fn word(rest: &mut Peekable<Chars>) -> Result<Option<Word>, Mistake> {
    let (mut word, mut is_quoted) = (Word::default(), false);
    while let Some(character) = rest.next_if(|&c| !ends_word(c)) {
        match character {
            '\\' => {
                match rest.next().ok_or(Mistake::Unfinished("the line ends in a backslash; go on, or remove it"))? {
                    '\n' => {}
                    escaped => word.push(escaped),
                }
            }
            '\'' | '"' => {
                is_quoted = true;
                quoted(character, rest, &mut word)?;
            }
            '*' | '?' | '[' | ']' => {
                word.has_wildcard = true;
                word.text.push(character);
                word.pattern.push(character);
            }
            _ => word.push(unexpanded(character, rest)?),
        }
    }
    Ok((is_quoted || !word.text.is_empty()).then_some(word))
}

fn quoted(quote: char, rest: &mut Peekable<Chars>, word: &mut Word) -> Result<(), Mistake> {
    loop {
        match rest.next().ok_or(OPEN_QUOTE)? {
            end if end == quote => return Ok(()),
            character if quote == '\'' => word.push(character),
            '\\' => match rest.next_if(|&c| "$`\"\\\n".contains(c)) {
                Some('\n') => {}
                escaped => word.push(escaped.unwrap_or('\\')),
            },
            character => word.push(unexpanded(character, rest)?),
        }
    }
}

/// Refuses what `sh` would replace, since passing it on as text would quietly mean something else.
fn unexpanded(character: char, rest: &mut Peekable<Chars>) -> Result<char, Mistake> {
    match (character, rest.peek()) {
        ('`', _) | ('$', Some('(')) => Err(NO_SUBSTITUTION),
        ('$', Some(&next)) if next.is_ascii_alphanumeric() || "_{?$!@#*".contains(next) => Err(NO_VARIABLES),
        _ => Ok(character),
    }
}

impl Word {
    /// `OPTION=GLOB` as two words, and any other as itself.
    pub fn split_option(&self, option: &str) -> Vec<Self> {
        let value = |text: &str| Some(text.strip_prefix(option)?.strip_prefix('=')?.to_owned());
        match (value(&self.text), value(&self.pattern)) {
            (Some(text), Some(pattern)) if self.has_wildcard => {
                vec![Self { text: option.to_owned(), ..Self::default() }, Self { text, pattern, has_wildcard: true }]
            }
            _ => vec![self.clone()],
        }
    }

    fn push(&mut self, literal: char) {
        self.text.push(literal);
        self.pattern.push_str(&glob::Pattern::escape(literal.encode_utf8(&mut [0; 4])));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_split_as_in_sh() {
        for (line, expected) in [
            (r#"a 'b  c' "d\"e\n" f\ g '' h#i # j"#, &["a", "b  c", "d\"e\\n", "f g", "", "h#i"][..]),
            (" a \\\r\n  b\\\nc\r\n", &["a", "bc"]),
            ("grep x$ '$y' 2 2>&1", &["grep", "x$", "$y", "2"]),
        ] {
            let list = parse(line).unwrap();
            assert_eq!(Vec::from_iter(list[0].stages[0].words.iter().map(|word| &word.text)), expected);
        }
    }

    #[test]
    fn redirections_apply_from_the_left() {
        let streams = |line| parse(line).map(|list| (list[0].stages[0].stdout, list[0].stages[0].stderr));
        assert_eq!(streams("a >/dev/null 2>&1"), Ok((Stream::Null, Stream::Null)));
        assert_eq!(streams("a 2>&1 > /dev/null"), Ok((Stream::Null, Stream::Stdout)));
    }

    #[test]
    fn only_what_another_line_can_complete_is_unfinished() {
        for line in ["a |", "a &&\n", "a 'b", "a \\"] {
            assert!(matches!(parse(line), Err(Mistake::Unfinished(_))), "{line}");
        }
        for line in ["| a", "a ;; b", "a > f", "a < f", "a &", "a $B", "a \"$(b)\"", "A=1 b", "(a)"] {
            assert!(matches!(parse(line), Err(Mistake::Wrong(_))), "{line}");
        }
    }
}
