//! Who is connected, and what they have asked.

use serde_json::{Value, json};

use crate::error::must;
use crate::options::query;
use crate::{Cluster, Opt};

impl Cluster {
    /// Clients' requests of these kinds in order. With none, all but heartbeats and empty fetches.
    #[track_caller]
    pub fn trace(&self, apis: &[&str]) -> Vec<Value> {
        self.trace_with((!apis.is_empty()).then_some(Opt::Apis(&apis.join(","))).as_slice())
    }

    /// The requests that the options select, in order.
    #[track_caller]
    pub fn trace_with(&self, options: &[Opt<'_>]) -> Vec<Value> {
        let trace = must(self.get(&query("trace", json!({}), options)));
        let (missed, silent) = (&trace["missed"], &trace["silent"]);
        assert!(
            missed == 0 && list(silent).is_empty(),
            "the trace is incomplete: {missed} requests are gone, and {silent} did not answer"
        );
        list(&trace["requests"])
    }

    /// Who is connected, or has been, with the settings that their requests reveal.
    #[track_caller]
    pub fn clients(&self) -> Vec<Value> {
        list(&must(self.get("clients"))["clients"])
    }
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}
