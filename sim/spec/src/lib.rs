//! The files that describe a cluster: `tercet.toml`, a scenario's `[cluster]` table, files of records, and a
//! production broker's properties. `docs/cluster-file.md` describes them.

mod cluster;
pub mod fields;
mod production;
mod records;
mod rights;
mod schema;
#[cfg(test)]
mod tests;
pub mod toml_file;
mod topics;

use std::path::{Path, PathBuf};

pub use cluster::{ClusterSpec, ClusterTable};
pub use fields::{Mistake, nearest};
pub use production::Production;
pub use schema::schema;
use tercet_host::Disk;

/// The file that is being read, so that others can be found beside it.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// `None` if it came from elsewhere, and may name no file.
    pub disk: Option<&'a dyn Disk>,
    pub path: &'a Path,
}

impl Location<'_> {
    pub fn nowhere() -> Self {
        Self { disk: None, path: Path::new("the scenario") }
    }

    pub fn beside(self, name: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(name)
    }
}
