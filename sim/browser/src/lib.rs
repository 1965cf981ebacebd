//! What `tercet play` serves, as a WebAssembly module for a worker in the reader's browser.
//!
//! It is built for WASI, whose clock tokio needs even while its own is paused. `web/site/module.js` stands in for the
//! system. Each call of [`answer`] reads one request from standard input, and writes the reply to standard output.

#[cfg(target_os = "wasi")]
mod lz4_allocator;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Deserialize;
use serde_json::{Value, json};
use tercet_api::{Error, ErrorKind};
use tercet_playground::{Catalogue, Opening, Recording, Request, Showing, VirtualSession};

#[derive(Deserialize)]
#[serde(tag = "route", content = "body", rename_all = "snake_case")]
enum Call {
    Hello {},
    Recording(Showing),
    Open(Opening),
    Ask { session: String, request: Request },
    Close { session: String },
}

#[derive(Default)]
struct Sessions {
    open: BTreeMap<String, VirtualSession>,
    opened: u64,
}

thread_local!(static SESSIONS: RefCell<Sessions> = RefCell::default());

/// The reply is `{"ok": …}` or `{"error": {"kind", "message"}}`.
#[expect(unsafe_code, reason = "only a function with a fixed name can be called from JavaScript")]
#[unsafe(no_mangle)]
pub extern "C" fn answer() {
    let call = serde_json::from_reader(io::stdin().lock());
    let call = call.map_err(|error| Error::invalid(format!("this request cannot be read: {error}")));
    let reply = match call.and_then(|call| SESSIONS.with_borrow_mut(|sessions| sessions.serve(call))) {
        Ok(value) => json!({ "ok": value }),
        Err(error) => json!({ "error": error }),
    };
    writeln!(io::stdout(), "{reply}").expect("the worker takes all output");
}

impl Sessions {
    fn serve(&mut self, call: Call) -> Result<Value, Error> {
        let catalogue = Catalogue::default();
        match call {
            Call::Hello {} => catalogue.hello(),
            Call::Recording(Showing { scenario: name, seed }) => {
                let scenario = catalogue.scenario(&name)?;
                Ok(json!(Recording::make(&name, &scenario, scenario.seed(seed))?))
            }
            Call::Open(opening) => {
                let scenario = opening.scenario.as_ref().map(|name| catalogue.scenario(name)).transpose()?;
                self.opened += 1;
                self.open.insert(self.opened.to_string(), VirtualSession::open(opening, scenario)?);
                Ok(json!({ "session": self.opened.to_string() }))
            }
            Call::Ask { session, request } => {
                let gone = || Error::new(ErrorKind::NotFound, "this session has ended; open another");
                self.open.get_mut(&session).ok_or_else(gone)?.answer(request)
            }
            Call::Close { session } => {
                self.open.remove(&session);
                Ok(json!({}))
            }
        }
    }
}
