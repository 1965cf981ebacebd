//! ACLs, the filters that pick them, and the set that a cluster holds. Numbers and names are Kafka's.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use rpds::RedBlackTreeSetSync as SharedSet;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::SharedMap;

/// As a name, every resource of its type. As a host, every host.
pub const WILDCARD: &str = "*";
const CLUSTER_NAME: &str = "kafka-cluster";
/// In a filter.
const ANY: i8 = 1;
const DENY: i8 = 2;
const ALLOW: i8 = 3;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::FromRepr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[repr(i8)]
pub enum ResourceType {
    Topic = 2,
    Group,
    Cluster,
    TransactionalId,
    DelegationToken,
    User,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::FromRepr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[repr(i8)]
pub enum Operation {
    All = 2,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
    CreateTokens,
    DescribeTokens,
    TwoPhaseCommit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::FromRepr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
#[repr(i8)]
pub enum PatternType {
    /// In a filter: the name as it stands, in either form.
    Any = 1,
    /// In a filter: all that would apply to the name.
    Match,
    Literal,
    Prefixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource<'a> {
    pub kind: ResourceType,
    pub name: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Acl {
    pub resource_type: ResourceType,
    pub name: String,
    pub is_prefixed: bool,
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub allows: bool,
}

/// `None` matches all. The rest is compared as it stands: no wildcard counts, and no operation implies another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AclFilter {
    pub resource_type: Option<ResourceType>,
    pub name: Option<String>,
    pub pattern: PatternType,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub allows: Option<bool>,
}

/// An ACL or a filter, as Kafka's requests carry it.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub resource_type: i8,
    pub name: Option<&'a str>,
    pub pattern: i8,
    pub principal: Option<&'a str>,
    pub host: Option<&'a str>,
    pub operation: i8,
    pub permission: i8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Acl>", into = "Vec<Acl>")]
pub struct Acls {
    /// By type and whether prefixed, and then by name.
    by_pattern: BTreeMap<(ResourceType, bool), SharedMap<String, SharedSet<Acl>>>,
    count: usize,
}

impl ResourceType {
    pub fn named(self, name: &str) -> Resource<'_> {
        Resource { kind: self, name }
    }

    pub fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Topic => &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs],
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite],
            Self::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            Self::DelegationToken => &[Describe],
            Self::User => &[CreateTokens, DescribeTokens],
        }
    }

    /// The option of `kafka-acls` that names one.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Group => "group",
            Self::Cluster => "cluster",
            Self::TransactionalId => "transactional-id",
            Self::DelegationToken => "delegation-token",
            Self::User => "user-principal",
        }
    }
}

impl Operation {
    /// In any case of letters, as `DescribeConfigs` or `DESCRIBE_CONFIGS`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().replace(['_', '-'], "");
        Self::iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(&name))
    }

    /// Whether allowing this allows `other`. Denying implies nothing.
    pub fn implies(self, other: Self) -> bool {
        use Operation::*;
        self == other
            || matches!(
                (self, other),
                (All, _) | (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
            )
    }
}

impl Resource<'_> {
    pub const CLUSTER: Resource<'static> = Resource { kind: ResourceType::Cluster, name: CLUSTER_NAME };

    /// The command that adds the ACLs by which `principal` may do these things with it.
    pub fn grant(self, principal: &str, operations: &[Operation]) -> String {
        let quoted = |text: &str| shlex::try_quote(&tercet_text::printable(text)).unwrap_or_default().into_owned();
        let operations = String::from_iter(operations.iter().map(|it| format!(" --operation {it:?}")));
        let name = if self.kind == ResourceType::Cluster { String::new() } else { format!(" {}", quoted(self.name)) };
        format!("kafka-acls --add --allow-principal {}{operations} --{}{name}", quoted(principal), self.kind.flag())
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ResourceType::Cluster => f.write_str("the cluster"),
            kind => write!(f, "{} {}", kind.flag().replace('-', " "), self.name),
        }
    }
}

impl Acl {
    pub fn pattern(&self) -> PatternType {
        if self.is_prefixed { PatternType::Prefixed } else { PatternType::Literal }
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields {
            resource_type: self.resource_type as i8,
            name: Some(&self.name),
            pattern: self.pattern() as i8,
            principal: Some(&self.principal),
            host: Some(&self.host),
            operation: self.operation as i8,
            permission: if self.allows { ALLOW } else { DENY },
        }
    }

    /// As Kafka prints the resource.
    pub fn resource_text(&self) -> String {
        let (Self { resource_type, name, .. }, pattern) = (self, self.pattern());
        format!("ResourcePattern(resourceType={resource_type}, name={name}, patternType={pattern})")
    }

    /// As Kafka prints the rest.
    pub fn entry_text(&self) -> String {
        let (Self { principal, host, operation, .. }, permission) = (self, if self.allows { "ALLOW" } else { "DENY" });
        format!("(principal={principal}, host={host}, operation={operation}, permissionType={permission})")
    }

    /// Whatever its host.
    pub fn denies(&self, principal: &str, operation: Operation, resource: Resource<'_>) -> bool {
        (!self.allows && self.principal == principal && [operation, Operation::All].contains(&self.operation))
            && (self.resource_type == resource.kind && self.applies_to(resource.name))
    }

    fn applies_to(&self, name: &str) -> bool {
        if self.is_prefixed { name.starts_with(&self.name) } else { self.name == name || self.name == WILDCARD }
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.allows { "allow" } else { "deny" };
        write!(f, "{verb} {} {:?} on {}", self.principal, self.operation, self.resource_type.named(&self.name))?;
        if self.is_prefixed {
            f.write_str(" as a prefix")?;
        }
        if self.host == WILDCARD { Ok(()) } else { write!(f, " from {}", self.host) }
    }
}

impl AclFilter {
    pub const ALL: Self = Self {
        resource_type: None,
        name: None,
        pattern: PatternType::Any,
        principal: None,
        host: None,
        operation: None,
        allows: None,
    };

    /// The one that picks just this ACL.
    pub fn of(acl: &Acl) -> Self {
        acl.fields().filter().expect("an ACL has only known numbers")
    }

    pub fn matches(&self, acl: &Acl) -> bool {
        let has_name = |name: &String| match self.pattern {
            PatternType::Match => acl.applies_to(name),
            _ => *name == acl.name,
        };
        self.resource_type.is_none_or(|it| it == acl.resource_type)
            && (matches!(self.pattern, PatternType::Any | PatternType::Match) || self.pattern == acl.pattern())
            && self.name.as_ref().is_none_or(has_name)
            && self.principal.as_ref().is_none_or(|it| *it == acl.principal)
            && self.host.as_ref().is_none_or(|it| *it == acl.host)
            && self.operation.is_none_or(|it| it == acl.operation)
            && self.allows.is_none_or(|it| it == acl.allows)
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields {
            resource_type: self.resource_type.map_or(ANY, |it| it as i8),
            name: self.name.as_deref(),
            pattern: self.pattern as i8,
            principal: self.principal.as_deref(),
            host: self.host.as_deref(),
            operation: self.operation.map_or(ANY, |it| it as i8),
            permission: self.allows.map_or(ANY, |allows| if allows { ALLOW } else { DENY }),
        }
    }
}

impl Fields<'_> {
    /// `None` if a number means nothing.
    pub fn filter(self) -> Option<AclFilter> {
        fn unless_any<T>(code: i8, known: Option<T>) -> Option<Option<T>> {
            if code == ANY { Some(None) } else { known.map(Some) }
        }
        let allows = [DENY, ALLOW].contains(&self.permission).then_some(self.permission == ALLOW);
        Some(AclFilter {
            resource_type: unless_any(self.resource_type, ResourceType::from_repr(self.resource_type))?,
            name: self.name.map(str::to_owned),
            pattern: PatternType::from_repr(self.pattern)?,
            principal: self.principal.map(str::to_owned),
            host: self.host.map(str::to_owned),
            operation: unless_any(self.operation, Operation::from_repr(self.operation))?,
            allows: unless_any(self.permission, allows)?,
        })
    }

    /// `None` unless it says everything.
    pub fn acl(self) -> Option<Acl> {
        let filter = self.filter().filter(|it| matches!(it.pattern, PatternType::Literal | PatternType::Prefixed))?;
        Some(Acl {
            resource_type: filter.resource_type?,
            name: filter.name?,
            is_prefixed: filter.pattern == PatternType::Prefixed,
            principal: filter.principal?,
            host: filter.host?,
            operation: filter.operation?,
            allows: filter.allows?,
        })
    }
}

impl Acls {
    pub fn count(&self) -> usize {
        self.count
    }

    /// Those of one resource pattern are next to each other.
    pub fn iter(&self) -> impl Iterator<Item = &Acl> {
        self.by_pattern.values().flat_map(SharedMap::values).flatten()
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        self.named(acl.resource_type, acl.is_prefixed, &acl.name).is_some_and(|acls| acls.contains(acl))
    }

    pub fn insert(&mut self, acl: Acl) {
        let by_name = self.by_pattern.entry((acl.resource_type, acl.is_prefixed)).or_default();
        let mut acls = by_name.get(&acl.name).cloned().unwrap_or_default();
        self.count += usize::from(!acls.contains(&acl));
        let name = acl.name.clone();
        acls.insert_mut(acl);
        by_name.insert_mut(name, acls);
    }

    pub fn remove(&mut self, acl: &Acl) {
        let pattern = (acl.resource_type, acl.is_prefixed);
        let Some(by_name) = self.by_pattern.get_mut(&pattern) else { return };
        let Some(acls) = by_name.get_mut(&acl.name) else { return };
        self.count -= usize::from(acls.remove_mut(acl));
        if acls.is_empty() {
            by_name.remove_mut(&acl.name);
        }
        if by_name.is_empty() {
            self.by_pattern.remove(&pattern);
        }
    }

    pub fn matching<'a>(&'a self, filter: &'a AclFilter) -> Box<dyn Iterator<Item = &'a Acl> + 'a> {
        let matches = move |acl: &&Acl| filter.matches(acl);
        match (filter.resource_type, &filter.name) {
            // Whatever such a filter picks also applies to its name, so the rest need not be read.
            (Some(kind), Some(name)) => Box::new(self.applying_to(kind.named(name)).filter(matches)),
            _ => Box::new(self.iter().filter(matches)),
        }
    }

    /// Of every principal.
    pub fn applying_to<'a>(&'a self, Resource { kind, name }: Resource<'a>) -> impl Iterator<Item = &'a Acl> {
        let literal = [Some(name), (name != WILDCARD).then_some(WILDCARD)].into_iter().flatten();
        let literal = literal.filter_map(move |name| self.named(kind, false, name));
        let prefixed = self.by_pattern.get(&(kind, true)).into_iter().flat_map(move |all| prefixes_of(all, name));
        literal.chain(prefixed).flatten()
    }

    fn named(&self, kind: ResourceType, is_prefixed: bool, name: &str) -> Option<&SharedSet<Acl>> {
        self.by_pattern.get(&(kind, is_prefixed))?.get(name)
    }
}

/// Walks down from `name`, and jumps over each run of keys that cannot be a prefix of it.
fn prefixes_of<'a, T>(all: &'a SharedMap<String, T>, name: &'a str) -> impl Iterator<Item = &'a T> {
    let mut upper = Bound::Included(name);
    std::iter::from_fn(move || {
        loop {
            let (key, found) = all.range::<str, _>((Bound::Unbounded, upper)).next_back()?;
            if name.starts_with(key) {
                upper = Bound::Excluded(key);
                return Some(found);
            }
            let shared = key.bytes().zip(name.bytes()).take_while(|(left, right)| left == right).count();
            upper = Bound::Included(&name[..name.floor_char_boundary(shared)]);
        }
    })
}

impl From<Vec<Acl>> for Acls {
    fn from(list: Vec<Acl>) -> Self {
        let mut acls = Self::default();
        list.into_iter().for_each(|acl| acls.insert(acl));
        acls
    }
}

impl From<Acls> for Vec<Acl> {
    fn from(acls: Acls) -> Self {
        acls.iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_prefix_is_found_and_nothing_else() {
        let keys = ["a", "ab", "aba", "abb", "abc", "abcd", "ac", "b", "é", "éa", "è"];
        let all = SharedMap::from_iter(keys.map(|key| (key.to_owned(), key)));
        for name in ["", "a", "abc", "abd", "abcde", "ad", "c", "éb", "ê"] {
            let found = BTreeSet::from_iter(prefixes_of(&all, name).copied());
            assert_eq!(found, keys.into_iter().filter(|key| name.starts_with(key)).collect(), "{name}");
        }
    }

    #[test]
    fn a_grant_quotes_what_a_client_chose() {
        let grant = ResourceType::Group.named("a b;$(x)\n").grant("User:CN=x,O=y", &[Operation::Read]);
        let words = shlex::split(&grant).unwrap();
        assert_eq!(words[3..], ["User:CN=x,O=y", "--operation", "Read", "--group", r"a b;$(x)\n"]);
    }
}
