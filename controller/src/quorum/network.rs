//! Raft's messages between voters, in both directions.

use std::collections::BTreeMap;
use std::future::Future;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, RPCOption, v2::RaftNetworkV2};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{EmptyNode, RaftNetworkFactory};
use serde::{Deserialize, Serialize};
use tercet_host::{Address, Host};
use tercet_ids::{ControllerId, Uuid};
use tercet_proto::json_method;
use tercet_proto::rpc::{self, Method};

use super::machine::with_meta;
use super::stored::Snapshot;
use super::{Quorum, Types};

/// A message, and the cluster of its sender.
#[derive(Serialize, Deserialize)]
pub struct Call<T> {
    cluster_id: Option<Uuid>,
    message: T,
}

/// The error is why the voter took no notice.
type Answer<T> = Result<T, String>;

#[derive(Serialize, Deserialize)]
pub struct Ballot {
    request: VoteRequest<Types>,
    pre_vote: bool,
}

json_method!("/tercet.v1.Raft/AppendEntries", Call<AppendEntriesRequest<Types>> => Answer<StreamAppendResult<Types>>);
json_method!("/tercet.v1.Raft/Vote", Call<Ballot> => Answer<VoteResponse<Types>>);
json_method!("/tercet.v1.Raft/Snapshot", Call<(VoteOf<Types>, Snapshot)> => Answer<SnapshotResponse<Types>>);

impl Quorum {
    pub async fn answer_append(&self, call: Call<AppendEntriesRequest<Types>>) -> Answer<StreamAppendResult<Types>> {
        let appended = self.raft.append_entries(self.admit(call)?).await.map_err(|error| error.to_string())?;
        Ok(appended.map_err(Into::into))
    }

    pub async fn answer_vote(&self, call: Call<Ballot>) -> Answer<VoteResponse<Types>> {
        let Ballot { request, pre_vote } = self.admit(call)?;
        let answer = if pre_vote { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
        answer.map_err(|error| error.to_string())
    }

    pub async fn answer_snapshot(&self, call: Call<(VoteOf<Types>, Snapshot)>) -> Answer<SnapshotResponse<Types>> {
        let (vote, snapshot) = self.admit(call)?;
        self.raft.install_full_snapshot(vote, with_meta(snapshot)).await.map_err(|error| error.to_string())
    }

    fn admit<T>(&self, call: Call<T>) -> Answer<T> {
        match self.cluster_id().zip(call.cluster_id) {
            Some((ours, theirs)) if ours != theirs => Err(format!("it belongs to cluster {ours}, not {theirs}")),
            _ => Ok(call.message),
        }
    }
}

#[derive(Clone)]
pub struct Peers {
    pub host: Host,
    pub cluster_id: Arc<OnceLock<Uuid>>,
    pub addresses: BTreeMap<ControllerId, Address>,
}

pub struct Peer {
    peers: Peers,
    id: ControllerId,
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, id: ControllerId, _: &EmptyNode) -> Peer {
        Peer { peers: self.clone(), id }
    }
}

impl Peer {
    async fn call<T, R>(&self, message: T, option: &RPCOption) -> Result<R, Unreachable<Types>>
    where
        Call<T>: Method<Response = Answer<R>>,
    {
        let Peers { host, cluster_id, addresses } = &self.peers;
        let answer = match addresses.get(&self.id) {
            Some(address) => {
                let answer = rpc::call(
                    host,
                    address,
                    &Call { cluster_id: cluster_id.get().copied(), message },
                    option.hard_ttl(),
                )
                .await;
                answer.map_err(|error| error.to_string()).flatten()
            }
            None => Err("its address is not known".to_owned()),
        };
        answer.map_err(|reason| Unreachable::new(&io::Error::other(reason)))
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Snapshot;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        // openraft allows one heartbeat interval, which a sync on a busy disk would never meet.
        let option = if request.entries.is_empty() { option } else { RPCOption::new(option.hard_ttl() * 10) };
        Ok(self.call(request, &option).await?.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call(Ballot { request, pre_vote: false }, &option).await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call(Ballot { request, pre_vote: true }, &option).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, Snapshot>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            answer = self.call((vote, snapshot.snapshot), &option) => Ok(answer?),
        }
    }

    /// Quick while voters are starting together, and quiet once one stays away.
    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new((1..).map(|tries: u64| Duration::from_millis((tries * 2).min(100)))))
    }
}
