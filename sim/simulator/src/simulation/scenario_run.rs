//! The virtual cluster that a scenario plays on.

use tercet_api::Error;

use crate::cluster::VirtualCluster;
use crate::scenario::{Scenario, TrialSpec};
use crate::simulation::Verdict;

impl Scenario {
    /// Runs `story` on a new cluster, beside the trial if there is one. Call this outside any async runtime.
    pub fn stage<T>(
        &self,
        seed: u64,
        story: impl AsyncFnOnce(&VirtualCluster) -> T,
    ) -> Result<(T, Option<Verdict>), Error> {
        self.cluster.setup(seed).play(async |cluster| {
            let Some(spec) = &self.trial else { return Ok((story(cluster).await, None)) };
            let mut told = None;
            let steps = async { told = Some(story(cluster).await) };
            let verdict = super::beside(cluster, &TrialSpec { seed, ..spec.clone() }, steps).await?;
            Ok((told.ok_or_else(|| Error::failed("the trial ended before its steps"))?, Some(verdict)))
        })?
    }
}
