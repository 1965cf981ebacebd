//! The links by which `env` gives Kafka's names to this program.

use std::fs;
use std::path::Path;

pub(super) const PROGRAM: &str = ".tercet-program";

/// Whether this is a link such as `env` makes.
pub(super) fn is_tool_link(path: &Path) -> bool {
    leads_to(path, Path::new(PROGRAM)) || (path.ends_with(PROGRAM) && path.is_symlink())
}

pub(super) fn leads_to(path: &Path, target: &Path) -> bool {
    fs::read_link(path).is_ok_and(|found| found == target)
}
