//! The scenarios that a page may ask for.

use serde_json::{Value, json};
use tercet_api::Error;
use tercet_simulator::scenario::library::{self, Entry};
use tercet_simulator::scenario::{Scenario, paths};

#[derive(Default)]
pub struct Catalogue {
    /// The scenario to begin with, and its name. It may be a file of the user's.
    pub start: Option<(String, Scenario)>,
}

impl Catalogue {
    /// Never a path: a link must not be able to name a file.
    pub fn scenario(&self, name: &str) -> Result<Scenario, Error> {
        match &self.start {
            Some((own, scenario)) if own == name => Ok(scenario.clone()),
            _ => library::find(name)?.scenario(),
        }
    }

    pub fn hello(&self) -> Result<Value, Error> {
        let own = self.start.iter().filter(|(name, _)| library::find(name).is_err());
        let own = own.map(|(name, scenario)| Entry::new("Your file", name, scenario));
        let scenarios: Vec<Entry> = own.chain(library::catalogue()?.iter().cloned()).collect();
        let start = self.start.as_ref().map(|(name, _)| name);
        Ok(json!({ "mode": "play", "start": start, "scenarios": scenarios, "paths": paths::ALL, "bootstrap": null }))
    }
}
