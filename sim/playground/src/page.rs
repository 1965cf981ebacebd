//! The page's files, folded into one: a request for each would take a third of the time to open it.

use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use serde_json::{Map, Value, json};
use tercet_ids::Uuid;

use super::Recording;

const INDEX: &str = include_str!("../../web/index.html");
const ASSETS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
const MAIN: &str = r#"<script type="module" src="main.js"></script>"#;
/// Another site must not frame the page, or it could trick a click on a fault's button.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'";

/// Only the scripts and styles that bear `nonce` take effect, so nothing that a record holds could.
pub(super) fn index(nonce: Uuid) -> Response {
    let policy = format!("{POLICY}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'");
    let headers =
        [(CONTENT_SECURITY_POLICY, &*policy), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    (headers, Html(folded(&format!(" nonce=\"{nonce}\""), ""))).into_response()
}

pub fn export(recording: &Recording) -> String {
    folded(
        "",
        &format!("<script type=\"application/json\" id=\"recording\">{}</script>\n", in_script(&json!(recording))),
    )
}

/// Its modules are `data:` addresses, which can import each other only by name.
fn folded(attributes: &str, data: &str) -> String {
    let (mut page, mut imports) = (INDEX.to_owned(), Map::new());
    for (name, text) in ASSETS {
        if name.ends_with(".css") {
            let link = format!(r#"<link rel="stylesheet" href="{name}">"#);
            page = page.replace(&link, &format!("<style{attributes}>\n{text}</style>"));
        } else {
            let module = BASE64_STANDARD.encode(text.replace("from \"./", "from \"tercet/") + "//# sourceURL=" + name);
            imports.insert(format!("tercet/{name}"), format!("data:text/javascript;base64,{module}").into());
        }
    }
    let imports = in_script(&json!({ "imports": imports }));
    let scripts = format!(
        "{data}<script type=\"importmap\"{attributes}>{imports}</script>\n\
         <script type=\"module\"{attributes}>import \"tercet/main.js\";</script>"
    );
    page.replace(MAIN, &scripts)
}

/// With no `<`, no text in it can end the element.
fn in_script(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}
