//! The terminal's own commands: the everyday flags of their POSIX and GNU namesakes.

mod bytes;
mod filters;
mod generate;
mod grep;
mod job;
mod listing;
mod places;

use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Parser};
use job::Fail;
pub(super) use job::Job;
use tercet_ids::BrokerId;
use tercet_text::units;

use super::{CLEAR_SCREEN, Location, Session, program};
use crate::commands::Format;

const SLEEP_MAX: Duration = Duration::from_secs(24 * 3600);

/// `-h` means sizes for people here, so help is only `--help`.
#[derive(Parser)]
#[command(name = "", no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
#[command(args_override_self = true)]
#[command(arg = Arg::new("help").long("help").help("Print this text").action(ArgAction::Help).global(true))]
pub(super) enum Builtin {
    /// List the brokers and controllers
    Hosts(Format),
    /// Stand on another broker until `exit`, or run one command there
    Ssh {
        #[arg(value_name = "broker-N [COMMAND]", value_parser = program::broker_named)]
        host: BrokerId,
    },
    /// Go back from `ssh`, or leave the terminal
    Exit { code: Option<u8> },
    /// Change directory; with no name, to the log root
    Cd { dir: Option<String> },
    /// Print the current directory
    Pwd,
    /// List files
    Ls(listing::Ls),
    /// Draw a directory and all below it
    Tree(listing::Tree),
    /// Add up the bytes in use, leaving out the unused part of index files
    Du(listing::Du),
    /// Print files
    Cat { paths: Vec<String> },
    /// Print bytes in hexadecimal
    Xxd(bytes::Xxd),
    /// Print the POSIX checksum and the size of files
    Cksum { paths: Vec<String> },
    /// Count lines, words and bytes
    Wc(bytes::Wc),
    /// Print words; -n leaves out the newline, and -e reads escapes such as \n
    Echo { words: Vec<String> },
    /// Print arguments in a format with %s, %d, %x or %b, which is reused until they run out
    Printf { format: String, arguments: Vec<String> },
    /// Print a sequence of whole numbers
    Seq(generate::Seq),
    /// Print the lines that match a pattern
    Grep(grep::Grep),
    /// Print the first lines
    Head(filters::Head),
    /// Print the last lines
    Tail(filters::Tail),
    /// Sort lines
    Sort(filters::Sort),
    /// Merge neighbouring lines that are equal
    Uniq(filters::Uniq),
    /// Print some fields or characters of each line
    Cut(filters::Cut),
    /// Let time pass
    Sleep {
        /// Seconds, as in 0.5, or a time with its unit, as in 200ms
        #[arg(value_parser = pause)]
        time: Duration,
    },
    /// Succeed, as in `COMMAND || true`
    True,
    /// Fail
    False,
    /// List the lines typed so far
    History,
    /// Clear the screen
    Clear,
    /// List the commands; `help NAME` describes one
    Help,
}

impl Builtin {
    pub(super) fn read(words: &[String]) -> Result<Self, clap::Error> {
        let mut words = words.to_vec();
        match &mut words[..] {
            // Their arguments are text, whatever they look like.
            [name, rest @ ..] if name == "echo" => return Ok(Self::Echo { words: rest.to_vec() }),
            [name, first, ..] if name == "printf" && !matches!(&**first, "--" | "--help") => {
                words.insert(1, "--".into())
            }
            [name, first, ..] if name == "head" || name == "tail" => {
                if let Some(count) = first.strip_prefix('-').filter(|count| count.parse::<u64>().is_ok()) {
                    *first = format!("-n{count}");
                }
            }
            _ => {}
        }
        let builtin = Self::try_parse_from(words)?;
        let checked = match &builtin {
            Self::Printf { format, arguments } => generate::printf(format, arguments).map(drop),
            Self::Seq(seq) => seq.plan().map(drop),
            Self::Grep(grep) => grep.regex().map(drop),
            _ => Ok(()),
        };
        checked.map(|()| builtin).map_err(|problem| clap::Error::raw(ErrorKind::InvalidValue, problem))
    }

    /// Whether these are the words of the text tool `cut`, rather than of the fault, which has no short flags.
    pub(super) fn is_text_cut(args: &[String]) -> bool {
        let long = ["--fields", "--characters", "--delimiter"];
        let is_short = |arg: &str| arg.starts_with('-') && !arg.starts_with("--") && arg != "-h";
        args.iter().any(|arg| is_short(arg) || long.iter().any(|flag| arg.starts_with(flag)))
    }

    pub(super) async fn run(self, mut job: Job<'_>, session: &Session, location: &mut Location) -> u8 {
        let outcome = self.work(&mut job, session, location).await;
        job.finish(outcome).await
    }

    async fn work(self, job: &mut Job<'_>, session: &Session, location: &mut Location) -> Result<(), Fail> {
        match self {
            Self::Hosts(format) => places::hosts(format, job, session, location).await,
            Self::Ssh { host } => Ok(location.enter(host, &session.cluster)?),
            Self::Exit { code } => {
                location.leave();
                job.code = code.unwrap_or(if location.has_exited { location.code } else { 0 });
                Ok(())
            }
            Self::Cd { dir } => places::cd(dir.as_deref(), &mut location.place),
            Self::Pwd => job.print(format!("{}\n", job.files.cwd.display())).await,
            Self::Ls(ls) => ls.run(job).await,
            Self::Tree(tree) => tree.run(job).await,
            Self::Du(du) => du.run(job).await,
            Self::Cat { paths } => bytes::cat(&paths, job).await,
            Self::Xxd(xxd) => xxd.run(job).await,
            Self::Cksum { paths } => bytes::cksum(&paths, job).await,
            Self::Wc(wc) => wc.run(job).await,
            Self::Echo { words } => job.print(generate::echo(&words)).await,
            Self::Printf { format, arguments } => job.print(generate::printf(&format, &arguments)?).await,
            Self::Seq(seq) => seq.run(job).await,
            Self::Grep(grep) => grep.run(job).await,
            Self::Head(head) => head.run(job).await,
            Self::Tail(tail) => tail.run(job).await,
            Self::Sort(sort) => sort.run(job).await,
            Self::Uniq(uniq) => uniq.run(job).await,
            Self::Cut(cut) => cut.run(job).await,
            Self::Sleep { time } => {
                session.host.sleep(time).await;
                Ok(())
            }
            Self::True | Self::False => {
                job.code = u8::from(matches!(self, Self::False));
                Ok(())
            }
            Self::History => {
                let lines = session.history.iter().map(|(number, line)| format!("{number:5}  {line}\n"));
                job.print(String::from_iter(lines)).await
            }
            Self::Clear => job.print(if job.console.stdout.is_terminal() { CLEAR_SCREEN } else { "" }).await,
            Self::Help => job.print(places::help()).await,
        }
    }
}

fn pause(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.map_or_else(|| units::parse_duration(text), Ok)?;
    if time > SLEEP_MAX { Err("the most is 24h, and `warp` ages data without waiting".to_owned()) } else { Ok(time) }
}
