//! The virtual cluster that a scenario plays on.

use super::Scenario;
use crate::control::Error;
use crate::simulated::VirtualCluster;
use crate::trial::{self, TrialSpec, Verdict};

impl Scenario {
    /// The seed to play from: the `chosen` one, else the trial's, else 1.
    pub fn seed(&self, chosen: Option<u64>) -> u64 {
        chosen.or(self.trial.as_ref().map(|spec| spec.seed)).unwrap_or(1)
    }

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
            let verdict = trial::beside(cluster, &TrialSpec { seed, ..spec.clone() }, steps).await?;
            Ok((told.ok_or_else(|| Error::failed("the trial ended before its steps"))?, Some(verdict)))
        })?
    }

    /// The story up to the end of so many lines, without the takeaway that the rest would lead to.
    pub fn until(&self, mut lines: usize) -> Self {
        let mut steps = self.steps.clone();
        steps.retain_mut(|step| {
            let is_begun = lines > 0;
            step.lines.truncate(lines);
            lines -= step.lines.len();
            is_begun
        });
        Self { steps, takeaway: String::new(), ..self.clone() }
    }
}
