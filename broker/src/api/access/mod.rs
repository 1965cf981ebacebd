//! What a request's principal may do. `requests.rs` states it for every request.

mod requests;

use std::sync::Arc;

use kafka_protocol::ResponseError;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::Image;
use tercet_proto::security::Effect;
use tercet_security::ANONYMOUS;
use tercet_security::acl::{Operation, Resource, ResourceType};
use tercet_security::authorizer::{Authorizer, Denial};
use tercet_settings::BrokerSettings;

use super::Call;
use super::rules::Subject;
use super::trace::bounded;

/// A request cannot be served until it says what it needs.
pub(super) trait Authorized: Subject {
    /// What all of it needs. This comes before any of it is looked at.
    fn authorize(&self, access: &Access<'_>) -> Result<(), ResponseError>;

    /// Takes out the entries that are denied.
    fn take_denied(&mut self, _: &Access<'_>) -> Option<Denied<Self::Response>> {
        None
    }

    /// Puts the response to those entries after that to the rest.
    fn append(_: &mut Self::Response, _denied: Self::Response) {}

    /// Takes out of a response what the principal may not know.
    fn conceal(_: &mut Self::Response, _: &Access<'_>) {}
}

pub(super) struct Denied<R> {
    /// `None` if the client expects no response.
    pub response: Option<R>,
    pub is_all: bool,
}

pub(super) struct Access<'a> {
    call: Call<'a>,
    image: Arc<Image>,
    settings: Arc<BrokerSettings>,
    principal: Arc<str>,
    has_faults: bool,
}

enum Obstacle {
    Acls(Denial),
    Fault(u64),
}

impl<'a> Call<'a> {
    pub(super) fn access(&self) -> Access<'a> {
        let has_faults =
            self.broker.faults.lock().security(|it| matches!(it.effect, Effect::Deny(_)).then_some(())).is_some();
        let (image, settings) = (self.broker.image(), self.broker.settings());
        Access { call: *self, image, settings, principal: self.session.principal(), has_faults }
    }
}

impl Access<'_> {
    pub fn has_acls(&self) -> bool {
        self.settings.security.authorizer.is_some() || self.has_faults
    }

    /// With no ACLs and no login there is nothing to check, and nothing worth recording.
    pub fn matters(&self) -> bool {
        self.has_acls() || &*self.principal != ANONYMOUS
    }

    /// For filtering a list, where a no is not a refusal.
    pub fn allows(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.judge(operation, resource).is_ok()
    }

    pub fn sees_topic(&self, name: &str) -> bool {
        self.allows(Operation::Describe, ResourceType::Topic.named(name))
    }

    pub fn require(&self, operation: Operation, resource: Resource<'_>) -> Result<(), ResponseError> {
        self.require_unless(false, operation, resource)
    }

    pub fn require_of_topic(&self, operation: Operation, name: &str) -> Result<(), ResponseError> {
        self.require(operation, ResourceType::Topic.named(name))
    }

    /// Create or Delete, which may also be allowed on the whole cluster.
    pub fn require_of_topic_or_cluster(&self, operation: Operation, name: &str) -> Result<(), ResponseError> {
        let resource = ResourceType::Topic.named(name);
        let is_covered = self.allows(operation, Resource::CLUSTER) && self.fault(operation, resource).is_none();
        self.require_unless(is_covered, operation, resource)
    }

    /// `is_covered` if another permission stands in for this one.
    pub fn require_unless(
        &self,
        is_covered: bool,
        operation: Operation,
        resource: Resource<'_>,
    ) -> Result<(), ResponseError> {
        if !self.matters() {
            return Ok(());
        }
        let verdict = if is_covered { Ok(()) } else { self.judge(operation, resource) };
        self.call.broker.tracer.permissions.lock().note(&self.principal, operation, resource, verdict.is_ok());
        verdict.map_err(|obstacle| {
            self.report(operation, resource, obstacle);
            match resource.kind {
                ResourceType::Topic => ResponseError::TopicAuthorizationFailed,
                ResourceType::Group => ResponseError::GroupAuthorizationFailed,
                ResourceType::Cluster => ResponseError::ClusterAuthorizationFailed,
                ResourceType::TransactionalId => ResponseError::TransactionalIdAuthorizationFailed,
                ResourceType::DelegationToken | ResourceType::User => ResponseError::DelegationTokenAuthorizationFailed,
            }
        })
    }

    /// Narrows a response's bits of authorized operations, unless they were not asked for.
    pub fn narrow(&self, bits: &mut i32, resource: Resource<'_>) {
        for &operation in resource.kind.operations() {
            if *bits != i32::MIN && !self.allows(operation, resource) {
                *bits &= !(1 << operation as i32);
            }
        }
    }

    /// As [`Self::narrow`]. Kafka tells none to a principal that cannot describe the cluster.
    pub fn narrow_for_cluster(&self, bits: &mut i32) {
        if *bits != i32::MIN && !self.allows(Operation::Describe, Resource::CLUSTER) {
            *bits = 0;
        }
        self.narrow(bits, Resource::CLUSTER);
    }

    fn authorizer(&self) -> Option<Authorizer<'_>> {
        let (settings, host) = (self.settings.security.authorizer.as_ref()?, &self.call.session.peer.host);
        Some(Authorizer { settings, acls: &self.image.security.acls, principal: &self.principal, host })
    }

    fn judge(&self, operation: Operation, resource: Resource<'_>) -> Result<(), Obstacle> {
        self.fault(operation, resource).map(Obstacle::Fault).map_or(Ok(()), Err)?;
        self.authorizer().map_or(Ok(()), |it| it.judge(operation, resource)).map_err(Obstacle::Acls)
    }

    fn fault(&self, operation: Operation, resource: Resource<'_>) -> Option<u64> {
        let faults = self.has_faults.then(|| self.call.broker.faults.lock())?;
        let denies =
            |effect: &Effect| matches!(effect, Effect::Deny(acl) if acl.denies(&self.principal, operation, resource));
        faults.security(|it| denies(&it.effect).then_some(())).map(|(id, ())| id)
    }

    fn report(&self, operation: Operation, resource: Resource<'_>, obstacle: Obstacle) {
        let Call { broker, session, refusals, .. } = self.call;
        let name = bounded(resource.name);
        let resource = resource.kind.named(&name);
        let cause = match &obstacle {
            Obstacle::Fault(id) => format!("fault {id} denies it"),
            Obstacle::Acls(Denial::By(acl)) => {
                format!("an ACL denies it ({}), and no other can allow it", bounded(&acl.to_string()).escape_debug())
            }
            Obstacle::Acls(Denial::NoAcl) => {
                format!("no ACL allows it; this would: {}", resource.grant(&self.principal, &[operation]))
            }
        };
        let fault = if let Obstacle::Fault(id) = obstacle { Some(id) } else { None };
        fault.into_iter().for_each(|id| broker.faults.lock().count_hit(id));
        session.trace.note(|traced| {
            traced.fault = traced.fault.or(fault);
            traced.refusal.get_or_insert_with(|| format!("{operation:?} on {resource}: {cause}"));
        });
        let (principal, operation, resource) =
            (self.principal.to_string(), format!("{operation:?}"), resource.to_string());
        let subject = format!("{principal} {operation} {resource}");
        refusals.report_once(
            subject,
            EventKind::RequestDenied { client: session.client(), principal, operation, resource },
            cause,
        );
    }
}
