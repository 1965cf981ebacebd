//! ACLs, quotas and SCRAM credentials.

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Request, StrBytes};
use tercet_security::Secret;
use tercet_security::acl::{Acl, AclFilter, Fields};
use tercet_security::quota::Entity;
use tercet_security::sasl::scram::ScramMechanism;

use super::Client;
use crate::Error;

/// The two requests have the same fields, in types that are not related.
macro_rules! with_filter {
    ($message:ty, $filter:expr) => {{
        let fields = $filter.fields();
        <$message>::default()
            .with_resource_type_filter(fields.resource_type)
            .with_resource_name_filter(fields.name.map(text))
            .with_pattern_type_filter(fields.pattern)
            .with_principal_filter(fields.principal.map(text))
            .with_host_filter(fields.host.map(text))
            .with_operation(fields.operation)
            .with_permission_type(fields.permission)
    }};
}

/// Types, each with a name. An empty one is the default.
pub type EntityParts<'a> = &'a [(&'a str, Option<&'a str>)];

impl Client {
    /// Asks any broker until `check` finds no error that may pass.
    pub(crate) async fn ask_any<R: Request>(
        &self,
        request: &R,
        check: fn(&R::Response) -> Result<(), Error>,
    ) -> Result<R::Response, Error> {
        self.retry(|| async { self.send_any(request).await.and_then(|response| check(&response).map(|()| response)) })
            .await
    }

    pub async fn describe_acls(&self, filter: &AclFilter) -> Result<Vec<Acl>, Error> {
        let request = with_filter!(DescribeAclsRequest, filter);
        Ok(acls_of(&self.ask_any(&request, |it| Error::check(it.error_code, it.error_message.as_deref())).await?))
    }

    /// Returns once the brokers enforce them.
    pub async fn create_acls(&self, acls: &[Acl]) -> Result<(), Error> {
        let creations = acls.iter().map(|acl| {
            let fields = acl.fields();
            AclCreation::default()
                .with_resource_type(fields.resource_type)
                .with_resource_name(text(&acl.name))
                .with_resource_pattern_type(fields.pattern)
                .with_principal(text(&acl.principal))
                .with_host(text(&acl.host))
                .with_operation(fields.operation)
                .with_permission_type(fields.permission)
        });
        let request = CreateAclsRequest::default().with_creations(creations.collect());
        self.ask_any(&request, |it| {
            it.results.iter().try_for_each(|it| Error::check(it.error_code, it.error_message.as_deref()))
        })
        .await?;
        if let Some(last) = acls.last() {
            self.await_acls(&AclFilter::of(last), true).await;
        }
        Ok(())
    }

    pub async fn delete_acls(&self, filters: &[AclFilter]) -> Result<(), Error> {
        let request = DeleteAclsRequest::default()
            .with_filters(filters.iter().map(|it| with_filter!(DeleteAclsFilter, it)).collect());
        self.ask_any(&request, |it| {
            it.filter_results.iter().try_for_each(|it| Error::check(it.error_code, it.error_message.as_deref()))
        })
        .await?;
        for filter in filters {
            self.await_acls(filter, false).await;
        }
        Ok(())
    }

    async fn await_acls(&self, filter: &AclFilter, are_present: bool) {
        let request = &with_filter!(DescribeAclsRequest, filter);
        let is_behind = |it: DescribeAclsResponse| it.error_code == 0 && it.resources.is_empty() == are_present;
        self.await_brokers(|broker| async move { self.send(broker, request).await.is_ok_and(is_behind) }).await;
    }

    /// Those with just these types. `None` is any name.
    pub async fn describe_quotas(&self, parts: EntityParts<'_>) -> Result<Vec<(Entity, Vec<(String, f64)>)>, Error> {
        let components = parts.iter().map(|&(kind, name)| {
            let match_type = name.map_or(2, |name| name.is_empty().into());
            ComponentData::default().with_entity_type(text(kind)).with_match_type(match_type).with_match(named(name))
        });
        let request = DescribeClientQuotasRequest::default().with_components(components.collect()).with_strict(true);
        let response = self.ask_any(&request, |it| Error::check(it.error_code, it.error_message.as_deref())).await?;
        let entries = response.entries.into_iter().flatten().map(|entry| {
            let mut entity = Entity::default();
            for part in entry.entity {
                entity
                    .part_mut(&part.entity_type)
                    .map(|it| it.insert(part.entity_name.unwrap_or_default().to_string()));
            }
            (entity, entry.values.into_iter().map(|it| (it.key.to_string(), it.value)).collect())
        });
        Ok(entries.collect())
    }

    /// `None` removes a quota.
    pub async fn alter_quotas(&self, parts: EntityParts<'_>, changes: &[(&str, Option<f64>)]) -> Result<(), Error> {
        let entity = parts
            .iter()
            .map(|&(kind, name)| EntityData::default().with_entity_type(text(kind)).with_entity_name(named(name)));
        let operations = changes.iter().map(|&(key, rate)| {
            OpData::default().with_key(text(key)).with_value(rate.unwrap_or_default()).with_remove(rate.is_none())
        });
        let entry = EntryData::default().with_entity(entity.collect()).with_ops(operations.collect());
        let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
        self.ask_any(&request, |it| {
            it.entries.iter().try_for_each(|it| Error::check(it.error_code, it.error_message.as_deref()))
        })
        .await
        .map(drop)
    }

    /// For each user that has any, the mechanisms and their iterations. `None` asks for all users.
    pub async fn describe_credentials(
        &self,
        user: Option<&str>,
    ) -> Result<Vec<(String, Vec<(ScramMechanism, i32)>)>, Error> {
        let users = user.map(|name| vec![UserName::default().with_name(text(name))]);
        let request = DescribeUserScramCredentialsRequest::default().with_users(users.or(Some(Vec::new())));
        let response = self.ask_any(&request, |it| Error::check(it.error_code, it.error_message.as_deref())).await?;
        let results = response.results.into_iter().filter(|it| it.error_code == 0).map(|result| {
            let infos = result
                .credential_infos
                .iter()
                .filter_map(|it| Some((ScramMechanism::from_repr(it.mechanism)?, it.iterations)));
            (result.user.to_string(), infos.collect())
        });
        Ok(results.collect())
    }

    /// Sets a password with so many iterations, or with `None` deletes it.
    pub async fn alter_credential(
        &self,
        user: &str,
        mechanism: ScramMechanism,
        new: Option<(&Secret, i32)>,
    ) -> Result<(), Error> {
        let mut request = AlterUserScramCredentialsRequest::default();
        if let Some((password, iterations)) = new {
            let salt = self.host().random_bytes::<16>();
            let upsertion = ScramCredentialUpsertion::default().with_name(text(user)).with_mechanism(mechanism as i8);
            let upsertion = upsertion.with_salted_password(mechanism.salted(password, &salt, iterations).into());
            request.upsertions.push(upsertion.with_iterations(iterations).with_salt(salt.to_vec().into()));
        } else {
            request
                .deletions
                .push(ScramCredentialDeletion::default().with_name(text(user)).with_mechanism(mechanism as i8));
        }
        self.ask_any(&request, |it| {
            it.results.iter().try_for_each(|it| Error::check(it.error_code, it.error_message.as_deref()))
        })
        .await
        .map(drop)
    }
}

fn acls_of(response: &DescribeAclsResponse) -> Vec<Acl> {
    let all = response.resources.iter().flat_map(|resource| {
        resource.acls.iter().map(move |entry| Fields {
            resource_type: resource.resource_type,
            name: Some(&resource.resource_name),
            pattern: resource.pattern_type,
            principal: Some(&entry.principal),
            host: Some(&entry.host),
            operation: entry.operation,
            permission: entry.permission_type,
        })
    });
    all.filter_map(Fields::acl).collect()
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

fn named(name: Option<&str>) -> Option<StrBytes> {
    name.filter(|it| !it.is_empty()).map(text)
}
