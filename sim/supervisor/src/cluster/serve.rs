//! The control API's simplest operations. Each of the others is served in the file that does its work.

use tercet_api::{
    ClientConfigQuery, ClientSettings, Error, EventSummary, FaultList, FaultsQuery, Keep, Kept, ReplicasQuery, Serve,
    Shutdown, ShuttingDown, Status, StatusQuery, SummaryQuery, Supervisor, TopicReplicas,
};
use tercet_host::Host;

use super::Cluster;

impl Cluster {
    /// The control API, for anyone who can reach it.
    pub fn router(&self) -> axum::Router {
        tercet_api::router(self.clone())
    }
}

impl Supervisor for Cluster {
    fn host(&self) -> &Host {
        &self.0.host
    }

    async fn metrics(&self) -> String {
        self.gather_metrics().await
    }
}

impl Serve<StatusQuery> for Cluster {
    async fn serve(&self, _: StatusQuery) -> Result<Status, Error> {
        Ok(self.status().await)
    }
}

impl Serve<FaultsQuery> for Cluster {
    async fn serve(&self, _: FaultsQuery) -> Result<FaultList, Error> {
        Ok(self.faults().await)
    }
}

impl Serve<ReplicasQuery> for Cluster {
    async fn serve(&self, query: ReplicasQuery) -> Result<TopicReplicas, Error> {
        self.replicas(&query.topic).await
    }
}

impl Serve<SummaryQuery> for Cluster {
    async fn serve(&self, query: SummaryQuery) -> Result<EventSummary, Error> {
        Ok(self.event_summary(query))
    }
}

impl Serve<ClientConfigQuery> for Cluster {
    async fn serve(&self, query: ClientConfigQuery) -> Result<ClientSettings, Error> {
        self.layout().client_settings(&query)
    }
}

impl Serve<Keep> for Cluster {
    async fn serve(&self, _: Keep) -> Result<Kept, Error> {
        self.0.state.update(|state| state.keep = true);
        Ok(Kept { dir: self.layout().dir.display().to_string() })
    }
}

impl Serve<Shutdown> for Cluster {
    async fn serve(&self, _: Shutdown) -> Result<ShuttingDown, Error> {
        self.0.state.update(|state| state.shutdown_requested = true);
        Ok(ShuttingDown { pid: self.layout().pid })
    }
}
