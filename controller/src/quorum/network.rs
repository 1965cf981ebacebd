//! Raft's messages between voters, in both directions.

use std::collections::BTreeMap;
use std::future::Future;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::v2::RaftNetworkV2;
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{EmptyNode, RaftNetworkFactory};
use tercet_host::sync::Watch;
use tercet_host::{Address, Host};
use tercet_ids::{ControllerId, Uuid};
use tercet_proto::rpc::{self, Method};

use super::join::{Position, VoterState};
use super::machine::{Applied, with_meta};
use super::messages::{Answer, Call, DescribeVoter, Sender, VoteCall};
use super::stored::Snapshot;
use super::{Quorum, Types};

impl Quorum {
    pub async fn answer_append(
        &self,
        call: Call<AppendEntriesRequest<Types>>,
    ) -> Result<StreamAppendResult<Types>, String> {
        let request = self.admit(call)?;
        self.check_floor(&request.vote).await?;
        let appended = self.raft.append_entries(request).await.map_err(|error| error.to_string())?;
        Ok(appended.map_err(Into::into))
    }

    pub async fn answer_vote(&self, call: Call<VoteCall>) -> Result<VoteResponse<Types>, String> {
        let VoteCall { request, pre_vote } = self.admit(call)?;
        if request.last_log_id < self.check_floor(&request.vote).await?.last_entry {
            return Err("it lost its directory, and may have acknowledged entries that the candidate lacks".to_owned());
        }
        let answer = if pre_vote { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
        answer.map_err(|error| error.to_string())
    }

    pub async fn answer_snapshot(
        &self,
        call: Call<(VoteOf<Types>, Snapshot)>,
    ) -> Result<SnapshotResponse<Types>, String> {
        let (vote, snapshot) = self.admit(call)?;
        self.check_floor(&vote).await?;
        self.raft.install_full_snapshot(vote, with_meta(snapshot)).await.map_err(|error| error.to_string())
    }

    pub fn answer_describe_voter(&self, call: Call<DescribeVoter>) -> Result<VoterState, String> {
        self.admit(call).map(|DescribeVoter {}| self.voter_state())
    }

    fn admit<T>(&self, call: Call<T>) -> Result<T, String> {
        if let Some((ours, theirs)) =
            self.cluster_id().zip(call.sender.cluster_id).filter(|(ours, theirs)| ours != theirs)
        {
            return Err(format!("it belongs to cluster {ours}, not {theirs}"));
        }
        // Two logs number their entries alike, so Raft would take them for one.
        match self.peers.metadata_log_id().zip(call.sender.metadata_log_id) {
            Some((ours, theirs)) if ours != theirs => Err(format!("it has the metadata log {ours}, not {theirs}")),
            _ => Ok(call.request),
        }
    }

    /// Refuses a sender that a controller with an empty directory must not heed; see [`super::join`].
    async fn check_floor(&self, vote: &VoteOf<Types>) -> Result<Position, String> {
        // A new cluster's first candidate may be a moment ahead, and a refusal would cost an election timeout.
        let floor = self.host.timeout(self.peers.fetch_timeout, self.admission.wait_map(|it| it.floor)).await;
        let floor = floor.map_err(|_| "it has an empty directory, and is asking the others what they hold")?;
        if Some(vote.leader_id) < floor.vote {
            return Err("it lost its directory, and may have voted for a later candidate".to_owned());
        }
        Ok(floor)
    }
}

#[derive(Clone)]
pub struct Peers {
    pub host: Host,
    pub cluster_id: Arc<OnceLock<Uuid>>,
    pub applied: Arc<Watch<Applied>>,
    pub addresses: BTreeMap<ControllerId, Address>,
    pub fetch_timeout: Duration,
}

pub struct Peer {
    peers: Peers,
    id: ControllerId,
    /// How long the last heartbeat took to be answered, or to fail.
    round_trip: Duration,
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, id: ControllerId, _: &EmptyNode) -> Peer {
        Peer { peers: self.clone(), id, round_trip: Duration::ZERO }
    }
}

impl Peers {
    pub(super) async fn ask(&self, id: ControllerId, limit: Duration) -> Option<VoterState> {
        self.call(id, DescribeVoter {}, limit).await.ok()
    }

    fn metadata_log_id(&self) -> Option<Uuid> {
        self.applied.read(|applied| applied.image.metadata_log_id())
    }

    async fn call<T, R>(&self, id: ControllerId, request: T, limit: Duration) -> Result<R, Unreachable<Types>>
    where
        Call<T>: Method<Response = Answer<R>>,
    {
        let sender = Sender { cluster_id: self.cluster_id.get().copied(), metadata_log_id: self.metadata_log_id() };
        let call = Call { sender, request };
        let answer = match self.addresses.get(&id) {
            Some(address) => rpc::call(&self.host, address, &call, limit)
                .await
                .map_err(|e| e.to_string())
                .and_then(|Answer(answer)| answer),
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
        // openraft allows one heartbeat interval, which neither a sync on a busy disk nor a slow link would meet.
        // A heartbeat gets no more than its link needs, since the next one waits for it.
        let is_heartbeat = request.entries.is_empty();
        let limit = if is_heartbeat {
            (self.round_trip * 2).min(self.peers.fetch_timeout).max(option.hard_ttl())
        } else {
            option.hard_ttl() * 10
        };
        let sent_at = self.peers.host.now();
        let answer = self.peers.call(self.id, request, limit).await;
        if is_heartbeat {
            self.round_trip = self.peers.host.now() - sent_at;
        }
        Ok(answer?.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.peers.call(self.id, VoteCall { request, pre_vote: false }, option.hard_ttl()).await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.peers.call(self.id, VoteCall { request, pre_vote: true }, option.hard_ttl()).await?)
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
            answer = self.peers.call(self.id, (vote, snapshot.snapshot), option.hard_ttl()) => Ok(answer?),
        }
    }

    /// Quick while voters are starting together, and quiet once one stays away.
    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new((1..).map(|tries: u64| Duration::from_millis((tries * 2).min(100)))))
    }
}
