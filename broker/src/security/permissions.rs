//! What each principal has needed, from which `least-acls` works.

use std::collections::BTreeMap;

use tercet_proto::pb::Permission;
use tercet_security::acl::{Operation, Resource, ResourceType};

const PERMISSIONS_MAX: usize = 50_000;
/// Clients choose the names.
const NAME_BYTES_MAX: usize = 4 << 20;

type Needs = Vec<(ResourceType, Operation, bool)>;

#[derive(Default)]
pub(crate) struct Permissions {
    /// By principal and then by name, so that looking one up copies nothing.
    seen: BTreeMap<String, BTreeMap<String, Needs>>,
    /// In the order in which they were first needed.
    pub all: Vec<Permission>,
    name_bytes: usize,
    pub is_incomplete: bool,
}

impl Permissions {
    pub fn note(
        &mut self,
        principal: &str,
        operation: Operation,
        Resource { kind, name }: Resource<'_>,
        was_allowed: bool,
    ) {
        let need = (kind, operation, was_allowed);
        if self.seen.get(principal).and_then(|it| it.get(name)).is_some_and(|needs| needs.contains(&need)) {
            return;
        }
        if self.all.len() == PERMISSIONS_MAX || self.name_bytes > NAME_BYTES_MAX {
            self.is_incomplete = true;
            return;
        }
        self.name_bytes += principal.len() + name.len();
        self.seen.entry(principal.into()).or_default().entry(name.into()).or_default().push(need);
        let (resource_type, operation) = (kind as i32, operation as i32);
        self.all.push(Permission {
            principal: principal.into(),
            resource_type,
            name: name.into(),
            operation,
            was_allowed,
        });
    }
}
