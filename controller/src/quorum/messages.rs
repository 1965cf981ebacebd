//! openraft's requests and responses as the messages of `raft.proto`.

use openraft::raft::{
    AppendEntriesRequest, SnapshotResponse, StreamAppendError, StreamAppendResult, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{LogIdOf, VoteOf};
use tercet_ids::Uuid;
use tercet_proto::convert::{BadMessage, Convert};
use tercet_proto::{convert, message, method, pb};

use super::Types;
use super::join::{self, VoterState};
use super::stored::{LogLine, Position, Snapshot, Vote};

/// A request, and the cluster of its sender.
pub struct Call<T> {
    pub sender: Sender,
    pub request: T,
}

pub struct Sender {
    pub cluster_id: Option<Uuid>,
    pub metadata_log_id: Option<Uuid>,
}

/// The error is why the voter took no notice.
pub struct Answer<T>(pub Result<T, String>);

pub struct VoteCall {
    pub request: VoteRequest<Types>,
    pub pre_vote: bool,
}

/// From a controller that is joining.
pub struct DescribeVoter {}

method!(Call<AppendEntriesRequest<Types>> => Answer<StreamAppendResult<Types>>, as pb::AppendEntriesRequest);
method!(Call<VoteCall> => Answer<VoteResponse<Types>>, as pb::VoteRequest);
method!(Call<(VoteOf<Types>, Snapshot)> => Answer<SnapshotResponse<Types>>, as pb::InstallSnapshotRequest);
method!(Call<DescribeVoter> => Answer<VoterState>, as pb::DescribeVoterRequest);
message!(Sender as pb::Sender { cluster_id, metadata_log_id });

/// Converts an [`Answer`] to a message that has a `refusal`.
macro_rules! answer {
    ($type:ty as $pb:ident::$message:ident, |$value:ident| $to:expr, |$received:ident| $from:expr) => {
        convert!(
            Answer<$type> as $pb::$message,
            |Answer(answer)| match answer {
                Ok($value) => $to,
                Err(refusal) => $pb::$message { refusal: Some(refusal.clone()), ..Default::default() },
            },
            |$received| Ok(Answer(match $received.refusal {
                Some(refusal) => Err(refusal),
                None => Ok($from),
            }))
        );
    };
}

convert!(
    Call<AppendEntriesRequest<Types>> as pb::AppendEntriesRequest,
    |Call { sender, request }| pb::AppendEntriesRequest {
        sender: sender.to_message(),
        vote: vote_message(&request.vote),
        previous: position_message(request.prev_log_id),
        entries: request.entries.iter().map(|entry| LogLine::from(entry).to_message()).collect(),
        committed: position_message(request.leader_commit),
    },
    |it| {
        let request = AppendEntriesRequest {
            vote: vote(it.vote)?,
            prev_log_id: log_id(it.previous)?,
            entries: Vec::from_message(it.entries)?.into_iter().map(LogLine::into_entry).collect(),
            leader_commit: log_id(it.committed)?,
        };
        Ok(Call { sender: Convert::from_message(it.sender)?, request })
    }
);

answer!(
    StreamAppendResult<Types> as pb::AppendEntriesResponse,
    |result| {
        let mut response = pb::AppendEntriesResponse::default();
        match result {
            Ok(matched) => response.matched = position_message(*matched),
            Err(StreamAppendError::Conflict(at)) => response.conflict = position_message(Some(*at)),
            Err(StreamAppendError::HigherVote(vote)) => response.higher_vote = vote_message(vote),
        }
        response
    },
    |it| match (log_id(it.conflict)?, optional_vote(it.higher_vote)?) {
        (_, Some(vote)) => Err(StreamAppendError::HigherVote(vote)),
        (Some(at), None) => Err(StreamAppendError::Conflict(at)),
        (None, None) => Ok(log_id(it.matched)?),
    }
);

convert!(
    Call<VoteCall> as pb::VoteRequest,
    |Call { sender, request: VoteCall { request, pre_vote } }| pb::VoteRequest {
        sender: sender.to_message(),
        vote: vote_message(&request.vote),
        last: position_message(request.last_log_id),
        pre_vote: *pre_vote,
        leadership_transfer_from: request.leadership_transfer_from.as_ref().and_then(vote_message),
    },
    |it| {
        let leadership_transfer_from = optional_vote(it.leadership_transfer_from)?;
        let request = VoteRequest { vote: vote(it.vote)?, last_log_id: log_id(it.last)?, leadership_transfer_from };
        Ok(Call { sender: Convert::from_message(it.sender)?, request: VoteCall { request, pre_vote: it.pre_vote } })
    }
);

answer!(
    VoteResponse<Types> as pb::VoteResponse,
    |it| pb::VoteResponse {
        refusal: None,
        vote: vote_message(&it.vote),
        granted: it.vote_granted,
        last: position_message(it.last_log_id),
    },
    |it| VoteResponse { vote: vote(it.vote)?, vote_granted: it.granted, last_log_id: log_id(it.last)? }
);

convert!(
    Call<(VoteOf<Types>, Snapshot)> as pb::InstallSnapshotRequest,
    |Call { sender, request: (vote, snapshot) }| pb::InstallSnapshotRequest {
        sender: sender.to_message(),
        vote: vote_message(vote),
        snapshot: snapshot.to_message(),
    },
    |it| {
        let request = (vote(it.vote)?, Convert::from_message(it.snapshot)?);
        Ok(Call { sender: Convert::from_message(it.sender)?, request })
    }
);

answer!(
    SnapshotResponse<Types> as pb::InstallSnapshotResponse,
    |it| pb::InstallSnapshotResponse { refusal: None, vote: vote_message(&it.vote) },
    |it| SnapshotResponse { vote: vote(it.vote)? }
);

convert!(
    Call<DescribeVoter> as pb::DescribeVoterRequest,
    |call| pb::DescribeVoterRequest { sender: call.sender.to_message() },
    |it| Ok(Call { sender: Convert::from_message(it.sender)?, request: DescribeVoter {} })
);

answer!(
    VoterState as pb::DescribeVoterResponse,
    |it| pb::DescribeVoterResponse {
        refusal: None,
        is_voter: it.is_voter,
        is_leader: it.is_leader,
        vote: it.position.vote.and_then(|leader_id| vote_message(&VoteOf::<Types> { leader_id, committed: false })),
        last: position_message(it.position.last_entry),
    },
    |it| {
        let vote = optional_vote(it.vote)?.map(|vote| vote.leader_id);
        let position = join::Position { vote, last_entry: log_id(it.last)? };
        VoterState { is_voter: it.is_voter, is_leader: it.is_leader, position }
    }
);

fn vote_message(vote: &VoteOf<Types>) -> Option<pb::RaftVote> {
    Vote::from(vote).to_message()
}

fn vote(message: Option<pb::RaftVote>) -> Result<VoteOf<Types>, BadMessage> {
    Vote::from_message(message).map(Into::into)
}

fn optional_vote(message: Option<pb::RaftVote>) -> Result<Option<VoteOf<Types>>, BadMessage> {
    message.is_some().then(|| vote(message)).transpose()
}

fn position_message(id: Option<LogIdOf<Types>>) -> Option<pb::RaftPosition> {
    id.map(Position::from).to_message()
}

fn log_id(message: Option<pb::RaftPosition>) -> Result<Option<LogIdOf<Types>>, BadMessage> {
    Ok(Option::<Position>::from_message(message)?.map(Into::into))
}
