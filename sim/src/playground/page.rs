//! The page's files, served one by one or folded into one.

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use serde_json::{Map, Value, json};

use super::Film;
use crate::control::{Error, ErrorKind};

const INDEX: &str = include_str!("../../web/index.html");
const ASSETS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
const MAIN: &str = r#"<script type="module" src="/assets/main.js"></script>"#;
/// Another site must not frame the page, or it could trick a click on a fault's button.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'";

/// Whether a path is one of the page's files, which are the same for everyone and so need no token.
pub(crate) fn is_public(path: &str) -> bool {
    path == "/" || path.starts_with("/assets/")
}

pub(super) async fn index() -> Response {
    served("text/html; charset=utf-8", INDEX)
}

pub(super) async fn asset(Path(name): Path<String>) -> Result<Response, Error> {
    let found = ASSETS.iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or_else(|| Error::new(ErrorKind::NotFound, "the page has no such file; reload it"))?;
    Ok(served(if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" }, text))
}

fn served(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}

/// One file that needs no other. Its modules are `data:` addresses, which can import each other only by name.
pub(crate) fn export(film: &Film) -> String {
    let (mut page, mut imports) = (INDEX.to_owned(), Map::new());
    for (name, text) in ASSETS {
        if name.ends_with(".css") {
            let link = format!(r#"<link rel="stylesheet" href="/assets/{name}">"#);
            page = page.replace(&link, &format!("<style>\n{text}</style>"));
        } else {
            let module = BASE64_STANDARD.encode(text.replace("from \"./", "from \"tercet/"));
            imports.insert(format!("tercet/{name}"), format!("data:text/javascript;base64,{module}").into());
        }
    }
    let (film, imports) = (in_script(&json!(film)), in_script(&json!({ "imports": imports })));
    let scripts = format!(
        "<script type=\"application/json\" id=\"film\">{film}</script>\n\
         <script type=\"importmap\">{imports}</script>\n\
         <script type=\"module\">import \"tercet/main.js\";</script>"
    );
    page.replace(MAIN, &scripts)
}

/// With no `<`, no text in it can end the element.
fn in_script(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}
