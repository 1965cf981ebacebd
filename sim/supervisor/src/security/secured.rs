//! From a cluster's [`Security`] to the settings of its nodes and of Tercet's own client.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tercet_faults::CertificateFlaw;
use tercet_host::Host;
use tercet_proto::launch::BrokerConfig;
use tercet_security::sasl::Mechanism;
use tercet_security::sasl::server::SaslServer;
use tercet_security::tls::authority::{Authority, Claims, DAY_MS, Identity, Keys, subject_for, trust_store};
use tercet_security::tls::principal::MappingRules;
use tercet_security::tls::{TlsServer, certificates_of};
use tercet_security::{ANONYMOUS, ClientSecurity, Protocol, Secret, User, principal};
use tercet_settings::{Layers, Overrides, STANDARD_AUTHORIZER, properties};

use super::{OWN_USER, Security, new_user};
use crate::{Contents, Layout};

pub const CA_FILE: &str = "ca.pem";
const MAPPING_RULES: &str = "ssl.principal.mapping.rules";

/// Where a cluster runs.
#[derive(Clone, Debug)]
pub struct Place {
    /// What the brokers' certificates are for.
    pub hosts: Vec<String>,
    pub keys: Keys,
    /// Where [`Secured::files`] are put, if anywhere.
    pub dir: Option<PathBuf>,
}

/// All that a running cluster's clients need. The default is for a cluster that Tercet has not secured.
#[derive(Clone, Debug, Default)]
pub struct Secured {
    /// How Tercet's commands connect.
    pub own: ClientSecurity,
    pub(super) users: Vec<User>,
    pub(super) own_user: Option<User>,
    /// By user.
    pub(super) certificates: BTreeMap<String, Identity>,
    /// The CAs that a client must trust, as PEM.
    pub(super) trusted: String,
    /// The brokers' certificates are the user's, and may not be for loopback.
    pub(super) has_foreign_certificates: bool,
    authority: Option<Authority>,
    place: Option<Place>,
}

/// One listener, as its clients meet it.
pub(super) struct Listener {
    pub name: String,
    pub protocol: Protocol,
    pub settings: Overrides,
}

impl Listener {
    pub fn all(broker: &BrokerConfig) -> Vec<Self> {
        let of = |name: &String, protocol: Protocol| Self {
            name: name.clone(),
            protocol,
            settings: Layers::from(&broker.settings).security_of(name, protocol.has_sasl()),
        };
        broker.listeners().map(|(name, endpoint)| of(name, endpoint.protocol)).collect()
    }

    pub fn asks_for_certificate(&self) -> bool {
        self.protocol.has_tls() && self.settings.get("ssl.client.auth").is_some_and(|it| it != "none")
    }

    pub fn mechanisms(&self) -> Vec<Mechanism> {
        let names = self.settings.get("sasl.enabled.mechanisms").into_iter().flat_map(|list| list.split(','));
        names.filter(|_| self.protocol.has_sasl()).filter_map(|name| Mechanism::named(&name.to_uppercase())).collect()
    }

    /// `None` if nobody logs in here.
    fn principal_of(&self, user: &str) -> Option<String> {
        if self.protocol.has_sasl() {
            return Some(principal(user));
        }
        let rules: MappingRules =
            self.settings.get(MAPPING_RULES).filter(|_| self.asks_for_certificate())?.parse().ok()?;
        rules.name_of(&subject_for(user).ok()?).ok().map(|name| principal(&name))
    }

    fn has_store(&self, kind: &str) -> bool {
        ["location", "key", "certificates"].iter().any(|it| self.settings.contains_key(&format!("ssl.{kind}.{it}")))
    }

    fn prefixed(&self, settings: Overrides) -> impl Iterator<Item = (String, String)> {
        let prefix = format!("listener.name.{}.", self.name.to_lowercase());
        settings.into_iter().map(move |(name, value)| (prefix.clone() + &name, value))
    }
}

impl Layout {
    /// Gives the nodes what their listeners and `security` call for, and checks it. `security` gains what it lacks.
    /// The user's own settings outrank all that is added here.
    pub fn secure(&mut self, security: &mut Security, place: Place, host: &Host) -> Result<(), String> {
        let Some(mut model) = self.brokers.values().next().cloned() else { return Ok(()) };
        if !model.is_secured() && !security.acls && security.users.is_empty() {
            return Ok(());
        }
        let own_user = security.own_user.get_or_insert_with(|| new_user(OWN_USER, None, host)).clone();
        model.users = [&security.users[..], std::slice::from_ref(&own_user)].concat();
        add_defaults(&mut model, security, host);
        let listeners = Listener::all(&model);
        if (security.acls || !security.users.is_empty())
            && listeners.iter().all(|it| it.principal_of(OWN_USER).is_none())
        {
            return Err("users and ACLs need a way to log in; add --sasl or --mtls, or leave out --acls, --user and TERCET_USERS".to_owned());
        }
        check_first_listener(&model, &listeners)?;
        let mut secured = Secured { users: security.users.clone(), own_user: Some(own_user), ..Secured::default() };
        if listeners.iter().any(|it| it.protocol.has_tls()) {
            let authority = security.authority(place.keys, host)?;
            secured.add_certificates(&mut model, &listeners, authority, &place, host)?;
        }
        secured.place = Some(place);
        let supers = security.users.first().map(|it| &*it.name).into_iter().chain([OWN_USER]);
        let supers =
            BTreeSet::from_iter(supers.flat_map(|name| listeners.iter().filter_map(move |it| it.principal_of(name))));
        let given = model.settings.overrides.remove("super.users");
        model
            .settings
            .overrides
            .insert("super.users".into(), Vec::from_iter(given.into_iter().chain(supers)).join(";"));
        Listener::all(&model).iter().try_for_each(|it| {
            check(it, &model.users, host).map_err(|problem| format!("listener {}: {problem}", it.name))
        })?;

        // Working out a credential takes a while, so one that is never used is left out.
        let own_has_scram = !listeners[0].mechanisms().contains(&Mechanism::Plain);
        let mut seeded = if own_has_scram { model.users.clone() } else { security.users.clone() };
        seeded.retain(|_| listeners.iter().any(|it| it.protocol.has_sasl()));
        for controller in self.controllers.values_mut() {
            (controller.users, controller.has_token) = (seeded.clone(), true);
        }
        for broker in self.brokers.values_mut() {
            let rack = broker.rack();
            (broker.settings, broker.users) = (model.settings.clone(), model.users.clone());
            broker.set_rack(rack);
        }
        let own = secured.own_settings(&model);
        self.security = secured.into();
        self.set_own_login(&own, host)
    }

    /// Has Tercet's commands connect with these settings.
    pub fn set_own_login(&mut self, settings: &Overrides, host: &Host) -> Result<(), String> {
        Arc::make_mut(&mut self.security).own = ClientSecurity::new(settings, host)?;
        self.brokers.values_mut().for_each(|it| it.commands = Some(properties::write(settings).into()));
        Ok(())
    }

    /// Whether every listener keeps strangers out.
    pub fn demands_login(&self) -> bool {
        let demands = |it: &Listener| {
            it.protocol.has_sasl() || it.protocol.has_tls() && it.settings["ssl.client.auth"] == "required"
        };
        self.brokers.values().take(1).flat_map(Listener::all).all(|it| demands(&it))
    }

    /// Of the users that it was started with.
    pub(crate) fn principals(&self) -> impl Iterator<Item = String> {
        self.security.users.iter().map(|user| self.principal_of(&user.name))
    }

    /// A warning for each name in an ACL or a quota that no user has. It is no error, since users can be added later.
    pub(crate) fn unknown_users(&self, contents: &Contents) -> Vec<String> {
        let known = || self.security.users.iter().map(|user| &*user.name);
        let in_quotas = contents.quotas.iter().filter_map(|quota| quota.entity.user.as_deref());
        let named = BTreeSet::from_iter(contents.acls.iter().map(|acl| &*acl.principal).chain(in_quotas));
        let is_unknown =
            |name: &&str| !["", "*"].contains(name) && !name.starts_with("User:") && known().all(|it| it != *name);
        let warning = |name: &str| {
            let nearest = known().min_by_key(|it| strsim::levenshtein(it, name))?;
            Some(format!(
                "an ACL or a quota names the user {name:?}, whom the cluster was not given; did you mean {nearest}?"
            ))
        };
        named.into_iter().filter(is_unknown).filter_map(warning).collect()
    }

    /// The principal that a user has on the main listener. `User:NAME` is taken as it is.
    pub fn principal_of(&self, user: &str) -> String {
        let main = self.brokers.values().next().and_then(|broker| Listener::all(broker).into_iter().next());
        let is_known = self.security.users.iter().chain(&self.security.own_user).any(|it| it.name == user);
        let known = main.filter(|_| is_known).and_then(|it| it.principal_of(user));
        known.unwrap_or_else(|| principal(user.strip_prefix("User:").unwrap_or(user)))
    }
}

impl Security {
    pub fn authority(&mut self, keys: Keys, host: &Host) -> Result<Authority, String> {
        let authority = self.authority.clone().map_or_else(|| Authority::new(keys, host), Ok)?;
        Ok(self.authority.insert(authority).clone())
    }
}

fn add_defaults(broker: &mut BrokerConfig, security: &mut Security, host: &Host) {
    let mut defaults = Overrides::new();
    for listener in Listener::all(broker) {
        if listener.protocol.has_tls() && security.mtls {
            defaults.extend(listener.prefixed([("ssl.client.auth".into(), "required".into())].into()));
        }
        if listener.protocol != Protocol::Plaintext {
            let key = security.token_key.get_or_insert_with(|| Secret::random(host));
            defaults.insert("delegation.token.secret.key".into(), key.reveal().into());
            defaults.insert("sasl.enabled.mechanisms".into(), "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512".into());
        }
    }
    if security.acls {
        defaults.insert("authorizer.class.name".into(), STANDARD_AUTHORIZER.into());
    }
    defaults.append(&mut broker.settings.overrides);
    broker.settings.overrides = defaults;
    // Rules that do not end in DEFAULT would give Tercet's own certificate no name.
    for listener in Listener::all(broker).iter().filter(|it| it.asks_for_certificate()) {
        if let Some(rules) = listener.settings.get(MAPPING_RULES).filter(|_| listener.principal_of(OWN_USER).is_none())
        {
            let rules = format!("{rules},RULE:^CN={OWN_USER}$/{OWN_USER}/");
            broker.settings.overrides.extend(listener.prefixed([(MAPPING_RULES.into(), rules)].into()));
        }
    }
}

/// Tercet's commands use it.
fn check_first_listener(broker: &BrokerConfig, listeners: &[Listener]) -> Result<(), String> {
    let authorizer = Layers::from(&broker.settings).broker().security.authorizer;
    let is_anonymous_denied = authorizer.is_some_and(|it| !it.allows_if_no_acl && !it.super_users.contains(ANONYMOUS));
    match listeners.iter().position(|it| it.principal_of(OWN_USER).is_some()).filter(|_| is_anonymous_denied) {
        None | Some(0) => Ok(()),
        Some(place) => Err(format!(
            "Tercet's commands use the first listener, and on {} they would have no rights; put {} first, or add \
             {ANONYMOUS} to super.users",
            listeners[0].name, listeners[place].name
        )),
    }
}

/// As each broker will, but before any has been started.
fn check(listener: &Listener, users: &[User], host: &Host) -> Result<(), String> {
    listener.protocol.has_tls().then(|| TlsServer::new(&listener.settings, host)).transpose()?;
    listener.protocol.has_sasl().then(|| SaslServer::new(&listener.settings, users, host)).transpose().map(drop)
}

impl Secured {
    fn add_certificates(
        &mut self,
        broker: &mut BrokerConfig,
        listeners: &[Listener],
        authority: Authority,
        place: &Place,
        host: &Host,
    ) -> Result<(), String> {
        let own = authority.issue(place.claims(host), place.keys, host)?;
        self.trusted.clone_from(&authority.0.certificate);
        for listener in listeners.iter().filter(|it| it.protocol.has_tls()) {
            let in_stores = |settings: &Overrides| {
                certificates_of(settings, host).map_err(|problem| format!("listener {}: {problem}", listener.name))
            };
            let mut added = Overrides::new();
            self.trusted += &in_stores(&listener.settings)?;
            if listener.has_store("keystore") {
                self.has_foreign_certificates = true;
            } else {
                added.extend(own.key_store());
            }
            if listener.asks_for_certificate() {
                // Tercet's commands and users are let in beside those of the user's CAs.
                let mut given = listener.settings.clone();
                given.retain(|name, _| name.starts_with("ssl.truststore."));
                added.extend(trust_store(&(in_stores(&given)? + &authority.0.certificate)));
                added.insert("ssl.truststore.location".into(), String::new());
            }
            broker.settings.overrides.extend(listener.prefixed(added));
        }
        for user in broker.users.iter().filter(|_| listeners.iter().any(Listener::asks_for_certificate)) {
            let identity =
                authority.issue(Claims::new(subject_for(&user.name)?, Vec::new(), host), place.keys, host)?;
            self.certificates.insert(user.name.clone(), identity);
        }
        self.authority = Some(authority);
        Ok(())
    }

    /// For clients that take no PEM text, by name.
    pub fn files(&self) -> Vec<(String, Secret)> {
        let mut files =
            Vec::from_iter((!self.trusted.is_empty()).then(|| (CA_FILE.to_owned(), self.trusted.as_str().into())));
        for (user, identity) in
            self.users.iter().filter_map(|user| Some((&user.name, self.certificates.get(&user.name)?)))
        {
            let [certificate, key, both] = self.file_names(user);
            let joined = format!("{}{}", identity.key.reveal(), identity.certificate);
            files.extend([
                (certificate, identity.certificate.as_str().into()),
                (key, identity.key.clone()),
                (both, joined.into()),
            ]);
        }
        files
    }

    /// Of a user's certificate, its key, and both in one.
    pub(super) fn file_names(&self, user: &str) -> [String; 3] {
        let is_plain =
            user.len() <= 64 && user.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-');
        let place = self.users.iter().position(|it| it.name == user).unwrap_or_default() + 1;
        let stem = if is_plain { format!("user-{user}") } else { format!("user_{place}") };
        ["crt", "key", "pem"].map(|kind| format!("{stem}.{kind}"))
    }

    pub(super) fn path_of(&self, file: &str) -> Option<String> {
        Some(self.place.as_ref()?.dir.as_ref()?.join(file).display().to_string())
    }

    /// The key store that a fault gives a broker.
    pub(crate) fn flawed(&self, flaw: CertificateFlaw, host: &Host) -> Result<Overrides, String> {
        let unknown = Place { hosts: Vec::new(), keys: Keys::Live, dir: None };
        let place = self.place.as_ref().unwrap_or(&unknown);
        let authority = match self.authority.clone().filter(|_| !self.has_foreign_certificates) {
            _ if flaw == CertificateFlaw::Untrusted => Authority::new(place.keys, host)?,
            Some(authority) => authority,
            None => {
                return Err(
                    "the brokers' certificates are not from Tercet's CA, so only `untrusted` can be made; give a \
                            broker another key store from your CA with `tercet configs`"
                        .to_owned(),
                );
            }
        };
        let mut claims = place.claims(host);
        match flaw {
            CertificateFlaw::Expired => claims.valid_ms = claims.valid_ms.start - 365 * DAY_MS..claims.valid_ms.start,
            CertificateFlaw::WrongName => claims.hosts = vec!["elsewhere.invalid".to_owned()],
            CertificateFlaw::Untrusted | CertificateFlaw::Rotated => {}
        }
        Ok(authority.issue(claims, place.keys, host)?.key_store())
    }
}

impl Place {
    pub fn claims(&self, host: &Host) -> Claims {
        Claims::new("CN=Tercet broker".to_owned(), self.hosts.clone(), host)
    }
}
