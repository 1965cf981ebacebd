//! `meta.properties`, which ties a log root to one broker of one cluster.

use std::path::Path;
use std::str::FromStr;

use tercet_host::Disk;
use tercet_ids::{BrokerId, Uuid};

use crate::error::{IoContext, LogError};
use crate::{files, text};

const FILE_NAME: &str = "meta.properties";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetaProperties {
    pub node_id: BrokerId,
    pub directory_id: Uuid,
    pub cluster_id: Uuid,
}

impl MetaProperties {
    /// `None` if the root has not been formatted.
    pub fn read(disk: &dyn Disk, root: &Path) -> Result<Option<Self>, LogError> {
        let path = root.join(FILE_NAME);
        let Some(content) = files::read_whole(disk, &path)? else { return Ok(None) };
        let text = tercet_text::decode(&content).text;
        let why = match (field(&text, "version"), field::<i32>(&text, "node.id")) {
            (Ok(version @ 2_u32..), _) => format!("is of version {version}, which a later Tercet or Kafka wrote"),
            (Ok(1), Ok(id)) if !text.contains("directory.id") && text.starts_with("#Written by Tercet") => {
                format!("belongs to controller {id}")
            }
            _ => return Self::parse(&text).map(Some).map_err(|fault| LogError::Malformed { path, fault }),
        };
        Err(LogError::NotOurs { path, why })
    }

    fn parse(text: &str) -> Result<Self, String> {
        match field(text, "version")? {
            1_u32 => Ok(Self {
                node_id: field(text, "node.id")?,
                directory_id: field(text, "directory.id")?,
                cluster_id: field(text, "cluster.id")?,
            }),
            other => Err(format!("its version is {other}, and only 1 is known")),
        }
    }

    pub fn write(&self, disk: &dyn Disk, root: &Path) -> Result<(), LogError> {
        let Self { node_id, directory_id, cluster_id } = self;
        let text = format!(
            "#\n#Written by Tercet\nnode.id={node_id}\ndirectory.id={directory_id}\nversion=1\ncluster.id={cluster_id}\n"
        );
        let path = root.join(FILE_NAME);
        disk.replace(&path, text.as_bytes()).during("write", &path)
    }
}

fn field<T: FromStr>(text: &str, key: &str) -> Result<T, String> {
    text::property(text, key).and_then(|value| value.parse().ok()).ok_or_else(|| format!("it has no valid {key}"))
}
