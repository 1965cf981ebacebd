//! Incidents: scenario files whose lines are aimed at a program, and may act on it.

mod action;
mod aim;
mod catalogue;

use std::collections::BTreeSet;
use std::path::Path;

pub use action::{Action, Awaited, ProgramAction};
pub use aim::Aim;
pub use catalogue::{ListArgs, choose, list};
use tercet_api::Error;
use tercet_host::Disk;
use tercet_shell::terminal;
use tercet_simulator::scenario::{Line, Location, Scenario};

use self::aim::Role;

#[derive(Clone, Debug)]
pub struct Incident {
    pub name: String,
    pub scenario: Scenario,
    pub is_built_in: bool,
}

impl Incident {
    /// `source` is what to call the file in a message.
    fn parse(name: &str, source: &str, bytes: &[u8], disk: Option<&dyn Disk>) -> Result<Self, Error> {
        let scenario = Scenario::parse_with(bytes, Location { disk, path: Path::new(source) }, check_line);
        let scenario = scenario.map_err(|mistake| Error::invalid(format!("{source}:{mistake}")))?;
        let incident = Self { name: name.to_owned(), scenario, is_built_in: false };
        if incident.scenario.simulation.is_some() || incident.scenario.exact_timing.is_some() {
            let problem = "an incident runs on real time, with the program as its load";
            return Err(Error::invalid(format!("{source}: {problem}; leave out [trial] and exact_timing")));
        }
        if incident.lines().next().is_none() {
            return Err(Error::invalid(format!("{source}: the incident does nothing; add lines under `run`")));
        }
        Ok(incident)
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.scenario.steps.iter().flat_map(|step| &step.lines)
    }

    fn roles(&self) -> BTreeSet<Role> {
        let fed = self.lines().filter(|line| matches!(Action::parse(&line.text), Some(Ok(Action::Feed { .. }))));
        let tls = self.lines().filter(|line| line.text.starts_with("certificate ")).map(|_| Role::Tls);
        self.lines().flat_map(|line| aim::roles_in(&line.text)).chain(fed.map(|_| Role::Feed)).chain(tls).collect()
    }

    pub fn needs_security(&self) -> bool {
        self.roles().iter().any(|role| matches!(role, Role::Login | Role::Tls))
    }

    /// Why it does not apply to a program, if it does not.
    pub fn why_not(&self, aim: &Aim) -> Option<&'static str> {
        self.roles().into_iter().find(|&role| !aim.has(role)).map(Role::absence)
    }
}

fn check_line(text: &str) -> Result<(), String> {
    let text = Aim::example().fill(text, 1)?;
    Action::parse(&text).map_or_else(|| terminal::check(&text), |action| action.map(drop))
}
