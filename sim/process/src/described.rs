//! Adding to a cluster's flags what `tercet.toml` and a production broker's properties say.

use std::path::{Path, PathBuf};

use tercet_api::Error;
use tercet_host::live::LiveDisk;
use tercet_settings::Overrides;
use tercet_spec::{ClusterTable, Production};

use super::dir::is_present;
use super::options::beside;
use super::plan::ClusterOptions;

const USUAL_FILE: &str = "tercet.toml";

#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct FileArgs {
    /// A file that describes the cluster, its topics and their first records; flags outrank it [default:
    /// ./tercet.toml, if there is one]
    #[arg(long, value_name = "FILE", overrides_with = "no_file")]
    file: Option<PathBuf>,
    /// Do not read ./tercet.toml
    #[arg(long, overrides_with = "file")]
    no_file: bool,
    /// A production broker's server.properties, whose settings are taken as far as they apply here
    #[arg(long, value_name = "FILE")]
    properties: Option<PathBuf>,
}

impl ClusterOptions {
    /// Takes from the files whatever no flag has given. Returns what to tell the user of that.
    pub(super) fn read_files(&mut self) -> Result<Vec<String>, Error> {
        let FileArgs { file, no_file, properties } = std::mem::take(&mut self.files);
        let usual = Some(Path::new(USUAL_FILE)).filter(|path| file.is_none() && !no_file && is_present(path));
        let mut notices = Vec::from_iter(usual.map(|_| format!("hint: using ./{USUAL_FILE}; --no-file leaves it out")));
        let path = file.as_deref().or(usual);
        let table = path.map(|path| ClusterTable::open(path, &LiveDisk)).transpose()?.unwrap_or_default();

        let mut production = |path: Option<&Path>| {
            let read = path.map(|path| Production::open(path, &LiveDisk)).transpose()?.unwrap_or_default();
            notices.extend(read.warning.map(|warning| format!("warning: {warning}")));
            Ok::<_, Error>(read.settings)
        };
        let mut settings: Overrides = production(table.properties.as_deref())?;
        let home = path.and_then(Path::parent).unwrap_or(Path::new(""));
        settings.extend(table.settings.into_iter().map(|setting| beside(home, setting)));
        settings.extend(production(properties.as_deref())?);
        // A file does not give a setting to a cluster that is to be without it.
        self.unset.retain(|name| settings.remove(name).map(|_| self.left_out.insert(name.clone())).is_none());
        settings.retain(|name, _| !self.settings.set.iter().any(|(given, _)| given == name));
        self.from_files = settings.keys().cloned().collect();
        self.settings.set.splice(..0, settings);

        (self.brokers, self.controllers) = (self.brokers.or(table.brokers), self.controllers.or(table.controllers));
        if self.racks.is_empty() {
            self.racks = table.racks;
        }
        self.settings.timing = self.settings.timing.or(table.timing);
        self.settings.lenient |= table.lenient && !self.strict;
        self.contents = table.contents;
        if self.plaintext {
            self.contents.acls.clear();
        } else {
            self.security = self.security.clone().over(&table.security);
        }
        Ok(notices)
    }
}
