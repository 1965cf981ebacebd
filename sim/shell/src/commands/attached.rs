//! A running cluster, as a command reaches it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tercet_admin::{Client, Console, Login, ToolContext};
use tercet_api::{ClientConfigQuery, Control, Error};
use tercet_host::{Address, Host};
use tercet_ids::{BrokerId, ControllerId};
use tercet_proto::launch::BrokerConfig;
use tercet_security::ClientSecurity;
use tercet_supervisor::{Cluster, LogRoot};

pub type Brokers = BTreeMap<BrokerId, AttachedBroker>;

#[derive(Clone)]
pub struct Attached {
    pub control: Control,
    /// Asked each time, since brokers may be added and removed.
    pub find_brokers: Arc<dyn Fn() -> Brokers + Send + Sync>,
    pub controllers: Vec<ControllerId>,
    /// How its Kafka clients get in.
    pub security: ClientSecurity,
}

#[derive(Clone)]
pub struct AttachedBroker {
    /// Where Kafka clients on this machine connect.
    pub near: Address,
    /// What it calls itself in metadata.
    pub advertised: Address,
    pub log_root: Arc<dyn LogRoot>,
}

impl Attached {
    pub fn in_process(cluster: &Cluster) -> Self {
        let (layout, asked) = (cluster.layout(), cluster.clone());
        let find_brokers = move || {
            let broker = |it: &BrokerConfig| {
                let address = it.client.advertise.clone();
                (it.id, AttachedBroker { near: address.clone(), advertised: address, log_root: asked.log_root(it) })
            };
            asked.layout().brokers.values().map(broker).collect()
        };
        Self {
            control: Control::new(cluster.host().clone(), Arc::new(cluster.router())),
            find_brokers: Arc::new(find_brokers),
            controllers: layout.controllers.keys().copied().collect(),
            security: layout.security.own.clone(),
        }
    }

    pub fn brokers(&self) -> Brokers {
        (self.find_brokers)()
    }

    pub fn log_root(&self, broker: BrokerId) -> Option<Arc<dyn LogRoot>> {
        self.brokers().remove(&broker).map(|it| it.log_root)
    }

    pub fn client(&self, host: &Host) -> Client {
        Client::new(host, self.brokers().into_values().map(|it| it.near).collect()).secured(self.security.clone())
    }

    /// The same cluster, where Kafka clients log in as this user, if one is named.
    pub async fn as_user(&self, user: Option<&str>, host: &Host) -> Result<Self, Error> {
        let Some(user) = user else { return Ok(self.clone()) };
        let settings =
            self.control.call(&ClientConfigQuery { user: Some(user.to_owned()), ..Default::default() }).await?;
        Ok(Self { security: ClientSecurity::new(&settings.java, host).map_err(Error::failed)?, ..self.clone() })
    }

    /// What makes Kafka's tools use this cluster unless they are told another.
    pub fn tool_context(&self, host: &Host, console: &Console) -> ToolContext {
        let brokers = self.brokers();
        ToolContext {
            host: host.clone(),
            console: console.clone(),
            bootstrap: brokers.values().map(|it| it.near.clone()).collect(),
            address_map: brokers.iter().map(|(&id, it)| (id, it.near.clone())).collect(),
            login: Login {
                security: self.security.clone(),
                brokers: brokers.into_values().flat_map(|it| [it.near, it.advertised]).collect(),
            },
        }
    }
}
