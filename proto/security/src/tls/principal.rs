//! The name that a certificate gives its holder: its subject as Java writes it, after `ssl.principal.mapping.rules`.

use std::fmt::Write;
use std::str::FromStr;

use regex_lite::{Captures, Regex};
use x509_parser::asn1_rs::ToDer;
use x509_parser::x509::AttributeTypeAndValue;

/// The attributes that RFC 2253 has a word for.
pub(super) const KEYWORDS: [(&str, &[u64]); 9] = [
    ("CN", &[2, 5, 4, 3]),
    ("C", &[2, 5, 4, 6]),
    ("L", &[2, 5, 4, 7]),
    ("ST", &[2, 5, 4, 8]),
    ("STREET", &[2, 5, 4, 9]),
    ("O", &[2, 5, 4, 10]),
    ("OU", &[2, 5, 4, 11]),
    ("DC", &[0, 9, 2342, 19_200_300, 100, 1, 25]),
    ("UID", &[0, 9, 2342, 19_200_300, 100, 1, 1]),
];

/// In the form of RFC 2253, with the last part first.
pub(super) fn subject_of(der: &[u8]) -> Result<String, String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).map_err(|_| "its certificate cannot be read")?;
    let parts = certificate.subject().iter().map(|part| Vec::from_iter(part.iter().map(attribute)).join("+"));
    Ok(Vec::from_iter(Vec::from_iter(parts).into_iter().rev()).join(","))
}

fn attribute(attribute: &AttributeTypeAndValue<'_>) -> String {
    let id = Vec::from_iter(attribute.attr_type().iter().into_iter().flatten());
    let keyword = KEYWORDS.iter().find(|(_, known)| *known == id).map(|(keyword, _)| *keyword);
    if let (Some(keyword), Ok(value)) = (keyword, attribute.as_str()) {
        return format!("{keyword}={}", escaped(value));
    }
    let head = format!("{}=#", keyword.map_or_else(|| attribute.attr_type().to_id_string(), str::to_owned));
    attribute.attr_value().to_der_vec().unwrap_or_default().iter().fold(head, |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub(super) fn escaped(value: &str) -> String {
    let inner = value.len() - value.trim_start().len()..value.trim_end().len();
    let letters = value.char_indices().flat_map(|(place, letter)| {
        let is_special = ",=+<>#;\"\\".contains(letter) || !inner.contains(&place);
        is_special.then_some('\\').into_iter().chain([letter])
    });
    letters.collect()
}

pub struct MappingRules(Vec<Rule>);

enum Rule {
    Default,
    Replace { pattern: Regex, replacement: String, case: Option<char> },
}

impl FromStr for MappingRules {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let syntax = r"^\s*(?:(DEFAULT)|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)";
        let (syntax, mut rest, mut rules) =
            (Regex::new(syntax).expect("the pattern is fixed"), text.trim(), Vec::new());
        let wrong = |problem: String| format!("ssl.principal.mapping.rules has {problem}");
        while !rest.is_empty() {
            let example = "write RULE:PATTERN/REPLACEMENT/ or DEFAULT, as in RULE:^CN=([^,]*).*$/$1/L";
            let found = syntax.captures(rest).ok_or_else(|| wrong(format!("{rest:?}; {example}")))?;
            rules.push(match found.get(2) {
                None => Rule::Default,
                Some(pattern) => Rule::Replace {
                    pattern: Regex::new(&format!("^(?:{})$", pattern.as_str()))
                        .map_err(|error| wrong(format!("the pattern {:?}: {error}", pattern.as_str())))?,
                    replacement: found[3].to_owned(),
                    case: found[4].chars().next(),
                },
            });
            rest = &rest[found[0].len()..];
        }
        Ok(Self(rules))
    }
}

impl MappingRules {
    /// By the first rule that matches all of it.
    pub fn name_of(&self, subject: &str) -> Result<String, String> {
        let apply = |rule: &Rule| {
            let Rule::Replace { pattern, replacement, case } = rule else { return Some(subject.to_owned()) };
            let name = expanded(replacement, &pattern.captures(subject)?);
            Some(match case {
                Some('L') => name.to_lowercase(),
                Some(_) => name.to_uppercase(),
                None => name,
            })
        };
        let unmatched = || format!("none of ssl.principal.mapping.rules matches its subject {subject}");
        self.0.iter().find_map(apply).ok_or_else(unmatched)
    }
}

/// As in Java, `$1x` is the first group and then an x.
fn expanded(replacement: &str, groups: &Captures<'_>) -> String {
    let (mut name, mut letters) = (String::new(), replacement.chars().peekable());
    while let Some(letter) = letters.next() {
        let digit = letters.peek().and_then(|next| next.to_digit(10)).map(|it| it as usize);
        match (letter, digit.filter(|&group| group < groups.len())) {
            ('\\', _) => name.extend(letters.next()),
            ('$', Some(group)) => {
                letters.next();
                name += groups.get(group).map_or("", |it| it.as_str());
            }
            _ => name.push(letter),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_of_kafkas_manual_come_out() {
        let rules = "RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/, RULE:^CN=(.*?),OU=(.*?),O=(.*?)$/$1x@$2$7/L ,\n\
                     RULE:^.*[Cc][Nn]=([a-zA-Z0-9.]*).*$/$1\\/a/U";
        let rules: MappingRules = rules.parse().unwrap();
        for (subject, name) in [
            ("CN=serviceuser,OU=ServiceUsers,O=Unknown", "serviceuser"),
            ("CN=adminUser,OU=Admin,O=Unknown", "adminuserx@admin$7"),
            ("cn=duke", "DUKE/A"),
        ] {
            assert_eq!(rules.name_of(subject).unwrap(), name);
        }
        assert!(rules.name_of("O=Acme").is_err());
        assert!("RULE:(/x/".parse::<MappingRules>().is_err() && "default".parse::<MappingRules>().is_err());
    }
}
