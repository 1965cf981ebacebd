//! The process that owns a cluster's directory, ports and nodes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use tercet_api::Error;
use tercet_host::Host;
use tercet_host::live::{self, Ports};
use tercet_ids::Uuid;
use tercet_security::tls::authority::Keys;
use tercet_supervisor::security::Place;
use tercet_supervisor::{Cluster, Contents, Layout};

use super::children::Children;
use super::cluster_file::ClusterFile;
use super::dir::PRIVATE;
use super::http::Server;
use super::locks::Claim;
use super::plan::{ClusterOptions, Plan, Reserved};
use super::shortcut::with_shortcuts;
use super::store::LiveStore;
use super::{ClusterDir, cannot, control_tls, keys, logging, restore, token, unrecorded, wipe};
use crate::{Parts, TopicSpec};

pub(super) struct Supervisor {
    pub cluster: Cluster,
    /// As it was at the start.
    pub file: ClusterFile,
    /// What the control API asks for, if anything.
    pub token: Option<String>,
    server: Server,
    store: Arc<LiveStore>,
    claimed_dir: ClaimedDir,
}

/// Where a cluster is to keep its files.
pub(super) enum Home {
    Lasting(ClusterDir),
    /// A new directory, removed with all that is in it when the cluster ends.
    Temporary,
}

/// A directory in use, and what there is to undo in it.
struct ClaimedDir {
    dir: ClusterDir,
    claim: Claim,
    temporary: Option<tempfile::TempDir>,
    /// The cluster that was here before this start, if any.
    stored: Option<ClusterFile>,
}

impl Supervisor {
    /// Takes the directory and the ports, and serves the control API. No node runs yet.
    /// After an error the directory is as it was.
    pub(super) async fn open(host: &Host, home: Home, options: &ClusterOptions, parts: Parts) -> Result<Self, Error> {
        let new_id = Uuid::from_random(host.random_bytes());
        let (dir, temporary) = match home {
            Home::Lasting(dir) => (dir, None),
            Home::Temporary => {
                let made = tempfile::Builder::new()
                    .prefix("tercet-")
                    .permissions(fs::Permissions::from_mode(PRIVATE))
                    .tempdir();
                let made = made.map_err(cannot("make a directory in", &std::env::temp_dir()))?;
                (ClusterDir::choose(Some(made.path().to_owned()))?, Some(made))
            }
        };
        // Most mistakes can be found before anything is written.
        Plan::new(options, ClusterFile::read(&dir)?.as_ref(), new_id, dir.path(), host)?;

        let claim = dir.claim().await?;
        let stored = ClusterFile::read(&dir)?;
        let mut claimed_dir = ClaimedDir { dir, claim, temporary, stored };
        let (Plan { file, client_ports_fixed, .. }, Reserved { control, nodes }, layout) =
            match prepare(&claimed_dir.dir, options, claimed_dir.stored.as_ref(), new_id, host) {
                Ok(prepared) => prepared,
                Err(error) => {
                    claimed_dir.undo(None);
                    return Err(error);
                }
            };
        let is_new = claimed_dir.stored.is_none();
        let store = Arc::new(LiveStore::new(&claimed_dir.dir, &file, nodes, client_ports_fixed, is_new));
        match assemble(host, &mut claimed_dir, (&file, layout, &store), control, options, parts) {
            Ok((cluster, server, token)) => Ok(Self { cluster, file, token, server, store, claimed_dir }),
            Err(error) => {
                claimed_dir.undo(Some(&file));
                Err(error)
            }
        }
    }

    /// Starts the nodes, and returns when clients can use them and `contents`, with any warnings about those.
    pub(super) async fn start(&self, mut contents: Contents, topics: &[TopicSpec]) -> Result<Vec<String>, Error> {
        self.cluster.start_all().await?;
        self.cluster.ready().await?;
        self.store.all_registered()?;
        topics.iter().for_each(|it| contents.require_topic(&it.name, it.partitions));
        self.cluster.fill(contents).await
    }

    /// The settings that a file gave the cluster at its last start, and that it no longer has.
    pub(super) fn dropped_settings(&self) -> Vec<&str> {
        let before = self.claimed_dir.stored.iter().flat_map(|file| &file.from_files);
        let is_kept = |name: &String| self.file.settings.contains_key(name) || self.file.listeners.contains_key(name);
        before.filter(|name| !is_kept(name)).map(String::as_str).collect()
    }

    /// The file that holds [`Self::token`].
    pub(super) fn token_file(&self) -> PathBuf {
        token::file(&self.claimed_dir.dir)
    }

    /// Writes a file that holds secrets, and returns its path.
    pub(super) fn add_file(&self, name: &str, content: &str) -> Result<String, Error> {
        keys::add(&self.claimed_dir.dir, &self.claimed_dir.claim.record, name, content)
    }

    /// Ends a cluster that did not come up. One that this start made is removed again, and any other keeps its old settings.
    pub(super) async fn abandon(self) {
        self.cluster.shutdown().await;
        self.server.close().await;
        self.store.free_ports();
        self.claimed_dir.undo(Some(&self.file));
    }

    /// Ends the cluster, and returns where its files are if they stay.
    pub(super) async fn close(self) -> Result<Option<ClusterDir>, Error> {
        self.cluster.shutdown().await;
        self.server.close().await;
        // Before the claim, since whoever waits for that may want the ports next.
        self.store.free_ports();
        let ClaimedDir { dir, temporary, claim, .. } = self.claimed_dir;
        token::remove(&dir, &claim.record)?;
        restore::recover(&dir)?;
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
    options: &ClusterOptions,
    stored: Option<&ClusterFile>,
    new_id: Uuid,
    host: &Host,
) -> Result<(Plan, Reserved, Layout), Error> {
    let mut plan = Plan::new(options, stored, new_id, &canonical(dir), host)?;
    for node in plan.file.nodes().filter(|_| stored.is_none()) {
        if let Some(file) = unrecorded::state_files(dir, node).first() {
            let file = file.display();
            return Err(dir.unusable(&format!("it has no cluster.json, yet {node} in it holds data, such as {file}")));
        }
    }
    let reserved = plan.reserve()?;
    let (mut layout, ClusterFile { security, exposure, .. }) = (plan.file.layout(dir), &mut plan.file);
    let place = Place { hosts: exposure.hosts(), keys: Keys::Live, dir: Some(dir.keys()) };
    layout.secure(security, place, host).map_err(Error::invalid)?;
    exposure.control_tls.then(|| security.authority(Keys::Live, host)).transpose().map_err(Error::failed)?;
    if stored != Some(&plan.file) {
        plan.file.write(dir)?;
    }
    Ok((plan, reserved, layout))
}

/// The same for every path that leads to the directory, as far as JSON can hold it.
fn canonical(dir: &ClusterDir) -> PathBuf {
    fs::canonicalize(dir.path()).ok().filter(|path| path.to_str().is_some()).unwrap_or_else(|| dir.path().to_owned())
}

fn assemble(
    host: &Host,
    claimed_dir: &mut ClaimedDir,
    (file, mut layout, store): (&ClusterFile, Layout, &Arc<LiveStore>),
    control: std::net::TcpListener,
    options: &ClusterOptions,
    parts: Parts,
) -> Result<(Cluster, Server, Option<String>), Error> {
    let (dir, record) = (&claimed_dir.dir, &claimed_dir.claim.record);
    let log = record.create_dir_all(&dir.logs()).and_then(|()| record.add_file_like(&dir.log_of("supervisor")));
    log.and_then(|log| logging::to_file(&log, record.clone())).map_err(|error| dir.unusable(&error))?;
    // A supervisor that was killed has left its token.
    token::remove(dir, record)?;
    let guard = file.exposure.guard(dir, record, file.is_secured())?;
    let (token, of_nodes) = (guard.token.clone(), guard.token.clone().filter(|_| file.is_secured()));
    let authority = file.security.authority.as_ref().filter(|_| file.exposure.control_tls);
    keys::install(&mut layout, (dir, record), file.security.command_config.as_deref(), authority, host)?;
    let tls = authority.map(|it| control_tls::server(it, file.exposure.hosts(), host)).transpose()?;

    let children = Children::new(dir.clone(), &claimed_dir.claim, store.clone(), of_nodes.clone());
    let children = children.map_err(|error| Error::failed(format!("cannot find this program's own file: {error}")))?;
    for broker in layout.brokers.values_mut().filter(|_| options.writes_traces) {
        broker.trace_dir.clone_from(&broker.journal);
    }
    let host = of_nodes.map_or_else(|| host.clone(), |token| live::host_with_token(Ports::Exclusive, Some(&token)));
    let cluster = Cluster::new(with_shortcuts(&host, dir, file), layout, Arc::new(children), (parts.rule_targets)());
    let server = Server::start(&cluster, control, (guard, tls), parts);
    let server = server.map_err(|error| Error::failed(format!("cannot serve the control API: {error}")))?;
    claimed_dir.claim.publish()?;
    Ok((cluster, server, token))
}

impl ClaimedDir {
    /// Removes what a failed start has made. The failure is what gets reported, so this reports none.
    fn undo(self, written: Option<&ClusterFile>) {
        if let Some(stored) = &self.stored {
            let _ = token::remove(&self.dir, &self.claim.record).and(restore::recover(&self.dir));
            // Otherwise the settings that made this start fail would be remembered for the next.
            if written.is_some_and(|written| written != stored) {
                let _ = stored.write(&self.dir);
            }
        } else {
            let _ = match written {
                Some(_) => wipe::cluster(&self.dir),
                None => wipe::supervisor(&self.dir),
            };
            self.claim.created.iter().for_each(|dir| wipe::remove_if_empty(dir));
        }
    }
}
