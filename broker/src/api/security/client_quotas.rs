//! DescribeClientQuotas (key 48) and AlterClientQuotas (key 49). The messages are Kafka's.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use kafka_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, DescribeClientQuotasRequest, DescribeClientQuotasResponse,
    alter_client_quotas_request as asked, alter_client_quotas_response as altered,
};
use tercet_proto::convert::Convert;
use tercet_proto::pb::Failure;
use tercet_proto::pb::security_change::Change;
use tercet_security::quota::{Entity, IP, Quota, QuotaKey, Rates};

use super::{alter, check_length, failure, invalid, verdict};
use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

impl Handler for DescribeClientQuotasRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeClientQuotasResponse> {
        let (filter, mut response) = (filter(&self), DescribeClientQuotasResponse::default());
        let Ok(filter) = &filter else {
            (response.error_code, response.error_message) = verdict(&filter);
            return Reply::Send(response.with_entries(None));
        };
        let matches = |entity: &Entity| {
            let has = |(&kind, name): (&&str, &Option<&str>)| {
                entity.parts().any(|it| it.0 == kind && name.is_none_or(|name| name == it.1))
            };
            filter.iter().all(has) && (!self.strict || entity.parts().count() == filter.len())
        };
        let image = call.broker.image();
        let entries = image.security.quotas.0.iter().filter(|(entity, _)| matches(entity)).map(|(entity, rates)| {
            let part = |(kind, name): (&str, &str)| {
                EntityData::default()
                    .with_entity_type(text(kind))
                    .with_entity_name((!name.is_empty()).then(|| text(name)))
            };
            let value =
                |(key, &rate): (&QuotaKey, _)| ValueData::default().with_key(key.to_string().into()).with_value(rate);
            EntryData::default()
                .with_entity(entity.parts().map(part).collect())
                .with_values(rates.iter().map(value).collect())
        });
        Reply::Send(response.with_entries(Some(entries.collect())))
    }
}

/// For each type, the name that is wanted, or `None` for any.
fn filter(request: &DescribeClientQuotasRequest) -> Result<BTreeMap<&str, Option<&str>>, Failure> {
    let mut filter = BTreeMap::new();
    for component in &request.components {
        let kind = component.entity_type.as_str();
        if kind.is_empty() {
            return Err(invalid("Invalid empty entity type."));
        }
        if Entity::default().part_mut(kind).is_none() {
            return Err(failure(ResponseError::UnsupportedVersion, format!("Unsupported entity type {kind}")));
        }
        let name = match (component.match_type, component._match.as_deref()) {
            (0, None) => Err("Request specified MATCH_TYPE_EXACT, but set match string to null.".to_owned()),
            // An empty name is kept as the default's, and nobody has this one.
            (0, Some("")) => Ok(Some("\0")),
            (0, name) | (2, name @ None) => Ok(name),
            (1, None) => Ok(Some("")),
            (1, Some(_)) => Err("Request specified MATCH_TYPE_DEFAULT, but also specified a match string.".to_owned()),
            (2, Some(_)) => {
                Err("Request specified MATCH_TYPE_SPECIFIED, but also specified a match string.".to_owned())
            }
            (other, _) => Err(format!("Unknown match type {other}")),
        };
        if filter.insert(kind, name.map_err(invalid)?).is_some() {
            return Err(invalid(format!("Entity type {kind} cannot appear more than once in the filter.")));
        }
    }
    if filter.contains_key(IP) && filter.len() > 1 {
        let message = "Invalid entity filter component combination. IP filter component should not be used with user or clientId filter component.";
        return Err(invalid(message));
    }
    Ok(filter)
}

impl Handler for AlterClientQuotasRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<AlterClientQuotasResponse> {
        let mut seen = BTreeSet::new();
        let changes = Vec::from_iter(self.entries.iter().map(|entry| {
            let entity = entity(&entry.entity)?;
            if !seen.insert(entity.clone()) {
                return Err(invalid(format!("Ignoring duplicate entity {entity}")));
            }
            Ok(Change::Quota(Quota { rates: rates(&entity, &entry.ops)?, entity }.to_message()))
        }));
        let verdicts: Vec<_> = match self.validate_only {
            true => changes.iter().map(verdict).collect(),
            false => alter(call, changes).await.iter().map(verdict).collect(),
        };
        let entries = self.entries.into_iter().zip(verdicts).map(|(entry, (code, message))| {
            let part = |it: asked::EntityData| {
                altered::EntityData::default().with_entity_type(it.entity_type).with_entity_name(it.entity_name)
            };
            let result = altered::EntryData::default().with_error_code(code).with_error_message(message);
            result.with_entity(entry.entity.into_iter().map(part).collect())
        });
        Reply::Send(AlterClientQuotasResponse::default().with_entries(entries.collect()))
    }
}

fn entity(parts: &[asked::EntityData]) -> Result<Entity, Failure> {
    let mut entity = Entity::default();
    for (kind, name) in parts.iter().map(|it| (it.entity_type.as_str(), it.entity_name.as_deref())) {
        check_length(name.unwrap_or_default())?;
        let part =
            entity.part_mut(kind).ok_or_else(|| invalid(format!("Unhandled client quota entity type: {kind}")))?;
        *part = Some(match name {
            Some("") => return Err(invalid(format!("Empty {kind} not supported"))),
            Some(name) if kind == IP => match name.replace("localhost", "127.0.0.1").parse::<IpAddr>() {
                Ok(address) => address.to_string(),
                Err(_) => return Err(invalid(format!("{name} is not a valid IP or resolvable host."))),
            },
            name => name.unwrap_or_default().to_owned(),
        });
    }
    match entity.parts().count() {
        0 => Err(invalid("Invalid empty client quota entity")),
        2.. if entity.ip.is_some() => {
            Err(invalid("Invalid quota entity combination, IP entity shouldnot be combined with User or ClientId"))
        }
        _ => Ok(entity),
    }
}

/// One that is to be removed is 0.
fn rates(entity: &Entity, operations: &[asked::OpData]) -> Result<Rates, Failure> {
    let mut rates = Rates::new();
    for operation in operations {
        let key = operation
            .key
            .parse::<QuotaKey>()
            .ok()
            .filter(|&key| (key == QuotaKey::ConnectionCreationRate) == entity.ip.is_some());
        let (key, rate) = match key {
            Some(key) if operation.remove => (key, 0.0),
            Some(key) => key.check(operation.value).map(|()| (key, operation.value)).map_err(invalid)?,
            None if operation.remove => continue,
            None => return Err(invalid(format!("Invalid configuration key {}", operation.key.as_str()))),
        };
        if rates.insert(key, rate).is_some() {
            return Err(invalid(format!("Duplicate quota key {key} not updating quota for this entity {entity}")));
        }
    }
    Ok(rates)
}
