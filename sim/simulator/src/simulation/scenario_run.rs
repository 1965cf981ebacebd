//! The virtual cluster that a scenario plays on.

use tercet_api::Error;

use crate::cluster::{self, Setup, VirtualCluster};
use crate::scenario::{Scenario, SimulationSpec};
use crate::simulation::Verdict;

impl Scenario {
    /// Runs `story` on a new cluster, beside its `[trial]` if it has one. Call this outside any async runtime.
    pub fn play_virtually<T>(
        &self,
        seed: u64,
        story: impl AsyncFnOnce(&VirtualCluster) -> T,
    ) -> Result<(T, Option<Verdict>), Error> {
        cluster::runtime()?.block_on(self.run_virtually(seed, story))
    }

    /// The same on a [runtime](cluster::runtime) that the caller drives.
    pub async fn run_virtually<T>(
        &self,
        seed: u64,
        story: impl AsyncFnOnce(&VirtualCluster) -> T,
    ) -> Result<(T, Option<Verdict>), Error> {
        let with_trial = async |cluster: &VirtualCluster| {
            let Some(spec) = &self.simulation else { return Ok((story(cluster).await, None)) };
            let mut told = None;
            let steps = async { told = Some(story(cluster).await) };
            let verdict = super::beside(cluster, self, &SimulationSpec { seed, ..spec.clone() }, steps).await?;
            Ok((
                told.ok_or_else(|| {
                    Error::failed("the simulation in [trial] ended before the steps did; give it a longer duration")
                })?,
                Some(verdict),
            ))
        };
        Setup::of(&self.cluster, seed).run(with_trial).await?
    }
}
