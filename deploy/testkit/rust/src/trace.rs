//! Who is connected, and what they have asked.

use serde_json::Value;

use crate::Cluster;

impl Cluster {
    /// Clients' requests of these kinds in order. With none, all but heartbeats and empty fetches.
    #[track_caller]
    pub fn trace(&self, apis: &[&str]) -> Vec<Value> {
        let route = if apis.is_empty() { "trace".to_owned() } else { format!("trace?api={}", apis.join(",")) };
        let trace = self.answer(&route);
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
        list(&self.answer("clients")["clients"])
    }

    #[track_caller]
    fn answer(&self, route: &str) -> Value {
        match self.get(route) {
            Ok(answer) => answer,
            Err(error) => panic!("{error}"),
        }
    }
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}
