//! The options of `acls`, and the ACLs that they name.

use std::collections::{BTreeMap, BTreeSet};

use tercet_security::acl::Operation::{self, All, Create, Describe, IdempotentWrite, Read, Write};
use tercet_security::acl::{AclFilter, PatternType, Resource, ResourceType, WILDCARD};

use crate::tools::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};

pub const ADD: Opt = Opt::flag("add", "Add ACLs.");
pub const REMOVE: Opt = Opt::flag("remove", "Remove ACLs. With no principal, all those of the resource.");
pub const LIST: Opt = Opt::flag("list", "List the ACLs of these resources, or of all.");
const TOPIC: Opt =
    Opt::with_value("topic", "name", "A topic, or * for all. Like the other resources, it may be repeated.");
const GROUP: Opt = Opt::with_value("group", "name", "A group, or * for all.");
const CLUSTER: Opt = Opt::flag("cluster", "The cluster.");
const TRANSACTIONAL_ID: Opt = Opt::with_value("transactional-id", "id", "A transactional id, or * for all.");
const TOKEN: Opt = Opt::with_value("delegation-token", "id", "A delegation token, or * for all.");
const USER: Opt = Opt::with_value("user-principal", "principal", "A user, for whom others create or describe tokens.");
const PATTERN: Opt = Opt::with_value(
    "resource-pattern-type",
    "type",
    "literal (the default) or prefixed. To list or remove, also any, or match for all that apply to the name.",
);
const OPERATION: Opt = Opt::with_value(
    "operation",
    "name",
    "Read, Write, Create, Delete, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite, \
     CreateTokens, DescribeTokens, TwoPhaseCommit or All (the default). It may be repeated.",
);
const ALLOW: Opt = Opt::with_value("allow-principal", "User:name", "Who is allowed; User:* is everyone.");
const DENY: Opt = Opt::with_value("deny-principal", "User:name", "Who is denied, whatever else allows them.");
const ALLOW_HOST: Opt = Opt::with_value("allow-host", "ip", "From which address they are allowed. By default, any.");
const DENY_HOST: Opt = Opt::with_value("deny-host", "ip", "From which address they are denied. By default, any.");
pub const PRINCIPAL: Opt = Opt::with_optional_value("principal", "User:name", "List only the ACLs of this principal.");
const PRODUCER: Opt = Opt::flag(
    "producer",
    "Short for Write, Describe and Create on the topics, and Write and Describe on the transactional ids.",
);
const CONSUMER: Opt = Opt::flag("consumer", "Short for Read and Describe on the topics, and Read on the groups.");
const IDEMPOTENT: Opt = Opt::flag("idempotent", "With --producer, also IdempotentWrite on the cluster.");
pub const FORCE: Opt = Opt::flag("force", "Remove without asking.");

pub const ALL: &[Opt] = &[
    ADD,
    REMOVE,
    LIST,
    TOPIC,
    GROUP,
    CLUSTER,
    TRANSACTIONAL_ID,
    TOKEN,
    USER,
    PATTERN,
    OPERATION,
    ALLOW,
    DENY,
    ALLOW_HOST,
    DENY_HOST,
    PRINCIPAL,
    PRODUCER,
    CONSUMER,
    IDEMPOTENT,
    FORCE,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];

/// Returns the action.
pub fn check(options: &Options) -> Result<Opt, Failure> {
    let action = options.one_of(&[LIST, ADD, REMOVE]);
    let action = action.map_err(|_| usage("Command must include exactly one action: --list, --add, --remove. "))?;
    options.forbid(LIST, &[PRODUCER, CONSUMER, ALLOW_HOST, ALLOW, DENY_HOST, DENY])?;
    [PRODUCER, CONSUMER].into_iter().try_for_each(|role| options.forbid(role, &[OPERATION, DENY, DENY_HOST]))?;
    let has = |option| options.has(option);
    let is_for_producers = has(CLUSTER) || has(TRANSACTIONAL_ID);
    Err(usage(match pattern(options)? {
        _ if has(PRINCIPAL) && !has(LIST) => "The --principal option is only available if --list is set",
        _ if has(PRODUCER) && !has(TOPIC) => "With --producer you must specify a --topic",
        _ if has(IDEMPOTENT) && !has(PRODUCER) => "The --idempotent option is only available if --producer is set",
        _ if has(CONSUMER) && (!has(TOPIC) || !has(GROUP) || is_for_producers && !has(PRODUCER)) => {
            "With --consumer you must specify a --topic and a --group and no --cluster or --transactional-id option should be specified."
        }
        vague @ (PatternType::Any | PatternType::Match) if has(ADD) => {
            return Err(usage(format!(
                "A '--resource-pattern-type' value of '{vague}' is not valid when adding acls."
            )));
        }
        _ if !has(LIST) && resources(options)?.is_empty() => {
            "You must provide at least one resource: --topic <topic> or --cluster or --group <group> or --delegation-token <Delegation Token ID>"
        }
        _ if has(ADD) && !has(ALLOW) && !has(DENY) => {
            "You must specify one of: --allow-principal, --deny-principal when trying to add ACLs."
        }
        _ => return Ok(action),
    }))
}

fn pattern(options: &Options) -> Result<PatternType, Failure> {
    Ok(options.parsed(PATTERN)?.unwrap_or(PatternType::Literal))
}

fn filter(Resource { kind, name }: Resource<'_>, pattern: PatternType) -> AclFilter {
    AclFilter { resource_type: Some(kind), name: Some(name.to_owned()), pattern, ..AclFilter::ALL }
}

pub fn resources(options: &Options) -> Result<BTreeSet<AclFilter>, Failure> {
    use ResourceType::{DelegationToken, Group, Topic, TransactionalId, User};
    let (pattern, mut all) = (pattern(options)?, BTreeSet::new());
    for (option, kind) in
        [(TOPIC, Topic), (GROUP, Group), (TRANSACTIONAL_ID, TransactionalId), (TOKEN, DelegationToken), (USER, User)]
    {
        all.extend(options.values(option).map(|name| filter(kind.named(name.trim()), pattern)));
    }
    if options.has(IDEMPOTENT) || options.has(CLUSTER) && pattern == PatternType::Literal {
        all.insert(filter(Resource::CLUSTER, PatternType::Literal));
    }
    Ok(all)
}

/// For each resource, a filter for each entry. It has none if no principal is named.
pub fn entries(options: &Options) -> Result<BTreeMap<AclFilter, BTreeSet<AclFilter>>, Failure> {
    let mut all = BTreeMap::new();
    for resource in resources(options)? {
        let operations = operations(options, resource.resource_type.unwrap_or(ResourceType::Cluster))?;
        let mut entries = BTreeSet::new();
        for (allows, who, from) in [(true, ALLOW, ALLOW_HOST), (false, DENY, DENY_HOST)] {
            let hosts =
                if options.has(from) { Vec::from_iter(options.values(from).map(str::trim)) } else { vec![WILDCARD] };
            for (principal, host) in
                principals(options, who)?.into_iter().flat_map(|it| hosts.iter().map(move |host| (it, host)))
            {
                let entry = AclFilter {
                    principal: Some(principal.into()),
                    host: Some(host.to_string()),
                    allows: Some(allows),
                    ..resource.clone()
                };
                entries.extend(operations.iter().map(|&it| AclFilter { operation: Some(it), ..entry.clone() }));
            }
        }
        if !operations.is_empty() {
            all.insert(resource, entries);
        }
    }
    Ok(all)
}

fn operations(options: &Options, kind: ResourceType) -> Result<Vec<Operation>, Failure> {
    if options.has(PRODUCER) || options.has(CONSUMER) {
        let (to_produce, to_consume): (&[_], &[_]) = match kind {
            ResourceType::Topic => (&[Write, Describe, Create], &[Read, Describe]),
            ResourceType::Group => (&[], &[Read]),
            ResourceType::TransactionalId => (&[Write, Describe], &[]),
            ResourceType::Cluster if options.has(IDEMPOTENT) => (&[IdempotentWrite], &[]),
            _ => (&[], &[]),
        };
        let roles = [(PRODUCER, to_produce), (CONSUMER, to_consume)].into_iter().filter(|(role, _)| options.has(*role));
        return Ok(roles.flat_map(|(_, operations)| operations).copied().collect());
    }
    let valid = Vec::from_iter(kind.operations().iter().chain(&[All]).map(Operation::to_string)).join(", ");
    let known = |name| {
        let operation = Operation::named(name).filter(|it| *it == All || kind.operations().contains(it));
        operation.ok_or_else(|| usage(format!("ResourceType {kind} only supports operations [{valid}]")))
    };
    if options.has(OPERATION) { options.values(OPERATION).map(known).collect() } else { Ok(vec![All]) }
}

pub fn principals(options: &Options, option: Opt) -> Result<Vec<&str>, Failure> {
    let names =
        Vec::from_iter(options.values(option).map(str::trim).filter(|it| !it.is_empty() || option != PRINCIPAL));
    match names.iter().find(|it| !it.contains(':')) {
        Some(name) => {
            let failure =
                Failure::new(format!("expected a string in format principalType:principalName but got {name}"));
            Err(failure.or_hint(Some(format!("Write User:{name}."))))
        }
        None => Ok(names),
    }
}

fn usage(message: impl Into<String>) -> Failure {
    Failure::Usage(message.into())
}
