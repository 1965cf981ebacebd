//! The format of a controller's files. It is ours, not openraft's, so that it outlives upgrades.
//!
//! Each file is text: a first line `tercet KIND VERSION`, then lines of a CRC-32C in hex, a space
//! and the JSON that it covers.

use std::collections::BTreeSet;
use std::sync::Arc;

use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, StoredMembershipOf, VoteOf};
use openraft::vote::leader_id_adv::LeaderId;
use openraft::{EmptyNode, Entry, EntryPayload, LogId, Membership, SnapshotMeta, StoredMembership};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tercet_ids::ControllerId;
use tercet_proto::metadata::Image;
use tercet_proto::{message, oneof, pb};

use super::{Proposal, Types};

// A file's name is also the KIND in its first line.
pub const VOTE: &str = "vote";
pub const LOG: &str = tercet_proto::launch::METADATA_FILES[0];
pub const SNAPSHOT: &str = tercet_proto::launch::METADATA_FILES[1];
pub const COMMITTED: &str = tercet_proto::launch::COMMITTED_FILE;

/// The version that is written. Earlier ones are read too.
fn current_version(kind: &str) -> u32 {
    match kind {
        // Version 1 had no id for the metadata log.
        LOG | SNAPSHOT => 2,
        _ => 1,
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Position {
    term: u64,
    leader: ControllerId,
    index: u64,
}

/// The only line of `vote`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Vote {
    term: u64,
    candidate: ControllerId,
    elected: bool,
}

/// A line of `log`.
#[derive(Debug, Serialize, Deserialize)]
pub struct LogLine {
    #[serde(flatten)]
    pub position: Position,
    pub entry: Content,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// Stands for all entries up to here, which a snapshot covers. Only ever the first line.
    Purged,
    Blank,
    Voters(BTreeSet<ControllerId>),
    Proposal(Proposal),
}

/// The only line of `snapshot`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub last: Option<Position>,
    voters_since: Option<Position>,
    voters: BTreeSet<ControllerId>,
    pub image: Arc<Image>,
}

pub fn header(kind: &str) -> Vec<u8> {
    format!("tercet {kind} {}\n", current_version(kind)).into_bytes()
}

pub fn line(value: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_string(value).expect("stored values have only string and number keys");
    format!("{:08x} {json}\n", crc32c::crc32c(json.as_bytes())).into_bytes()
}

/// The values of a file, each with the position where its line ends. A torn last write is left
/// out; the error says what else is wrong.
pub fn parse<T: DeserializeOwned>(kind: &str, content: &[u8]) -> Result<Vec<(T, u64)>, String> {
    let mut lines = content.split_inclusive(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    if !version(kind, first).is_some_and(|version| (1..=current_version(kind)).contains(&version)) {
        return Err(format!("it does not begin as a {kind} file does"));
    }
    let (mut values, mut end) = (Vec::new(), first.len() as u64);
    while let Some(line) = lines.next() {
        let number = values.len() + 2;
        let Some(json) = checked(line) else {
            let more_follows = lines.any(|line| checked(line).is_some());
            return if more_follows { Err(format!("line {number} fails its checksum")) } else { Ok(values) };
        };
        end += line.len() as u64;
        values.push((serde_json::from_str(json).map_err(|error| format!("line {number}: {error}"))?, end));
    }
    Ok(values)
}

pub fn later_version(kind: &str, content: &[u8]) -> Option<u32> {
    version(kind, content).filter(|&version| version > current_version(kind))
}

fn version(kind: &str, content: &[u8]) -> Option<u32> {
    let first = str::from_utf8(content.split(|&byte| byte == b'\n').next()?).ok()?;
    first.strip_prefix(&format!("tercet {kind} "))?.trim().parse().ok()
}

fn checked(line: &[u8]) -> Option<&str> {
    let (sum, json) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    (u32::from_str_radix(sum, 16).ok()? == crc32c::crc32c(json.as_bytes())).then_some(json)
}

message!(Position as pb::RaftPosition { term, leader, index });
message!(Vote as pb::RaftVote { term, candidate, elected });
message!(LogLine as pb::RaftEntry { position, entry });
oneof!(Content as pb::raft_entry::Entry { Purged, Blank, Voters(ids), Proposal(proposal) });
message!(Proposal as pb::Proposal { basis, records });
message!(Snapshot as pb::RaftSnapshot { last, voters_since, voters, image });

impl From<LogIdOf<Types>> for Position {
    fn from(id: LogIdOf<Types>) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<Position> for LogIdOf<Types> {
    fn from(Position { term, leader, index }: Position) -> Self {
        LogId::new(LeaderId { term, node_id: leader }, index)
    }
}

impl From<&VoteOf<Types>> for Vote {
    fn from(vote: &VoteOf<Types>) -> Self {
        Self { term: vote.leader_id.term, candidate: vote.leader_id.node_id, elected: vote.committed }
    }
}

impl From<Vote> for VoteOf<Types> {
    fn from(Vote { term, candidate, elected }: Vote) -> Self {
        Self { leader_id: LeaderId { term, node_id: candidate }, committed: elected }
    }
}

impl From<&EntryOf<Types>> for LogLine {
    fn from(entry: &EntryOf<Types>) -> Self {
        let content = match &entry.payload {
            EntryPayload::Blank => Content::Blank,
            EntryPayload::Normal(proposal) => Content::Proposal(proposal.clone()),
            EntryPayload::Membership(membership) => Content::Voters(membership.voter_ids().collect()),
        };
        Self { position: entry.log_id.into(), entry: content }
    }
}

impl LogLine {
    pub fn into_entry(self) -> EntryOf<Types> {
        let payload = match self.entry {
            Content::Purged | Content::Blank => EntryPayload::Blank,
            Content::Voters(voters) => EntryPayload::Membership(membership(&voters)),
            Content::Proposal(proposal) => EntryPayload::Normal(proposal),
        };
        Entry { log_id: self.position.into(), payload }
    }
}

impl Snapshot {
    pub fn new(last: Option<LogIdOf<Types>>, voters: &StoredMembershipOf<Types>, image: Arc<Image>) -> Self {
        let voters_since = voters.log_id().map(Position::from);
        Self { last: last.map(Position::from), voters_since, voters: voters.voter_ids().collect(), image }
    }

    pub fn meta(&self) -> SnapshotMetaOf<Types> {
        let last_membership = StoredMembership::new(self.voters_since.map(Into::into), membership(&self.voters));
        SnapshotMeta { last_log_id: self.last.map(Into::into), last_membership }
    }
}

fn membership(voters: &BTreeSet<ControllerId>) -> Membership<ControllerId, EmptyNode> {
    if voters.is_empty() { Membership::default() } else { Membership::new_with_defaults(vec![voters.clone()], []) }
}
