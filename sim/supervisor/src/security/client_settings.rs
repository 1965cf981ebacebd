//! What a client needs to reach a listener, by the names of Java's client, librdkafka's and the environment's.

use tercet_api::{ClientConfigQuery, ClientSettings, Error};
use tercet_proto::launch::BrokerConfig;
use tercet_security::User;
use tercet_security::sasl::scram::ScramMechanism;
use tercet_security::sasl::{Mechanism, jaas};
use tercet_security::tls::authority::trust_store;
use tercet_settings::Overrides;

use super::secured::{CA_FILE, Listener, Secured};
use crate::Layout;

impl Layout {
    pub fn client_settings(&self, query: &ClientConfigQuery) -> Result<ClientSettings, Error> {
        let (secured, listeners) =
            (&self.security, self.brokers.values().next().map(Listener::all).unwrap_or_default());
        let listener =
            listeners.iter().find(|it| query.listener.as_ref().is_none_or(|name| it.name.eq_ignore_ascii_case(name)));
        let listener = listener.ok_or_else(|| {
            Error::unknown("the brokers have no such listener".to_owned(), listeners.iter().map(|it| &it.name))
        })?;
        let user = secured.user(query.user.as_deref(), listener)?;
        let enabled = listener.mechanisms();
        let mechanism = match &query.mechanism {
            Some(name) => {
                Some(*enabled.iter().find(|it| it.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
                    Error::unknown(
                        format!("listener {} has no mechanism {name:?}", listener.name),
                        enabled.iter().map(|it| it.name()),
                    )
                })?)
            }
            // Every client has PLAIN, but without TLS it shows the password.
            None => preferred(&enabled, listener.protocol.has_tls()),
        };
        // Only their issuer can make signed tokens.
        let is_signed = listener.settings.contains_key("sasl.oauthbearer.jwks.endpoint.url");
        let user = user.filter(|_| !is_signed || mechanism != Some(Mechanism::OauthBearer));
        let addresses = self.brokers.values().filter_map(|it| it.listeners().find(|(name, _)| **name == listener.name));
        let bootstrap = Vec::from_iter(addresses.map(|(_, it)| it.advertise.to_string())).join(",");
        let (mut java, mut librdkafka) =
            (secured.java(listener, user, mechanism), secured.librdkafka(listener, user, mechanism));
        for settings in [&mut java, &mut librdkafka] {
            settings.insert("bootstrap.servers".into(), bootstrap.clone());
            settings.extend(mechanism.map(|it| ("sasl.mechanism".into(), it.name().into())));
        }
        Ok(ClientSettings {
            user: user.map(|it| it.name.clone()),
            lacks_login: user.is_none() && (listener.protocol.has_sasl() || listener.asks_for_certificate()),
            env: secured.variables(&java, &librdkafka, user),
            java,
            librdkafka,
        })
    }

    /// Those of Tercet's own commands, by Java's names.
    pub fn own_client_settings(&self) -> Overrides {
        self.brokers.values().next().map(|broker| self.security.own_settings(broker)).unwrap_or_default()
    }
}

fn preferred(enabled: &[Mechanism], likes_plain: bool) -> Option<Mechanism> {
    let scram = ScramMechanism::BOTH.map(Mechanism::Scram);
    likes_plain
        .then_some(Mechanism::Plain)
        .into_iter()
        .chain(scram)
        .chain(enabled.to_vec())
        .find(|it| enabled.contains(it))
}

impl Secured {
    /// `None` where nobody logs in, or if Tercet knows no user.
    fn user(&self, name: Option<&str>, listener: &Listener) -> Result<Option<&User>, Error> {
        let name = name.map(|name| name.strip_prefix("User:").unwrap_or(name));
        match self.users.iter().find(|it| name.is_none_or(|name| it.name == name)) {
            _ if !listener.protocol.has_sasl() && !listener.asks_for_certificate() => match name {
                Some(_) => Err(Error::invalid(format!(
                    "nobody logs in on listener {}; start with --sasl or --mtls, or name no user",
                    listener.name
                ))),
                None => Ok(None),
            },
            Some(user) => Ok(Some(user)),
            None if name.is_none() => Ok(None),
            None => {
                let problem = format!("the user {:?} was not given with --user", name.unwrap_or_default());
                Err(Error::unknown(problem, self.users.iter().map(|it| &it.name)))
            }
        }
    }

    pub(super) fn own_settings(&self, broker: &BrokerConfig) -> Overrides {
        let main = &Listener::all(broker)[0];
        let mut settings = self.java(main, self.own_user.as_ref(), preferred(&main.mechanisms(), true));
        if self.has_foreign_certificates {
            settings.insert("ssl.endpoint.identification.algorithm".into(), String::new());
        }
        settings
    }

    fn java(&self, listener: &Listener, user: Option<&User>, mechanism: Option<Mechanism>) -> Overrides {
        let mut settings = Overrides::from([("security.protocol".into(), listener.protocol.to_string())]);
        if listener.protocol.has_tls() && !self.trusted.is_empty() {
            settings.extend(trust_store(&self.trusted));
        }
        let certificate =
            user.filter(|_| listener.asks_for_certificate()).and_then(|it| self.certificates.get(&it.name));
        settings.extend(certificate.into_iter().flat_map(|it| it.key_store()));
        if let Some((user, mechanism)) = user.zip(mechanism) {
            let line = match mechanism {
                Mechanism::OauthBearer => jaas::line(mechanism, &[("unsecuredLoginStringClaim_sub", &user.name)]),
                _ => jaas::line(mechanism, &[("username", &user.name), ("password", user.password.reveal())]),
            };
            settings.extend([("sasl.mechanism".into(), mechanism.name().into()), ("sasl.jaas.config".into(), line)]);
        }
        settings
    }

    fn librdkafka(&self, listener: &Listener, user: Option<&User>, mechanism: Option<Mechanism>) -> Overrides {
        let mut settings = vec![("security.protocol", Some(listener.protocol.to_string()))];
        settings.push(("ssl.ca.location", self.path_of(CA_FILE).filter(|_| listener.protocol.has_tls())));
        if let Some([certificate, key, _]) =
            user.filter(|_| listener.asks_for_certificate()).map(|it| self.file_names(&it.name))
        {
            settings.extend([
                ("ssl.certificate.location", self.path_of(&certificate)),
                ("ssl.key.location", self.path_of(&key)),
            ]);
        }
        if let Some((User { name, password, .. }, mechanism)) = user.zip(mechanism) {
            let login = match mechanism {
                Mechanism::OauthBearer => [
                    ("enable.sasl.oauthbearer.unsecure.jwt", "true".into()),
                    ("sasl.oauthbearer.config", format!("principal={name}")),
                ],
                _ => [("sasl.username", name.clone()), ("sasl.password", password.reveal().into())],
            };
            settings.extend(login.map(|(name, value)| (name, Some(value))));
        }
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    fn variables(&self, java: &Overrides, librdkafka: &Overrides, user: Option<&User>) -> Overrides {
        let variable = |prefix: &str, name: &str| format!("{prefix}_{}", name.to_uppercase().replace('.', "_"));
        let mut all =
            Overrides::from_iter(librdkafka.iter().map(|(name, value)| (variable("KAFKA", name), value.clone())));
        for (name, value) in java {
            // Spring takes a variable of several lines, but not every shell or file of variables does.
            let (name, value) = match (name.as_str(), user.map(|it| self.file_names(&it.name))) {
                ("ssl.truststore.certificates", _) => ("ssl.truststore.location", self.path_of(CA_FILE)),
                ("ssl.keystore.key", Some([.., both])) => ("ssl.keystore.location", self.path_of(&both)),
                ("ssl.keystore.certificate.chain", _) => continue,
                (name, _) => (name, Some(value.clone())),
            };
            let is_springs_own = ["bootstrap.servers", "security.protocol"].contains(&name);
            all.extend(value.map(|value| {
                (variable(if is_springs_own { "SPRING_KAFKA" } else { "SPRING_KAFKA_PROPERTIES" }, name), value)
            }));
        }
        all
    }
}
