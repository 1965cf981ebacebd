//! `[[acl]]` and `[[quota]]`.

use std::net::IpAddr;

use tercet_security::acl::{Acl, Operation, Resource, ResourceType, WILDCARD};
use tercet_security::quota::{Entity, Quota, QuotaKey, Rates};
use tercet_text::units;

use crate::fields::{Field, Fields, Mistake, suggest};

pub(crate) const ACL_KEYS: &[&str] =
    &["user", "operations", "topic", "group", "transactional_id", "cluster", "prefixed", "deny", "host"];
pub(crate) const QUOTA_KEYS: &[&str] = &[
    "user",
    "client_id",
    "ip",
    "producer_byte_rate",
    "consumer_byte_rate",
    "request_percentage",
    "controller_mutation_rate",
    "connection_creation_rate",
];
/// As many as one request may create.
const ACLS_MAX: usize = 10_000;

pub(crate) fn acls(entries: &[Field<'_>]) -> Result<Vec<Acl>, Mistake> {
    let mut acls = Vec::new();
    for &entry in entries {
        let fields = entry.table(ACL_KEYS)?;
        let principal = fields.require("user", "\"billing\"")?.parsed(name)?;
        let operations = fields.require("operations", r#"["Read"]"#)?.items();
        let host = fields.read("host", |it| it.parsed(address))?.unwrap_or_else(|| WILDCARD.to_owned());
        let (is_prefixed, allows) = (fields.flag("prefixed")?, !fields.flag("deny")?);
        let resources = resources(&fields)?;
        if resources.is_empty() || operations.is_empty() {
            return Err(
                entry.mistake("an ACL needs an operation, and a topic, group, transactional_id or cluster = true")
            );
        }
        for ((resource_type, name), field) in resources.iter().flat_map(|it| operations.iter().map(move |by| (it, by)))
        {
            if acls.len() == ACLS_MAX {
                return Err(entry.mistake(format!("a file makes {ACLS_MAX} ACLs at most; use prefixed = true")));
            }
            acls.push(Acl {
                resource_type: *resource_type,
                name: name.clone(),
                is_prefixed: is_prefixed && *resource_type != ResourceType::Cluster,
                principal: principal.clone(),
                host: host.clone(),
                operation: field.parsed(|text| operation(text, *resource_type))?,
                allows,
            });
        }
    }
    Ok(acls)
}

fn resources(fields: &Fields<'_>) -> Result<Vec<(ResourceType, String)>, Mistake> {
    let mut all =
        Vec::from_iter(fields.flag("cluster")?.then(|| (ResourceType::Cluster, Resource::CLUSTER.name.to_owned())));
    let kinds = [
        ("topic", ResourceType::Topic),
        ("group", ResourceType::Group),
        ("transactional_id", ResourceType::TransactionalId),
    ];
    for (key, kind) in kinds {
        for field in fields.items(key) {
            let name = field.parsed(name)?;
            if name != WILDCARD && name.ends_with('*') {
                return Err(field.mistake("a * stands only alone; for all names that begin so, add prefixed = true"));
            }
            all.push((kind, name));
        }
    }
    Ok(all)
}

fn operation(text: &str, kind: ResourceType) -> Result<Operation, String> {
    let possible = || kind.operations().iter().copied().chain([Operation::All]);
    Operation::named(text).filter(|named| possible().any(|it| it == *named)).ok_or_else(|| {
        let names = Vec::from_iter(possible().map(|it| format!("{it:?}")));
        let next = suggest(text, &Vec::from_iter(names.iter().map(String::as_str)));
        format!("a {} has no operation {text:?}; {next}", kind.flag())
    })
}

pub(crate) fn quota(entry: Field<'_>) -> Result<Quota, Mistake> {
    let fields = entry.table(QUOTA_KEYS)?;
    let part = |key, parse: fn(&str) -> Result<String, &'static str>| {
        Ok::<_, Mistake>(
            fields.read(key, |it| it.parsed(parse))?.map(|name| if name == WILDCARD { String::new() } else { name }),
        )
    };
    let entity = Entity { user: part("user", name)?, client_id: part("client_id", name)?, ip: part("ip", address)? };
    let mut rates = Rates::new();
    for field in entry.entries().into_iter().flatten() {
        let Ok(key) = field.key.parse::<QuotaKey>() else { continue };
        if (key == QuotaKey::ConnectionCreationRate) != entity.ip.is_some() {
            return Err(
                field.mistake("connection_creation_rate goes with ip, and the other rates with user or client_id")
            );
        }
        let rate = rate(field)?;
        key.check(rate).map_err(|problem| field.mistake(problem))?;
        rates.insert(key, rate);
    }
    if rates.is_empty() || entity.ip.is_some() == (entity.user.is_some() || entity.client_id.is_some()) {
        return Err(
            entry.mistake(r#"a quota needs a rate, and a user or client_id or else an ip; "*" stands for each"#)
        );
    }
    Ok(Quota { entity, rates })
}

fn rate(field: Field<'_>) -> Result<f64, Mistake> {
    let decimal = field.value.get_ref().as_float().and_then(|it| it.as_str().parse().ok());
    let size = field.text().ok().and_then(|text| units::parse_size(text.trim()).ok()).map(|bytes| bytes as f64);
    let whole = field.integer().map(|number| number as f64);
    whole.or(decimal).or(size).ok_or_else(|| field.is_not(r#"a number, or a size such as "1MB""#))
}

fn name(text: &str) -> Result<String, &'static str> {
    match tercet_text::typing_hint(text) {
        Some(hint) => Err(hint),
        None if text.is_empty() => Err(r#"a name cannot be empty; "*" stands for all"#),
        None => Ok(text.to_owned()),
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let is_valid = text == WILDCARD || text.parse::<IpAddr>().is_ok();
    if is_valid { Ok(text.to_owned()) } else { Err(r#"write an IP address, or "*" for all"#) }
}
