//! A setting's value, read and printed as Kafka does.

use std::collections::BTreeSet;
use std::fmt;

/// A setting's type, numbered as in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Class = 8,
    Password = 9,
}

impl Type {
    pub fn code(self) -> i8 {
        self as i8
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Boolean(bool),
    String(String),
    Integer(i64),
    Double(f64),
    List(Vec<String>),
}

impl Value {
    /// The error is Kafka's reason for refusing the text.
    pub fn parse(kind: Type, text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        match kind {
            Type::Boolean if text.eq_ignore_ascii_case("true") => Ok(Self::Boolean(true)),
            Type::Boolean if text.eq_ignore_ascii_case("false") => Ok(Self::Boolean(false)),
            Type::Boolean => Err("Expected value to be either true or false"),
            Type::Short => {
                text.parse::<i16>().map(|short| Self::Integer(short.into())).or(Err("Not a number of type SHORT"))
            }
            Type::String | Type::Class | Type::Password => Ok(Self::String(text.to_owned())),
            Type::Int => text.parse::<i32>().map(|int| Self::Integer(int.into())).or(Err("Not a number of type INT")),
            Type::Long => text.parse().map(Self::Integer).or(Err("Not a number of type LONG")),
            Type::Double => match text.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(Self::Double(number)),
                _ => Err("Not a number of type DOUBLE"),
            },
            Type::List if text.is_empty() => Ok(Self::List(Vec::new())),
            Type::List => {
                let mut seen = BTreeSet::new();
                let items = text.split(',').map(str::trim).filter(|item| seen.insert(*item));
                Ok(Self::List(items.map(str::to_owned).collect()))
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(flag) => flag.fmt(f),
            Self::String(text) => text.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Double(number) => f.write_str(&java_double(*number)),
            Self::List(items) => items.join(",").fmt(f),
        }
    }
}

/// Java always prints a fraction, and uses an exponent outside 0.001 to 10^7.
fn java_double(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}
