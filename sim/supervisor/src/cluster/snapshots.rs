//! Keeping the state of every node, and going back to it or to how the cluster began.

use std::sync::Arc;

use futures_util::future::join_all;
use tercet_api::{
    DeleteSnapshot, Error, ErrorKind, Reset, Restore, Restored, Serve, Snapshot, SnapshotList, SnapshotName,
    SnapshotsQuery, TakeSnapshot,
};
use tercet_proto::events::EventKind;

use super::Cluster;
use super::enforce::Changing;
use super::lifecycle::Run;
use crate::layout::Members;
use crate::store::Store;

const NAME_BYTES_MAX: usize = 64;
/// More than the controllers can have given out since they were last asked.
const PRODUCER_IDS_SKIPPED: i64 = 1_000_000;

impl Serve<SnapshotsQuery> for Cluster {
    async fn serve(&self, _: SnapshotsQuery) -> Result<SnapshotList, Error> {
        self.on_store(|store| store.snapshots()).await
    }
}

impl Serve<TakeSnapshot> for Cluster {
    async fn serve(&self, TakeSnapshot(name): TakeSnapshot) -> Result<Snapshot, Error> {
        let (name, _reshaping) = (checked(name)?, self.0.reshaping.lock().await);
        if self.snapshot_named(&name).await.is_ok() {
            let advice = format!("choose another name, or first run `tercet snapshot --delete {name}`");
            return Err(Error::unavailable(format!("there is a snapshot {name} already; {advice}")));
        }
        let changing = self.take_charge().await?;
        if let Some(fault) = self.fault_table().all().next() {
            let problem = format!("fault {} ({fault}) is in force, and a snapshot keeps no faults", fault.id);
            return Err(Error::unavailable(format!("{problem}; run `heal` first")));
        }
        join_all(self.runs().iter().map(|run| self.end_now(run))).await;
        let (named, members, now_ms) = (name.clone(), self.members(), self.host().wall_ms());
        let taken = self.on_store(move |store| store.take_snapshot(&named, &members, now_ms)).await;
        taken.and(self.start_again(changing).await)?;
        self.snapshot_named(&name).await
    }
}

impl Serve<DeleteSnapshot> for Cluster {
    async fn serve(&self, DeleteSnapshot(name): DeleteSnapshot) -> Result<SnapshotList, Error> {
        let (name, _reshaping) = (checked(name)?, self.0.reshaping.lock().await);
        // One that cannot be read can still be deleted.
        self.snapshot_named(&name).await.err().filter(|it| it.kind == ErrorKind::UnknownTarget).map_or(Ok(()), Err)?;
        self.on_store(move |store| store.delete_snapshot(&name).and_then(|()| store.snapshots())).await
    }
}

impl Serve<Restore> for Cluster {
    async fn serve(&self, Restore(name): Restore) -> Result<Restored, Error> {
        let (name, _reshaping) = (checked(name)?, self.0.reshaping.lock().await);
        self.snapshot_named(&name).await?;
        let named = name.clone();
        let members = self.on_store(move |store| store.members_of(&named)).await?;
        if members.controllers != self.0.first_members.controllers {
            let count = members.controllers.len();
            return Err(Error::unavailable(format!(
                "snapshot {name} is of a cluster with other controllers; restore it in one that was made with \
                 --controllers {count}"
            )));
        }
        self.go_back(Some(name), &members).await
    }
}

impl Serve<Reset> for Cluster {
    async fn serve(&self, _: Reset) -> Result<Restored, Error> {
        let _reshaping = self.0.reshaping.lock().await;
        self.store()?.check_reset()?;
        self.go_back(None, &self.0.first_members).await
    }
}

impl Cluster {
    /// The present state is dropped only once the other one serves.
    async fn go_back(&self, snapshot: Option<String>, members: &Members) -> Result<Restored, Error> {
        let (began, changing) = (self.host().now(), self.take_charge().await?);
        let before = self.members();
        if snapshot.is_some() && self.fault_table().all().next().is_none() {
            join_all(self.runs().iter().map(|run| self.end_now(run))).await;
        }
        self.forget_all(&changing).await;
        self.record(EventKind::ClusterRestored { snapshot: snapshot.clone() }, "");
        let attempt = async {
            let name = snapshot.clone();
            self.on_store(move |store| store.begin_restore(name.as_deref())).await?;
            self.set_members(members)?;
            self.start_again(changing).await?;
            if snapshot.is_none() {
                self.refill().await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = attempt.await {
            let changing = self.0.changing.lock().await;
            self.forget_all(&changing).await;
            self.on_store(|store| store.undo_restore()).await?;
            self.set_members(&before)?;
            self.start_again(changing).await?;
            return Err(Error { message: format!("{}; the cluster has the data that it had", error.message), ..error });
        }
        self.on_store(|store| store.commit_restore()).await?;
        Ok(Restored { summary: self.summarise(&self.survey().await), took_ms: self.ms_since(began) })
    }

    /// The right to stop every node, provided that this supervisor has started them all.
    async fn take_charge(&self) -> Result<Changing<'_>, Error> {
        self.store()?;
        let own = self.own_nodes();
        if self.layout().nodes().any(|node| !own.contains(&node))
            && let Some(node) = self.survey().await.nodes.keys().find(|node| !own.contains(node))
        {
            return Err(Error::unavailable(format!(
                "this supervisor did not start {node}, and cannot reach its files; first move its replicas and stop it"
            )));
        }
        Ok(self.0.changing.lock().await)
    }

    /// Kills the nodes, and drops all that is known of them.
    async fn forget_all(&self, _: &Changing<'_>) {
        let runs = self.runs();
        runs.iter().for_each(|run| run.process.kill());
        join_all(runs.iter().map(|run| self.ended(run))).await;
        self.0.traces.lock().clear();
        let image = self.0.state.update(|state| {
            state.faults.lift(|_| true);
            state.journal.keep_last(0);
            state.restores += 1;
            state.image.take().unwrap_or_default()
        });
        self.change_layout(|layout| {
            for controller in layout.controllers.values_mut() {
                let given_out = controller.first_producer_id.max(image.next_producer_id.0);
                controller.first_producer_id = given_out.saturating_add(PRODUCER_IDS_SKIPPED);
            }
        });
    }

    fn set_members(&self, members: &Members) -> Result<(), Error> {
        let (store, before) = (self.store()?, self.members());
        if before == *members {
            return Ok(());
        }
        let placed: Vec<_> = members.brokers.keys().map(|&id| store.place_broker(id)).collect::<Result<_, _>>()?;
        store.keep_members(members)?;
        self.0.state.update(|state| {
            state.joined.retain(|id| !members.brokers.contains_key(id));
            state.attached_disks.retain(|id, _| !members.brokers.contains_key(id));
        });
        self.change_layout(|layout| {
            (layout.cluster_id, layout.removed) = (members.cluster_id, members.removed.clone());
            layout.controllers.values_mut().for_each(|it| it.cluster_id = Some(members.cluster_id));
            placed.into_iter().zip(members.brokers.values()).for_each(|(it, rack)| layout.add_broker(it, rack.clone()));
            before.brokers.keys().filter(|id| !members.brokers.contains_key(id)).for_each(|&id| layout.take_out(id));
        });
        Ok(())
    }

    async fn start_again(&self, changing: Changing<'_>) -> Result<(), Error> {
        self.launch_all(&changing).await?;
        drop(changing);
        self.ready().await
    }

    fn runs(&self) -> Vec<Run> {
        self.own_nodes().into_iter().filter_map(|node| self.run_of(node)).collect()
    }

    async fn snapshot_named(&self, name: &str) -> Result<Snapshot, Error> {
        let SnapshotList { snapshots, unreadable } = self.serve(SnapshotsQuery {}).await?;
        if let Some(problem) = unreadable.iter().find(|problem| problem.starts_with(&format!("snapshot {name} "))) {
            return Err(Error::failed(problem));
        }
        let advice = if snapshots.is_empty() { "; `snapshot NAME` takes one" } else { "" };
        let unknown =
            || Error::unknown(format!("there is no snapshot {name}{advice}"), snapshots.iter().map(|it| &it.name));
        snapshots.iter().find(|it| it.name == name).cloned().ok_or_else(unknown)
    }

    async fn on_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(Arc<dyn Store>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.store()?;
        self.host().unblock(move || work(store)).await
    }
}

/// It is also the name of a directory.
fn checked(SnapshotName { name }: SnapshotName) -> Result<String, Error> {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    if is_plain && name.len() <= NAME_BYTES_MAX && name.starts_with(|it: char| it.is_ascii_alphanumeric()) {
        return Ok(name);
    }
    Err(Error::invalid(format!(
        "a snapshot's name begins with a letter or digit, and has up to {NAME_BYTES_MAX} of those, dots, dashes and \
         underscores; choose another"
    )))
}
