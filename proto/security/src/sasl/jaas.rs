//! `sasl.jaas.config`: a login module, a flag, and options, as in `…PlainLoginModule required username="a";`.

use std::collections::BTreeMap;

use regex_lite::Regex;

use super::Mechanism;
use crate::Secret;

pub type Options = BTreeMap<String, Secret>;

const QUOTED: &str = r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#;

/// `setting` is what to call it in the error.
pub fn parse(setting: &str, text: &str) -> Result<Options, String> {
    let pair = format!(r#"({QUOTED}|[^\s=;"']+)\s*=\s*({QUOTED}|[^\s;"']+)"#);
    let whole = format!(r"^\s*[\w.$]+\s+(?i:required|requisite|sufficient|optional)((?:\s*{pair})*)\s*;\s*$");
    let [pair, whole] = [pair, whole].map(|pattern| Regex::new(&pattern).expect("the pattern is fixed"));
    let Some(found) = whole.captures(text) else {
        let hint = match text.contains(['“', '”', '‘', '’']) {
            true => "it has curly quotes, so type straight ones",
            false if !text.trim_end().ends_with(';') => "it must end with a semicolon",
            false => "check its quotes",
        };
        return Err(format!("{setting} is not MODULE required NAME=\"VALUE\" …; {hint}"));
    };
    Ok(pair.captures_iter(&found[1]).map(|it| (unquoted(&it[1]), unquoted(&it[2]).into())).collect())
}

fn unquoted(word: &str) -> String {
    if !word.starts_with(['"', '\'']) {
        return word.to_owned();
    }
    let (mut text, mut letters) = (String::new(), word[1..word.len() - 1].chars());
    while let Some(letter) = letters.next() {
        text.push(match (letter == '\\').then(|| letters.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            escaped => escaped.unwrap_or(letter),
        });
    }
    text
}

/// The line with which a Java client logs in.
pub fn line(mechanism: Mechanism, options: &[(&str, &str)]) -> String {
    let module = match mechanism {
        Mechanism::Plain => "plain.PlainLoginModule",
        Mechanism::Scram(_) => "scram.ScramLoginModule",
        Mechanism::OauthBearer => "oauthbearer.OAuthBearerLoginModule",
    };
    let option =
        |(name, value): &(&str, &str)| format!(" {name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
    format!("org.apache.kafka.common.security.{module} required{};", String::from_iter(options.iter().map(option)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_people_write_them() {
        let options =
            parse("it", " a.B  Required\n user_a = 'x y'  \"user_b@c\"=\"q;\\\"\" tokenauth=true ; ").unwrap();
        let options = Vec::from_iter(options.iter().map(|(name, value)| (name.as_str(), value.reveal())));
        assert_eq!(options, [("tokenauth", "true"), ("user_a", "x y"), ("user_b@c", "q;\"")]);
        let odd = "a\\n\"b' ;";
        assert_eq!(parse("it", &line(Mechanism::Plain, &[("password", odd)])).unwrap()["password"].reveal(), odd);
    }

    #[test]
    fn a_mistake_is_named_without_the_password() {
        for (text, said) in [
            ("a.B required password=\"hunter2\"", "semicolon"),
            ("a.B required password=\"hunter2;", "quotes"),
            ("a.B required password=“hunter2 x”;", "curly"),
        ] {
            let error = parse("it", text).unwrap_err();
            assert!(error.contains(said) && !error.contains("hunter2"), "{error}");
        }
    }
}
