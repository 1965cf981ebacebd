//! The process that owns a cluster's directory, ports and nodes.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use tercet_host::Host;
use tercet_ids::Uuid;

use super::children::Children;
use super::cluster_file::ClusterFile;
use super::dir::Claim;
use super::http::Server;
use super::plan::{Plan, Reserved, Wishes};
use super::ports::Reservation;
use super::shortcut::with_shortcuts;
use super::{ClusterDir, cannot, logging, wipe};
use crate::cluster::Cluster;
use crate::control::Error;

pub(super) struct Supervisor {
    pub cluster: Cluster,
    pub file: ClusterFile,
    /// What the control API asks for, if anything.
    pub token: Option<String>,
    server: Server,
    ports: Vec<Reservation>,
    tenancy: Tenancy,
}

/// Where a cluster is to keep its files.
pub(super) enum Home {
    Lasting(ClusterDir),
    /// A new directory, removed with all that is in it when the cluster ends.
    Temporary,
}

/// A directory in use, and what there is to undo in it.
struct Tenancy {
    dir: ClusterDir,
    claim: Claim,
    temporary: Option<tempfile::TempDir>,
    /// The directories that this start made.
    created: Vec<PathBuf>,
    /// The cluster that was here before this start, if any.
    stored: Option<ClusterFile>,
}

impl Supervisor {
    /// Takes the directory and the ports, and serves the control API. No node runs yet.
    /// After an error the directory is as it was.
    pub(super) async fn open(host: &Host, home: Home, wishes: &Wishes) -> Result<Self, Error> {
        let new_id = Uuid::from_random(host.random_bytes());
        let (dir, temporary) = match home {
            Home::Lasting(dir) => (dir, None),
            Home::Temporary => {
                let made = tempfile::Builder::new().prefix("tercet-").tempdir();
                let made = made.map_err(cannot("make a directory in", &std::env::temp_dir()))?;
                (ClusterDir::choose(Some(made.path().to_owned()))?, Some(made))
            }
        };
        // Most mistakes can be found before anything is written.
        Plan::new(wishes, ClusterFile::read(&dir)?.as_ref(), new_id)?;

        let created = dir.create()?;
        let claim = dir.claim().await?;
        let stored = ClusterFile::read(&dir)?;
        let tenancy = Tenancy { dir, claim, temporary, created, stored };
        let (file, reserved) = match prepare(&tenancy.dir, wishes, tenancy.stored.as_ref(), new_id) {
            Ok(prepared) => prepared,
            Err(error) => {
                tenancy.undo(None);
                return Err(error);
            }
        };
        match assemble(host, &tenancy, &file, reserved.control) {
            Ok((cluster, server, token)) => Ok(Self { cluster, file, token, server, ports: reserved.nodes, tenancy }),
            Err(error) => {
                tenancy.undo(Some(&file));
                Err(error)
            }
        }
    }

    /// Starts the nodes, and returns when clients can use them.
    pub(super) async fn start(&self) -> Result<(), Error> {
        self.cluster.start_all().await?;
        self.cluster.ready().await
    }

    /// Ends a cluster that did not come up. One that this start made is removed again, and any other keeps its old settings.
    pub(super) async fn abandon(self) {
        self.cluster.shutdown().await;
        self.server.close().await;
        drop(self.ports);
        self.tenancy.undo(Some(&self.file));
    }

    /// Ends the cluster, and returns where its files are if they stay.
    pub(super) async fn close(self) -> Result<Option<ClusterDir>, Error> {
        self.cluster.shutdown().await;
        self.server.close().await;
        // Before the claim, since whoever waits for that may want the ports next.
        drop(self.ports);
        let Tenancy { dir, temporary, claim: _claim, .. } = self.tenancy;
        wipe::token(&dir, &self.file)?;
        match temporary {
            Some(temporary) if self.cluster.is_kept() => drop(temporary.keep()),
            Some(temporary) => return temporary.close().map(|()| None).map_err(cannot("remove", dir.path())),
            None => {}
        }
        Ok(Some(dir))
    }
}

fn prepare(
    dir: &ClusterDir,
    wishes: &Wishes,
    stored: Option<&ClusterFile>,
    new_id: Uuid,
) -> Result<(ClusterFile, Reserved), Error> {
    let mut plan = Plan::new(wishes, stored, new_id)?;
    if stored.is_none()
        && let Some(node) = plan.file.nodes().find(|&node| wipe::holds_data(dir, node))
    {
        return Err(dir.unusable(&format!("it has no cluster.json, yet {node} in it holds data")));
    }
    let reserved = plan.reserve()?;
    if stored != Some(&plan.file) {
        plan.file.write(dir)?;
    }
    Ok((plan.file, reserved))
}

fn assemble(
    host: &Host,
    tenancy: &Tenancy,
    file: &ClusterFile,
    control: std::net::TcpListener,
) -> Result<(Cluster, Server, Option<String>), Error> {
    let dir = &tenancy.dir;
    let logging = fs::create_dir_all(dir.logs()).and_then(|()| logging::to_file(&dir.log_of("supervisor")));
    logging.map_err(|error| dir.unusable(&error))?;
    let children = Children::new(dir.clone(), &tenancy.claim.nodes);
    let children = children.map_err(|error| Error::failed(format!("cannot find this program's own file: {error}")))?;
    let cluster = Cluster::new(with_shortcuts(host, file), file.layout(dir), Arc::new(children));
    tenancy.stored.iter().try_for_each(|stored| wipe::token(dir, stored))?;
    let guard = file.exposure.guard(host, dir)?;
    let (token, server) = (guard.token.clone(), Server::start(&cluster, control, guard));
    Ok((cluster, server.map_err(|error| Error::failed(format!("cannot serve the control API: {error}")))?, token))
}

impl Tenancy {
    /// Removes what a failed start has made. The failure is what gets reported, so this reports none.
    fn undo(self, written: Option<&ClusterFile>) {
        if let Some(stored) = &self.stored {
            // Otherwise the settings that made this start fail would be remembered for the next.
            if let Some(written) = written.filter(|&written| written != stored) {
                let _ = wipe::token(&self.dir, written);
                let _ = stored.write(&self.dir);
            }
        } else {
            let _ = match written {
                Some(file) => wipe::cluster(&self.dir, file),
                None => wipe::locks(&self.dir),
            };
            let _ = self.created.iter().try_for_each(fs::remove_dir);
        }
    }
}
