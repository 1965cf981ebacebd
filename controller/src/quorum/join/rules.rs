//! What a controller with an empty directory may conclude from the others' answers.

use std::collections::BTreeMap;

use openraft::type_config::alias::{LeaderIdOf, LogIdOf};
use tercet_ids::ControllerId;

use crate::quorum::Types;

/// What one controller holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct VoterState {
    /// False while it is joining too, and so may have forgotten something.
    pub is_voter: bool,
    pub is_leader: bool,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub vote: Option<LeaderIdOf<Types>>,
    pub last_entry: Option<LogIdOf<Types>>,
}

/// One round of asking.
pub struct Answers {
    pub own: VoterState,
    /// Every other controller. `None` if it did not answer.
    pub others: BTreeMap<ControllerId, Option<VoterState>>,
    /// Whether this process had run for an election timeout when it asked.
    pub is_overdue: bool,
    /// Whether a supervisor starts all the controllers together.
    pub is_supervised: bool,
    /// Whether that supervisor knows that the cluster is not new.
    pub has_run_before: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No leader has written anything, so this controller may vote at once.
    NewCluster(Position),
    /// The highest vote and entry that this controller can have forgotten.
    CatchUp(Position),
    WaitFor(Vec<ControllerId>),
    /// A commit may have been only in the directories that are now empty. These controllers have kept theirs.
    TooFewIntact(Vec<ControllerId>),
}

impl Answers {
    pub fn verdict(&self) -> Verdict {
        let count = self.others.len() + 1;
        let majority = count / 2 + 1;
        let silent = self.those(|answer| answer.is_none());
        let voters = self.those(|answer| answer.is_some_and(|it| it.is_voter));
        let all = || self.others.values().flatten().chain([&self.own]);
        let vote = all().map(|it| it.position.vote).max().flatten();
        let last_entry = all().map(|it| it.position.last_entry).max().flatten();
        // Entry 0 lists the voters, and is written before the first election.
        let has_history = last_entry.is_some_and(|last| last.index > 0);

        if !has_history && !self.has_run_before {
            let has_begun = self.is_overdue || !voters.is_empty();
            let may_leave_some_out = !self.is_supervised && has_begun && count - silent.len() >= majority;
            if silent.is_empty() || may_leave_some_out {
                return Verdict::NewCluster(Position { vote, last_entry: None });
            }
            return Verdict::WaitFor(silent);
        }
        // So many voters include a member of every majority that this controller was ever part of.
        let covers_every_majority = has_history && voters.len() > count - majority;
        // A silent controller may still be counting a forgotten answer towards a majority. No candidate is after an
        // election timeout, and no leader but the newest can complete one.
        let has_newest_leader = all().any(|it| it.is_leader && it.position.vote == vote);
        if covers_every_majority && (silent.is_empty() || self.is_overdue && has_newest_leader) {
            Verdict::CatchUp(Position { vote, last_entry })
        } else if silent.is_empty() {
            Verdict::TooFewIntact(if has_history { voters } else { Vec::new() })
        } else {
            Verdict::WaitFor(silent)
        }
    }

    pub fn those(&self, chosen: impl Fn(Option<VoterState>) -> bool) -> Vec<ControllerId> {
        self.others.iter().filter(|(_, answer)| chosen(**answer)).map(|(&id, _)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use openraft::LogId;
    use openraft::vote::leader_id_adv::LeaderId;

    use super::*;

    /// Controller 1's verdict. Each other one is silent (`-`), empty (`e`), a voter with no entry (`0`), or a voter
    /// (`v`) or leader (`L`) whose term and last index are its id.
    fn verdict(others: &str, flags: &str) -> String {
        let voter_state = |(letter, id): (char, i32)| {
            let vote = LeaderId { term: id as u64, node_id: ControllerId(id) };
            let position = Position { vote: Some(vote), last_entry: Some(LogId::new(vote, id as u64)) };
            let answer = match letter {
                '-' => None,
                'e' | '0' => Some(VoterState { is_voter: letter == '0', ..VoterState::default() }),
                _ => Some(VoterState { is_voter: true, is_leader: letter == 'L', position }),
            };
            (ControllerId(id), answer)
        };
        let answers = Answers {
            own: VoterState::default(),
            others: others.chars().zip(2..).map(voter_state).collect(),
            is_overdue: flags.contains("overdue"),
            is_supervised: flags.contains("supervised"),
            has_run_before: flags.contains("old"),
        };
        let list = |ids: Vec<ControllerId>| String::from_iter(ids.iter().map(ControllerId::to_string));
        match answers.verdict() {
            Verdict::NewCluster(_) => "new".to_owned(),
            Verdict::CatchUp(floor) => format!("catch up to {}", floor.last_entry.unwrap().index),
            Verdict::WaitFor(ids) => format!("wait for {}", list(ids)),
            Verdict::TooFewIntact(ids) => format!("only [{}] intact", list(ids)),
        }
    }

    #[test]
    fn an_empty_controller_joins_only_when_it_can_have_missed_nothing() {
        for (others, flags, expected) in [
            ("", "", "new"),
            ("ee", "", "new"),
            ("e0", "supervised", "new"),
            ("e-", "", "wait for 3"),
            ("e-", "overdue", "new"),
            ("0-", "", "new"),
            ("--", "overdue", "wait for 23"),
            ("e-", "overdue supervised", "wait for 3"),
            ("v", "", "catch up to 2"),
            ("vv", "", "catch up to 3"),
            ("L-", "overdue", "wait for 3"),
            ("veev", "", "only [25] intact"),
            ("vvev", "", "catch up to 5"),
            ("vvL-", "", "wait for 5"),
            ("vvL-", "overdue", "catch up to 4"),
            ("vLv-", "overdue", "wait for 5"),
            ("ev", "overdue", "only [3] intact"),
            ("", "supervised old", "only [] intact"),
            ("ee", "supervised old", "only [] intact"),
        ] {
            assert_eq!(verdict(others, flags), expected, "{others} {flags}");
        }
    }
}
