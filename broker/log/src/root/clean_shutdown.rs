//! The marker that says every log was closed and synced.

use std::path::Path;

use tercet_host::Disk;
use tercet_ids::BrokerEpoch;

use crate::error::{IoContext, LogError};
use crate::files;

const FILE_NAME: &str = ".kafka_cleanshutdown";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanShutdown {
    /// `None` if the broker never registered, or the marker does not say.
    pub broker_epoch: Option<BrokerEpoch>,
}

impl CleanShutdown {
    /// The last step of a clean stop.
    pub fn write(self, disk: &dyn Disk, root: &Path) -> Result<(), LogError> {
        let path = root.join(FILE_NAME);
        let text = format!(r#"{{"version":0,"brokerEpoch":{}}}"#, BrokerEpoch::to_wire(self.broker_epoch));
        disk.replace(&path, text.as_bytes()).during("write", &path)
    }

    pub fn read(disk: &dyn Disk, root: &Path) -> Result<Option<Self>, LogError> {
        let content = files::read_whole(disk, &root.join(FILE_NAME))?;
        Ok(content.map(|content| Self { broker_epoch: broker_epoch(&tercet_text::decode(&content).text) }))
    }

    /// Removes the marker for good. Call it before opening any log, since that changes files.
    pub fn remove(disk: &dyn Disk, root: &Path) -> Result<(), LogError> {
        let path = root.join(FILE_NAME);
        if disk.exists(&path).during("read", &path)? {
            disk.remove_file(&path).during("remove", &path)?;
            disk.sync_dir(root).during("sync", root)?;
        }
        Ok(())
    }
}

fn broker_epoch(json: &str) -> Option<BrokerEpoch> {
    let value = json.split_once("\"brokerEpoch\"")?.1.trim_start().strip_prefix(':')?;
    BrokerEpoch::from_wire(value.split_once([',', '}'])?.0.trim().parse().ok()?)
}
