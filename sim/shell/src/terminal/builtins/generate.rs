//! The builtins that make text: `echo`, `printf` and `seq`.

use super::job::{CHUNK_BYTES, Fail, Job, may_hold};

const WIDTH_MAX: usize = 1 << 20;

pub(super) fn echo(words: &[String]) -> Vec<u8> {
    let is_flag = |word: &&String| matches!(word.as_str(), "-n" | "-e" | "-ne" | "-en");
    let (flags, words) = words.split_at(words.iter().take_while(is_flag).count());
    let (flags, text) = (flags.concat(), words.join(" "));
    let mut bytes = if flags.contains('e') { unescape(&text) } else { text.into_bytes() };
    bytes.extend((!flags.contains('n')).then_some(b'\n'));
    bytes
}

fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let number = |skip: usize, radix: u32, most: usize| {
            let end = skip + escape[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
            u32::from_str_radix(&escape[skip..end], radix).map_or((b'\\', 0), |value| (value as u8, end))
        };
        let (byte, length) = match escape.chars().next() {
            Some('n') => (b'\n', 1),
            Some('t') => (b'\t', 1),
            Some('r') => (b'\r', 1),
            Some('e') => (0x1b, 1),
            Some('\\') => (b'\\', 1),
            Some('x') => number(1, 16, 2),
            _ => number(0, 8, 3),
        };
        bytes.push(byte);
        rest = &escape[length..];
    }
    [&bytes, rest.as_bytes()].concat()
}

enum Piece {
    Text(Vec<u8>),
    Field { kind: char, flags: String, width: usize, precision: Option<usize> },
}

fn pieces(mut format: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = format.split_once('%') {
        pieces.push(Piece::Text(unescape(text)));
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '.');
        let (spec, mut after) = (&rest[..rest.len() - after.len()], after.chars());
        let numbers = spec.trim_start_matches(['-', '0']);
        let number = |text: &str| {
            let parsed = format!("0{text}").parse().ok().filter(|&number| number <= WIDTH_MAX);
            parsed.ok_or_else(|| format!("%{spec} needs a width from 0 to {WIDTH_MAX}"))
        };
        let (width, precision) = numbers.split_once('.').map_or((numbers, None), |(width, rest)| (width, Some(rest)));
        let (width, precision) = (number(width)?, precision.map(number).transpose()?);
        pieces.push(match after.next() {
            Some('%') => Piece::Text(b"%".to_vec()),
            Some(kind) if "sbdixgf".contains(kind) => {
                Piece::Field { kind, flags: spec[..spec.len() - numbers.len()].to_owned(), width, precision }
            }
            _ => return Err("a % must be followed by s, d, x, b or another %".to_owned()),
        });
        format = after.as_str();
    }
    pieces.push(Piece::Text(unescape(format)));
    Ok(pieces)
}

/// Goes through the format once.
fn fill<'a>(pieces: &[Piece], values: &mut impl Iterator<Item = &'a str>, out: &mut Vec<u8>) -> Result<(), String> {
    for piece in pieces {
        let (kind, flags, width, precision) = match piece {
            Piece::Text(text) => {
                out.extend_from_slice(text);
                continue;
            }
            Piece::Field { kind, flags, width, precision } => (kind, flags, *width, *precision),
        };
        let value = values.next().unwrap_or_default();
        let number = || match value.trim() {
            "" => Ok(0),
            digits => digits.parse::<i64>().map_err(|_| format!("'{value}' is not a whole number")),
        };
        let mut field: Vec<u8> = match kind {
            's' => String::from_iter(value.chars().take(precision.unwrap_or(usize::MAX))).into(),
            'b' => unescape(value),
            'x' => format!("{:x}", number()?).into(),
            'f' if precision != Some(0) => format!("{}.{}", number()?, "0".repeat(precision.unwrap_or(6))).into(),
            _ => number()?.to_string().into(),
        };
        let (at, filler) = match (flags.contains('-'), flags.contains('0') && !"sb".contains(*kind)) {
            (true, _) => (field.len(), b' '),
            (false, true) => (usize::from(field.starts_with(b"-")), b'0'),
            (false, false) => (0, b' '),
        };
        field.splice(at..at, vec![filler; width.saturating_sub(field.len())]);
        out.append(&mut field);
        may_hold(out.len())?;
    }
    Ok(())
}

pub(super) fn printf(format: &str, arguments: &[String]) -> Result<Vec<u8>, String> {
    let (pieces, mut values, mut out) = (pieces(format)?, arguments.iter().map(String::as_str), Vec::new());
    loop {
        let before = values.len();
        fill(&pieces, &mut values, &mut out)?;
        if values.len() == 0 || values.len() == before {
            return Ok(out);
        }
    }
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Seq {
    /// Print each number in this format, as in 'order-%g'
    #[arg(short, long)]
    format: Option<String>,
    /// Put this between the numbers, in place of a newline
    #[arg(short, long, default_value = "\n", hide_default_value = true)]
    separator: String,
    /// Pad with zeros to one width
    #[arg(short = 'w', long, conflicts_with = "format")]
    equal_width: bool,
    /// LAST, or FIRST LAST, or FIRST STEP LAST
    #[arg(required = true, allow_negative_numbers = true)]
    numbers: Vec<i64>,
}

pub(super) struct Plan {
    first: i64,
    step: i64,
    last: i64,
    format: Vec<Piece>,
}

impl Seq {
    pub(super) fn plan(&self) -> Result<Plan, String> {
        let (first, step, last) = match self.numbers[..] {
            [last] => (1, 1, last),
            [first, last] => (first, 1, last),
            [first, step, last] if step != 0 => (first, step, last),
            _ => return Err("give one to three numbers, and a step other than 0".to_owned()),
        };
        let width = if self.equal_width { first.to_string().len().max(last.to_string().len()) } else { 0 };
        let format = pieces(self.format.as_ref().unwrap_or(&format!("%0{width}d")))?;
        if !format.iter().any(|piece| matches!(piece, Piece::Field { kind: 'd' | 'i' | 'x' | 'g' | 'f', .. })) {
            return Err("the format needs a place for the number, as in 'order-%g'".to_owned());
        }
        Ok(Plan { first, step, last, format })
    }

    pub(super) async fn run(&self, job: &Job<'_>) -> Result<(), Fail> {
        let Plan { first, step, last, format } = self.plan()?;
        let numbers = std::iter::successors(Some(first), |number| number.checked_add(step));
        let mut numbers =
            numbers.take_while(|&number| if step > 0 { number <= last } else { number >= last }).peekable();
        let mut out = Vec::new();
        while let Some(number) = numbers.next() {
            fill(&format, &mut std::iter::repeat(number.to_string().as_str()), &mut out)?;
            out.extend_from_slice(if numbers.peek().is_some() { self.separator.as_bytes() } else { b"\n" });
            if out.len() >= CHUNK_BYTES {
                job.print(std::mem::take(&mut out)).await?;
            }
        }
        job.print(out).await
    }
}
