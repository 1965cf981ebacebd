//! Causing the faults of certificates, logins, ACLs and quotas.

use tercet_api::{CertificateRequest, DenyRequest, Error, Injected, QuotaRequest, RevokeRequest, Serve};
use tercet_faults::{Denial, FaultKind, QuotaSpec};
use tercet_security::acl::{Operation, Resource, ResourceType};
use tercet_security::{ANONYMOUS, Protocol};

use super::Cluster;
use super::faults::on_each;
use super::rules::refusal;

const NAME_BYTES_MAX: usize = 1024;

impl Serve<CertificateRequest> for Cluster {
    async fn serve(&self, request: CertificateRequest) -> Result<Injected, Error> {
        let CertificateRequest { target, flaw, keep_connections, for_ms } = request;
        if !self.has_listener(Protocol::has_tls) {
            return Err(Error::invalid("the brokers have no certificates; start the cluster with --tls"));
        }
        let kind = FaultKind::Certificate { flaw, keep_connections };
        let wanted = match target.as_str() {
            "all" => vec![(kind, None)],
            target => on_each(&self.resolve_brokers(target, "have a certificate").await?, kind),
        };
        let key_store = self.layout().security.flawed(flaw, self.host()).map_err(Error::invalid)?;
        self.0.state.update(|state| state.certificates.insert(flaw, key_store));
        self.inject(wanted, for_ms).await
    }
}

impl Serve<RevokeRequest> for Cluster {
    async fn serve(&self, RevokeRequest { user, keep_connections, for_ms }: RevokeRequest) -> Result<Injected, Error> {
        let principal = self.principal(&user)?;
        if principal == ANONYMOUS || !self.has_listener(|it| it != Protocol::Plaintext) {
            return Err(Error::invalid(
                "only a user that logs in can be revoked; start the cluster with --sasl or --mtls",
            ));
        }
        let hints = self.hints_on(&principal).await;
        Ok(Injected {
            hints,
            ..self.inject(vec![(FaultKind::Revoke { principal, keep_connections }, None)], for_ms).await?
        })
    }
}

impl Serve<DenyRequest> for Cluster {
    async fn serve(&self, request: DenyRequest) -> Result<Injected, Error> {
        let DenyRequest { user, topic, group, transactional_id, cluster, operation, for_ms } = request;
        let resources = [
            (ResourceType::Topic, topic),
            (ResourceType::Group, group),
            (ResourceType::TransactionalId, transactional_id),
            (ResourceType::Cluster, cluster.then(|| Resource::CLUSTER.name.to_owned())),
        ];
        let mut named = resources.into_iter().filter_map(|(kind, name)| Some((kind, name?)));
        let (Some((resource_type, name)), None) = (named.next(), named.next()) else {
            return Err(Error::invalid("give exactly one of topic, group, transactional_id and cluster"));
        };
        check_name(&name)?;
        let possible = Vec::from_iter(resource_type.operations().iter().copied().chain([Operation::All]));
        let typed = operation.as_deref().unwrap_or("All");
        let operation = Operation::named(typed).filter(|it| possible.contains(it)).ok_or_else(|| {
            let problem = format!("a {} has no operation {typed:?}", resource_type.flag());
            refusal(problem, possible.iter().map(|it| format!("{it:?}")).collect())
        })?;
        let principal = self.principal(&user)?;
        let (hints, denial) = (self.hints_on(&principal).await, Denial { principal, operation, resource_type, name });
        Ok(Injected { hints, ..self.inject(vec![(FaultKind::Deny(denial), None)], for_ms).await? })
    }
}

impl Serve<QuotaRequest> for Cluster {
    async fn serve(&self, request: QuotaRequest) -> Result<Injected, Error> {
        let QuotaRequest { user, client_id, producer_byte_rate, consumer_byte_rate, request_percentage, for_ms } =
            request;
        let rates = [producer_byte_rate, consumer_byte_rate, request_percentage];
        if rates == [None; 3] || rates.contains(&Some(0)) {
            return Err(Error::invalid("a quota needs a rate of 1 or more; give one for produce, consume or requests"));
        }
        client_id.iter().try_for_each(|id| check_name(id))?;
        let principal = user.map(|user| self.principal(&user)).transpose()?;
        let mut hints = vec!["as in Kafka, a client may first use ten seconds of its quota at once".to_owned()];
        if let Some(principal) = &principal {
            hints.extend(self.hints_on(principal).await);
        }
        let user = principal.and_then(|it| it.strip_prefix("User:").map(str::to_owned));
        let quota = QuotaSpec { user, client_id, producer_byte_rate, consumer_byte_rate, request_percentage };
        Ok(Injected { hints, ..self.inject(vec![(FaultKind::Quota(quota), None)], for_ms).await? })
    }
}

impl Cluster {
    fn has_listener(&self, is_wanted: impl Fn(Protocol) -> bool) -> bool {
        self.layout().brokers.values().any(|broker| broker.listeners().any(|(_, it)| is_wanted(it.protocol)))
    }

    pub(super) fn principal(&self, user: &str) -> Result<String, Error> {
        check_name(user.trim().trim_start_matches("User:")).map(|()| self.layout().principal_of(user.trim()))
    }

    /// Not an error, since users also come from certificates and tokens.
    async fn hints_on(&self, principal: &str) -> Vec<String> {
        self.collect_all_traces().await;
        let has_come =
            self.0.traces.lock().clients().iter().any(|it| it.principal.as_deref().unwrap_or(ANONYMOUS) == principal);
        let is_known = has_come || self.layout().principals().any(|it| it == principal);
        Vec::from_iter(
            (!is_known)
                .then(|| format!("no client has been {principal} yet; `tercet clients` lists those that have come")),
        )
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    let wrong = || Error::invalid(format!("a name has 1 to {NAME_BYTES_MAX} bytes; give one"));
    if (1..=NAME_BYTES_MAX).contains(&name.len()) { Ok(()) } else { Err(wrong()) }
}
