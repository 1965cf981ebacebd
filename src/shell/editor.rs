//! The prompt, with history and Tab completion.

use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};
use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::Host;
use tercet_shell::commands::Look;
use tercet_shell::terminal;
use tercet_shell::terminal::{HISTORY_LINES_MAX, Terminal};

/// Returns the exit code of `exit`, or 0 after Ctrl+D.
pub(super) async fn converse(terminal: Terminal, host: &Host, console: &Console, look: Look) -> Result<u8, Error> {
    let unusable = |error| Error::failed(format!("cannot read the keyboard: {error}"));
    let config = Config::builder().completion_type(CompletionType::List).completion_show_all_if_ambiguous(true);
    // With the output going to a file, the prompt still belongs on the screen.
    let behavior = if console.stdout.is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
    let config = config.behavior(behavior).auto_add_history(true).max_history_size(HISTORY_LINES_MAX);
    let mut editor: Editor<Typing, DefaultHistory> =
        config.and_then(|config| Editor::with_config(config.build())).map_err(unusable)?;
    let mut prompt = terminal.prompt();
    editor.set_helper(Some(Typing(terminal)));
    loop {
        let typed;
        (typed, prompt, editor) = host.unblock(move || (editor.readline(&prompt), prompt, editor)).await;
        // As in `sh`, Ctrl+D leaves one `ssh` at a time.
        let typed = if matches!(typed, Err(ReadlineError::Eof)) { Ok("exit 0".to_owned()) } else { typed };
        match (typed, editor.helper_mut()) {
            (Ok(line), Some(Typing(terminal))) => {
                let code = terminal.run(&line, console, resized(look)).await;
                if terminal.has_exited() {
                    return Ok(code);
                }
                prompt = terminal.prompt();
            }
            (Err(ReadlineError::Interrupted), _) => {}
            (Ok(_), None) => return Ok(0),
            (Err(error), _) => return Err(unusable(error)),
        }
    }
}

/// The window may have changed since the last line.
fn resized(look: Look) -> Look {
    let now =
        rustix::termios::tcgetwinsize(std::io::stdout()).ok().map(|size| size.ws_col).filter(|&columns| columns > 0);
    Look { columns: look.columns.map(|before| now.unwrap_or(before)), ..look }
}

struct Typing(Terminal);

impl Completer for Typing {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let completion = self.0.complete(line.get(..cursor).unwrap_or(line));
        let pair = |word: String| Pair {
            display: word.split_inclusive('/').next_back().unwrap_or_default().to_owned(),
            replacement: if word.ends_with('/') { word } else { word + " " },
        };
        Ok((completion.start, completion.candidates.into_iter().map(pair).collect()))
    }
}

impl Validator for Typing {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_unfinished = terminal::is_unfinished(context.input());
        Ok(if is_unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Hinter for Typing {
    type Hint = String;
}

impl Highlighter for Typing {}

impl Helper for Typing {}
