//! Each listener's certificates and logins, made again when its settings change.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_proto::events::EventKind;
use tercet_security::sasl::server::SaslServer;
use tercet_security::tls::{TlsServer, explain};
use tercet_security::{ClientSecurity, Protocol};
use tercet_settings::{Layers, Overrides, properties};

use crate::Error;
use crate::broker::Broker;

#[derive(Default)]
pub(crate) struct ListenerSecurity {
    pub tls: Option<TlsServer>,
    pub sasl: Option<SaslServer>,
    /// The fault whose certificate it shows.
    pub fault: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Listeners(Mutex<State>);

#[derive(Default)]
struct State {
    by_name: BTreeMap<String, Arc<ListenerSecurity>>,
    /// The dynamic settings and the fault that they were made from.
    basis: Option<(Overrides, Option<u64>)>,
}

impl Listeners {
    /// From the settings that the broker was started with.
    pub fn open(&self, broker: &Broker) -> Result<(), Error> {
        let by_name = make(broker, &Overrides::new(), None).map_err(Error::Listener)?;
        *self.0.lock() = State { by_name, basis: Some(Default::default()) };
        Ok(())
    }

    /// For a new connection. If the settings cannot be used, the last that could stay in force.
    pub fn current(&self, broker: &Broker, name: &str) -> Arc<ListenerSecurity> {
        let state = &mut *self.0.lock();
        let mut dynamic = broker.image().broker_configs.get(&broker.id).cloned().unwrap_or_default();
        dynamic.retain(|name, _| name.starts_with("listener.") || name.starts_with("sasl."));
        let fault = broker.faults.lock().certificate();
        let basis = (dynamic, fault.as_ref().map(|(id, _)| *id));
        if state.basis.as_ref() != Some(&basis) {
            let cause = match make(broker, &basis.0, fault.as_ref()) {
                Ok(by_name) => {
                    state.by_name = by_name;
                    basis.1.map_or_else(String::new, |id| format!("fault {id} gave it another certificate"))
                }
                Err(problem) => format!("that failed, so all stays as it was: {problem}"),
            };
            broker.events.emit(EventKind::ListenerChanged { listener: name.to_owned() }, cause);
            state.basis = Some(basis);
        }
        state.by_name[name].clone()
    }

    /// Whether the broker could serve with these dynamic settings.
    pub fn check(broker: &Broker, dynamic: &Overrides) -> Result<(), String> {
        let names = Vec::from_iter(broker.config.listeners().map(|(name, _)| name.to_lowercase()));
        let mut named = dynamic.keys().filter_map(|it| it.strip_prefix("listener.name.")?.split('.').next());
        if let Some(unknown) = named.find(|name| !names.iter().any(|it| it == name)) {
            return Err(format!("there is no listener {unknown:?}; choose from {}", names.join(", ")));
        }
        let made = make(broker, dynamic, None)?;
        admit_commands(broker, &made[&broker.config.main_listener])
            .map_err(|why| format!("that would shut out Tercet's own commands, because {why}"))
    }

    /// Has the files read again. As in Kafka, setting the same path once more is how a certificate is renewed.
    pub fn forget(&self) {
        self.0.lock().basis = None;
    }
}

fn admit_commands(broker: &Broker, main: &ListenerSecurity) -> Result<(), String> {
    let Some(own) = broker.config.commands.as_ref().and_then(|it| properties::parse(it.reveal()).ok()) else {
        return Ok(());
    };
    let client = ClientSecurity::new(&own, &broker.host)?;
    if let Some((server, client)) = main.tls.as_ref().zip(client.tls) {
        server.try_with(&client, &broker.config.client.advertise.host).map_err(|error| {
            let why = explain(&error).unwrap_or_else(|| error.to_string());
            format!("{why}; name your CA in ssl.truststore.location when you start the cluster, and keep Tercet's")
        })?;
    }
    match main.sasl.as_ref().zip(own.get("sasl.mechanism")) {
        Some((server, used)) if !server.mechanisms.iter().any(|(it, _)| it.name() == used) => {
            Err(format!("they log in with {used}; keep it, or give the setting to `up --set`"))
        }
        _ => Ok(()),
    }
}

fn make(
    broker: &Broker,
    dynamic: &Overrides,
    fault: Option<&(u64, Overrides)>,
) -> Result<BTreeMap<String, Arc<ListenerSecurity>>, String> {
    let layers = Layers { broker: dynamic, ..Layers::from(&broker.config.settings) };
    let secure = |name: &str, protocol: Protocol| {
        let mut settings = layers.security_of(name, protocol.has_sasl());
        for kind in ["ssl.keystore.", "ssl.truststore."] {
            // A file that is named later takes the place of PEM text that the broker was started with.
            if dynamic.contains_key(&format!("listener.name.{}.{kind}location", name.to_lowercase())) {
                ["key", "certificate.chain", "certificates"]
                    .iter()
                    .for_each(|it| _ = settings.remove(&format!("{kind}{it}")));
            }
        }
        if let Some((_, key_store)) = fault {
            settings.retain(|name, _| !name.starts_with("ssl.keystore."));
            settings.extend(key_store.clone());
        }
        let (host, users) = (&broker.host, &broker.config.users);
        Ok::<_, String>(ListenerSecurity {
            tls: protocol.has_tls().then(|| TlsServer::new(&settings, host)).transpose()?,
            sasl: protocol.has_sasl().then(|| SaslServer::new(&settings, users, host)).transpose()?,
            fault: fault.map(|(id, _)| *id),
        })
    };
    let made = broker.config.listeners().map(|(name, endpoint)| match secure(name, endpoint.protocol) {
        Ok(security) => Ok((name.clone(), Arc::new(security))),
        Err(problem) => Err(format!("listener {name}: {problem}")),
    });
    made.collect()
}
