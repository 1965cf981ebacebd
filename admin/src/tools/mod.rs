//! Kafka's command-line tools, with the same flags, standard output and exit codes.

mod context;

use futures_util::future::BoxFuture;

pub use context::{AddressMap, ToolContext};

pub struct Tool {
    /// Kafka's name for it, without `kafka-` and `.sh`.
    pub name: &'static str,
    pub summary: &'static str,
    main: for<'a> fn(&'a [String], &'a ToolContext) -> BoxFuture<'a, u8>,
}

pub static TOOLS: &[Tool] = &[];

/// The tool called `topics`, `kafka-topics` or `kafka-topics.sh`, and so on.
pub fn find(name: &str) -> Option<&'static Tool> {
    let name = name.strip_prefix("kafka-").map_or(name, |name| name.strip_suffix(".sh").unwrap_or(name));
    TOOLS.iter().find(|tool| tool.name == name)
}

/// Runs a tool on the arguments that follow its name, and returns its exit code.
pub async fn run(tool: &Tool, args: &[String], context: &ToolContext) -> u8 {
    (tool.main)(args, context).await
}
