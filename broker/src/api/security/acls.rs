//! DescribeAcls (key 29), CreateAcls (key 30) and DeleteAcls (key 31). The messages are Kafka's.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::delete_acls_response::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse, DescribeAclsRequest,
    DescribeAclsResponse,
};
use tercet_proto::convert::Convert;
use tercet_proto::pb::security_change::Change;
use tercet_proto::pb::{self, Failure};
use tercet_security::acl::{Acl, AclFilter, Fields, Resource, ResourceType};

use super::{alter, check_length, failure, invalid, verdict};
use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

/// Each may have to be compared with every ACL.
const FILTERS_MAX: usize = 1000;

/// The two requests have the same fields, in types that are not related.
macro_rules! filter {
    ($it:expr) => {
        Fields {
            resource_type: $it.resource_type_filter,
            name: $it.resource_name_filter.as_deref(),
            pattern: $it.pattern_type_filter,
            principal: $it.principal_filter.as_deref(),
            host: $it.host_filter.as_deref(),
            operation: $it.operation,
            permission: $it.permission_type,
        }
        .filter()
        .ok_or_else(|| invalid("Filters contain UNKNOWN elements."))
    };
}

fn require_authorizer(call: &Call<'_>, message: &str) -> Result<(), Failure> {
    call.broker
        .settings()
        .security
        .authorizer
        .as_ref()
        .map(drop)
        .ok_or_else(|| failure(ResponseError::SecurityDisabled, message))
}

impl Handler for DescribeAclsRequest {
    const SERVED: RangeInclusive<i16> = 1..=3;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeAclsResponse> {
        let filter = require_authorizer(call, "No Authorizer is configured on the broker").and_then(|()| filter!(self));
        let (image, mut response) = (call.broker.image(), DescribeAclsResponse::default());
        let Ok(filter) = &filter else {
            (response.error_code, response.error_message) = verdict(&filter);
            return Reply::Send(response);
        };
        let found = Vec::from_iter(image.security.acls.matching(filter).map(Acl::fields));
        for alike in found.chunk_by(|a, b| (a.resource_type, a.pattern, a.name) == (b.resource_type, b.pattern, b.name))
        {
            let acls = alike.iter().map(|it| {
                AclDescription::default()
                    .with_principal(text(it.principal.unwrap_or_default()))
                    .with_host(text(it.host.unwrap_or_default()))
                    .with_operation(it.operation)
                    .with_permission_type(it.permission)
            });
            let resource = DescribeAclsResource::default().with_resource_name(text(alike[0].name.unwrap_or_default()));
            let resource = resource.with_resource_type(alike[0].resource_type).with_pattern_type(alike[0].pattern);
            response.resources.push(resource.with_acls(acls.collect()));
        }
        Reply::Send(response)
    }
}

impl Handler for CreateAclsRequest {
    const SERVED: RangeInclusive<i16> = 1..=3;

    async fn answer(self, call: &Call<'_>) -> Reply<CreateAclsResponse> {
        let enabled = require_authorizer(call, "No Authorizer is configured.");
        let changes = self.creations.iter().map(|it| enabled.clone().and_then(|()| new_acl(it)));
        let outcomes = alter(call, changes.map(|acl| Ok(Change::CreateAcl(acl?.to_message()))).collect()).await;
        let results = outcomes.iter().map(|outcome| match verdict(outcome) {
            (0, _) => AclCreationResult::default(),
            (code, message) => AclCreationResult::default().with_error_code(code).with_error_message(message),
        });
        Reply::Send(CreateAclsResponse::default().with_results(results.collect()))
    }
}

fn new_acl(asked: &AclCreation) -> Result<Acl, Failure> {
    let fields = Fields {
        resource_type: asked.resource_type,
        name: Some(&asked.resource_name),
        pattern: asked.resource_pattern_type,
        principal: Some(&asked.principal),
        host: Some(&asked.host),
        operation: asked.operation,
        permission: asked.permission_type,
    };
    let vague = || {
        failure(
            ResponseError::UnknownServerError,
            "An ACL needs one resource type, pattern type, operation and permission.",
        )
    };
    let acl = fields.acl().ok_or_else(vague)?;
    [&acl.name, &acl.principal, &acl.host].into_iter().try_for_each(|it| check_length(it))?;
    if acl.resource_type == ResourceType::Cluster && acl.name != Resource::CLUSTER.name {
        Err(invalid("The only valid name for the CLUSTER resource is kafka-cluster"))
    } else if acl.name.is_empty() {
        Err(invalid("Invalid empty resource name"))
    } else if !acl.principal.contains(':') {
        let principal = &acl.principal;
        Err(invalid(format!(
            "Could not parse principal from `{principal}` (no colon is present separating the principal type from the principal name)"
        )))
    } else {
        Ok(acl)
    }
}

impl Handler for DeleteAclsRequest {
    const SERVED: RangeInclusive<i16> = 1..=3;

    async fn answer(self, call: &Call<'_>) -> Reply<DeleteAclsResponse> {
        let enabled = match self.filters.len() {
            ..=FILTERS_MAX => require_authorizer(call, "No Authorizer is configured."),
            _ => Err(invalid(format!("Send at most {FILTERS_MAX} filters at a time."))),
        };
        let filters = self.filters.iter().map(|it| enabled.clone().and_then(|()| filter!(it)));
        let outcomes =
            alter(call, filters.map(|it| Ok(Change::DeleteAcls(AclFilter::to_message(&it?)))).collect()).await;
        let results = outcomes.iter().map(|outcome| {
            let (code, message) = verdict(outcome);
            let result = DeleteAclsFilterResult::default().with_error_code(code).with_error_message(message);
            result.with_matching_acls(outcome.iter().flatten().map(deleted).collect())
        });
        Reply::Send(DeleteAclsResponse::default().with_filter_results(results.collect()))
    }
}

fn deleted(acl: &pb::Acl) -> DeleteAclsMatchingAcl {
    let fields = acl.fields();
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(fields.resource_type)
        .with_resource_name(text(acl.name()))
        .with_pattern_type(fields.pattern)
        .with_principal(text(acl.principal()))
        .with_host(text(acl.host()))
        .with_operation(fields.operation)
        .with_permission_type(fields.permission)
}
