//! The small files that options name.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use tercet_settings::Overrides;

use super::ToolContext;
use super::failure::Failure;
use super::options::{Opt, Options};

const FILE_BYTES_MAX: usize = 16 << 20;

/// The properties in the file that `option` names, or none if it was not given.
pub async fn properties(options: &Options, option: Opt, context: &ToolContext) -> Result<Overrides, Failure> {
    let Some(path) = options.value(option)? else { return Ok(Overrides::new()) };
    tercet_settings::properties::parse(read(path, context).await?)
        .map_err(|error| Failure::new(format!("{path}: {error}")))
}

/// A JSON file, as `check` accepts it. A mistake comes with `example` as its hint.
pub async fn json<F: DeserializeOwned, T>(
    path: &str,
    context: &ToolContext,
    example: &str,
    check: fn(F) -> Result<T, String>,
) -> Result<T, Failure> {
    let parsed = serde_json::from_str(&text(path, context).await?).map_err(|error| error.to_string());
    let hint = Some(format!("The file should look like {example}"));
    parsed.and_then(check).map_err(|problem| Failure::new(format!("{path}: {problem}")).or_hint(hint))
}

/// Kafka's JSON files have one version, which may be left out.
pub fn check_version(version: Option<i32>) -> Result<(), String> {
    match version {
        None | Some(1) => Ok(()),
        Some(other) => Err(format!("Not supported version field value {other}")),
    }
}

pub async fn text(path: &str, context: &ToolContext) -> Result<String, Failure> {
    let decoded = tercet_text::decode(&read(path, context).await?).whole();
    decoded.map_err(|error| Failure::new(format!("{path}: line {}: {error}", error.line)))
}

/// `/dev/stdin` means the console's input, which in the built-in terminal is not the process's.
async fn read(path: &str, context: &ToolContext) -> Result<Vec<u8>, Failure> {
    let failed = |error: io::Error| Failure::new(format!("cannot read {path}: {error}"));
    if path != "/dev/stdin" {
        return context.host.disk().read(Path::new(path), FILE_BYTES_MAX as u64).map(Vec::from).map_err(failed);
    }
    let mut contents = Vec::new();
    while let Some(chunk) = context.console.stdin.read().await.map_err(failed)? {
        contents.extend_from_slice(&chunk);
        if contents.len() > FILE_BYTES_MAX {
            return Err(failed(io::ErrorKind::FileTooLarge.into()));
        }
    }
    Ok(contents)
}
