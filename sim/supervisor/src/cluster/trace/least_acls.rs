//! From what principals have needed to the least ACLs that cover it.

use std::collections::{BTreeMap, BTreeSet};

use tercet_api::Grant;
use tercet_proto::pb::Permission;
use tercet_security::acl::{Operation, ResourceType};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Need {
    pub principal: String,
    kind: ResourceType,
    name: String,
    operation: Operation,
}

impl Need {
    pub fn of(permission: Permission) -> Option<Self> {
        let kind = ResourceType::from_repr(permission.resource_type.try_into().ok()?)?;
        let operation = Operation::from_repr(permission.operation.try_into().ok()?)?;
        Some(Self { principal: permission.principal, kind, name: permission.name, operation })
    }
}

pub(super) fn least<'a>(needs: impl Iterator<Item = &'a Need>) -> Vec<Grant> {
    let mut by_resource: BTreeMap<_, BTreeSet<Operation>> = BTreeMap::new();
    let mut writers = BTreeSet::new();
    for Need { principal, kind, name, operation } in needs.filter(|it| !it.name.is_empty()) {
        by_resource.entry((principal, *kind, name)).or_default().insert(*operation);
        writers.extend(((*kind, *operation) == (ResourceType::Topic, Operation::Write)).then_some(principal));
    }
    let grants = by_resource.into_iter().filter_map(|((principal, kind, name), needed)| {
        let is_covered = |operation: Operation| {
            needed.iter().any(|&other| other != operation && other.implies(operation))
                || operation == Operation::IdempotentWrite && writers.contains(principal)
        };
        let operations = Vec::from_iter(needed.iter().copied().filter(|&it| !is_covered(it)));
        (!operations.is_empty()).then(|| Grant {
            principal: principal.clone(),
            resource_type: kind.to_string(),
            name: name.clone(),
            command: kind.named(name).grant(principal, &operations),
            operations: operations.iter().map(Operation::to_string).collect(),
        })
    });
    grants.collect()
}
