//! The sessions that are open: how many, for how long, and on which thread.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tercet_api::{Error, ErrorKind};
use tercet_host::{Host, Instant};
use tercet_simulator::cluster;
use tercet_simulator::scenario::Scenario;
use tercet_supervisor::Cluster;
use tokio::sync::oneshot;

use super::session::{Request, Session};
use super::{Opening, VirtualSession};

const OPEN_MAX: usize = 8;
const IDLE_MAX: Duration = Duration::from_secs(15 * 60);
/// When all places are taken, a session that has been idle for this long gives up its own.
const IDLE_WHEN_FULL: Duration = Duration::from_secs(30);
const JOBS_WAITING_MAX: usize = 16;

type Job = (Request, oneshot::Sender<Result<Value, Error>>);

pub(super) struct Sessions {
    host: Host,
    open: Mutex<BTreeMap<String, (Instant, Handle)>>,
}

/// The session ends when the last of these is dropped.
#[derive(Clone)]
enum Handle {
    Live(Arc<tokio::sync::Mutex<Session>>),
    /// A virtual cluster has a thread of its own.
    Virtual(mpsc::SyncSender<Job>),
}

impl Sessions {
    pub fn new(host: &Host) -> Self {
        Self { host: host.clone(), open: Mutex::default() }
    }

    pub fn open_live(&self, cluster: &Cluster) -> Result<String, Error> {
        self.admit(Handle::Live(Arc::new(Session::live(cluster).into())))
    }

    pub async fn open_virtual(&self, opening: Opening, scenario: Option<Scenario>) -> Result<String, Error> {
        let ((sender, jobs), (report, opened)) = (mpsc::sync_channel::<Job>(JOBS_WAITING_MAX), oneshot::channel());
        let id = self.admit(Handle::Virtual(sender))?;
        let started = cluster::spawn(move || match VirtualSession::open(opening, scenario) {
            Ok(mut session) => {
                let _ = report.send(Ok(()));
                jobs.iter().for_each(|(request, reply)| drop(reply.send(session.answer(request))));
            }
            Err(error) => drop(report.send(Err(error))),
        });
        let ready = async { started.and(opened.await.unwrap_or_else(|_| Err(gone()))) };
        ready.await.inspect_err(|_| self.close(&id))?;
        Ok(id)
    }

    fn admit(&self, handle: Handle) -> Result<String, Error> {
        let (mut open, now) = (self.open.lock(), self.host.now());
        if open.len() >= OPEN_MAX {
            let idle = open.iter().filter(|(_, (used, _))| now - *used >= IDLE_WHEN_FULL);
            let full =
                || Error::unavailable(format!("{OPEN_MAX} pages are using this server; close one, and try again"));
            let idlest = idle.min_by_key(|(_, (used, _))| *used).map(|(id, _)| id.clone()).ok_or_else(full)?;
            open.remove(&idlest);
        }
        let id = format!("{:032x}", u128::from_le_bytes(self.host.random_bytes()));
        open.insert(id.clone(), (now, handle));
        Ok(id)
    }

    pub async fn ask(&self, id: &str, request: Request) -> Result<Value, Error> {
        let handle = self.open.lock().get_mut(id).map(|(used, handle)| {
            *used = self.host.now();
            handle.clone()
        });
        match handle.ok_or_else(gone)? {
            Handle::Live(session) => session.lock().await.answer(request).await,
            Handle::Virtual(jobs) => {
                let (reply, answer) = oneshot::channel();
                if let Err(mpsc::TrySendError::Full(_)) = jobs.try_send((request, reply)) {
                    return Err(Error::unavailable("this session is busy; try again"));
                }
                answer.await.map_err(|_| gone())?
            }
        }
    }

    pub fn close(&self, id: &str) {
        self.open.lock().remove(id);
    }

    pub async fn expire(&self) -> Infallible {
        loop {
            self.host.sleep(IDLE_WHEN_FULL).await;
            self.open.lock().retain(|_, (used, _)| self.host.now() - *used < IDLE_MAX);
        }
    }
}

fn gone() -> Error {
    Error::new(ErrorKind::NotFound, "this session has expired; open another")
}

#[cfg(test)]
mod tests {
    use tercet_host::memory::{self, World};

    use super::*;

    #[test]
    fn sessions_are_limited_in_number_and_expire() {
        memory::runtime().unwrap().block_on(async {
            let world = World::new(1);
            let sessions = Sessions::new(&world.host("server", world.disk()));
            let admit = || sessions.admit(Handle::Virtual(mpsc::sync_channel(1).0));
            (0..OPEN_MAX).for_each(|_| drop(admit().unwrap()));
            assert_eq!(admit().unwrap_err().kind, ErrorKind::Unavailable);

            sessions.host.sleep(IDLE_WHEN_FULL * 2).await;
            let newest = admit().unwrap();
            assert_eq!(sessions.open.lock().len(), OPEN_MAX);
            let _ = sessions.host.timeout(IDLE_MAX - IDLE_WHEN_FULL, sessions.expire()).await;
            assert_eq!(Vec::from_iter(sessions.open.lock().keys()), [&newest]);
        });
    }
}
