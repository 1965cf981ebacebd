//! Spreads tasks evenly, and leaves each where its stores already are if it can.

use std::collections::{BTreeMap, BTreeSet};

use super::{Role, Task};

pub(super) struct Candidate<'a> {
    pub process: &'a str,
    /// Its last target.
    pub had: &'a BTreeSet<Task>,
}

/// `tasks` are active ones, each with how many standbys it is to have. The result is in the order of `members`.
pub(super) fn assign(members: &[Candidate<'_>], tasks: &[(Task, usize)]) -> Vec<BTreeSet<Task>> {
    let mut targets = vec![BTreeSet::new(); members.len()];
    if members.is_empty() {
        return targets;
    }
    let mut former: BTreeMap<&Task, Vec<usize>> = BTreeMap::new();
    for (place, member) in members.iter().enumerate() {
        member.had.iter().for_each(|task| former.entry(task).or_default().push(place));
    }
    let had = |task: &Task, role| former.get(&task.in_role(role)).into_iter().flatten().copied();

    // Each member gets the mean rounded down, and `spare` of them one more.
    let (least, mut spare) = (tasks.len() / members.len(), tasks.len() % members.len());
    let mut owners: Vec<Option<usize>> = vec![None; tasks.len()];
    for round in [Some(Role::Active), Some(Role::Standby), None] {
        let mut unowned = Vec::from_iter(tasks.iter().zip(&mut owners).filter(|(_, owner)| owner.is_none()));
        // One subtopology may be far more work than another, so members keep by partition and are dealt by subtopology.
        unowned.sort_by_cached_key(|((task, _), _)| (round.map(|_| task.partition), task.clone()));
        for ((task, _), owner) in unowned {
            let has_room = |&place: &usize| targets[place].len() < least + usize::from(spare > 0);
            *owner = match round {
                Some(role) => had(task, role).find(has_room),
                None => (0..members.len()).min_by_key(|&place| targets[place].len()),
            };
            if let Some(place) = *owner {
                spare -= usize::from(targets[place].len() == least);
                targets[place].insert(task.clone());
            }
        }
    }

    let fair = tasks.iter().map(|(_, standbys)| 1 + standbys).sum::<usize>().div_ceil(members.len());
    for ((task, standbys), owner) in tasks.iter().zip(owners) {
        // Two copies in one process would be lost together.
        let mut processes = BTreeSet::from_iter(owner.map(|place| members[place].process));
        for _ in 0..*standbys {
            let is_elsewhere = |&place: &usize| !processes.contains(members[place].process);
            let mut warm = had(task, Role::Active).chain(had(task, Role::Standby)).filter(is_elsewhere);
            let idlest = || (0..members.len()).filter(is_elsewhere).min_by_key(|&place| targets[place].len());
            let Some(place) = warm.find(|&place| targets[place].len() < fair).or_else(idlest) else { break };
            processes.insert(members[place].process);
            targets[place].insert(task.in_role(Role::Standby));
        }
    }
    targets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subtopology_is_split_from_the_start_and_with_a_newcomer() {
        let task = |(id, partition): (&str, i32)| (Task { role: Role::Active, subtopology: id.into(), partition }, 0);
        let tasks = [("0", 0), ("1", 0), ("0", 1), ("1", 1)].map(task);
        let (all, none) = (tasks.iter().map(|(task, _)| task.clone()).collect(), BTreeSet::new());
        for had in [&all, &none] {
            let targets = assign(&[Candidate { process: "a", had }, Candidate { process: "b", had: &none }], &tasks);
            assert_eq!(targets[1], [tasks[2].0.clone(), tasks[3].0.clone()].into());
        }
    }

    #[test]
    fn a_newcomer_gets_its_share_and_a_standby_takes_over_from_one_that_leaves() {
        let task = |partition| (Task { role: Role::Active, subtopology: "0".into(), partition }, 1);
        let tasks = Vec::from_iter((0..12).map(task));
        let run = |had: &[BTreeSet<Task>]| {
            assign(
                &Vec::from_iter(had.iter().zip(["a", "b", "c"]).map(|(had, process)| Candidate { process, had })),
                &tasks,
            )
        };
        let active =
            |target: &BTreeSet<Task>| BTreeSet::from_iter(target.iter().filter(|it| it.role == Role::Active).cloned());
        let alone = run(&[BTreeSet::new()]);
        assert_eq!(alone[0].len(), 12);
        let two = run(&[alone[0].clone(), BTreeSet::new()]);
        let three = run(&[two[0].clone(), two[1].clone(), BTreeSet::new()]);
        assert!(three.iter().all(|it| active(it).len() == 4) && active(&three[1]).is_subset(&two[1]));
        assert_eq!(three.iter().map(BTreeSet::len).sum::<usize>(), 24);
        assert!(three.iter().all(|it| active(it).iter().all(|task| !it.contains(&task.in_role(Role::Standby)))));
        let left = run(&three[..2]);
        let warm = |place: usize| {
            active(&left[place]).into_iter().filter(|it| three[place].contains(&it.in_role(Role::Standby))).count()
        };
        assert!(active(&three[0]).is_subset(&left[0]) && warm(0) + warm(1) >= 2);
    }
}
