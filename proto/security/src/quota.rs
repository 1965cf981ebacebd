//! Client quotas: whom they are set for, and which one applies.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::SharedMap;

pub const USER: &str = "user";
pub const CLIENT_ID: &str = "client-id";
pub const IP: &str = "ip";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QuotaKey {
    ConsumerByteRate,
    ProducerByteRate,
    RequestPercentage,
    ControllerMutationRate,
    ConnectionCreationRate,
}

/// An empty name stands for the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entity {
    pub user: Option<String>,
    pub client_id: Option<String>,
    pub ip: Option<String>,
}

pub type Rates = BTreeMap<QuotaKey, f64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub entity: Entity,
    pub rates: Rates,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Quota>", into = "Vec<Quota>")]
pub struct Quotas(pub SharedMap<Entity, Rates>);

/// The quota that applies to a client.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub rate: f64,
    /// Who shares it. A default gives each name a pool of its own.
    pub pool: Entity,
}

impl QuotaKey {
    /// The error is Kafka's.
    pub fn check(self, rate: f64) -> Result<(), String> {
        let whole = match self {
            Self::ConsumerByteRate | Self::ProducerByteRate => Some((i64::MAX as f64, "a LONG")),
            Self::ConnectionCreationRate => Some((i32::MAX.into(), "an INT")),
            Self::RequestPercentage | Self::ControllerMutationRate => None,
        };
        match whole {
            _ if rate.is_nan() || rate <= 0.0 => Err(format!("Quota {self} must be greater than 0")),
            Some((max, kind)) if rate > max => Err(format!("Proposed value for {self} is too large for {kind}.")),
            Some(_) if rate.fract() > 1e-6 => Err(format!("{self} cannot be a fractional value.")),
            _ if rate.is_infinite() => Err(format!("Proposed value for {self} is too large for a DOUBLE.")),
            _ => Ok(()),
        }
    }
}

impl Entity {
    /// Each type that it has, with its name.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [(USER, &self.user), (CLIENT_ID, &self.client_id), (IP, &self.ip)];
        all.into_iter().filter_map(|(kind, name)| Some((kind, name.as_deref()?)))
    }

    /// `None` if there is no such type.
    pub fn part_mut(&mut self, kind: &str) -> Option<&mut Option<String>> {
        match kind {
            USER => Some(&mut self.user),
            CLIENT_ID => Some(&mut self.client_id),
            IP => Some(&mut self.ip),
            _ => None,
        }
    }
}

/// As `kafka-configs` prints it.
impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |(kind, name): (&str, &str)| {
            let kind = if kind == USER { "user-principal" } else { kind };
            if name.is_empty() { format!("the default {kind}") } else { format!("{kind} '{name}'") }
        };
        f.write_str(&Vec::from_iter(self.parts().map(part)).join(", "))
    }
}

impl Quotas {
    pub fn set(&mut self, Quota { entity, rates }: Quota) {
        if rates.is_empty() {
            self.0.remove_mut(&entity);
        } else {
            self.0.insert_mut(entity, rates);
        }
    }

    /// The most specific one that is set.
    pub fn of_client(&self, key: QuotaKey, user: &str, client_id: &str) -> Option<Limit> {
        if self.0.is_empty() {
            return None;
        }
        let forms = |name| [Some(name), Some(""), None];
        let mut candidates = forms(user).into_iter().flat_map(|user| forms(client_id).map(|client| (user, client)));
        candidates.find_map(|(as_user, as_client)| {
            let entity = Entity { user: as_user.map(Into::into), client_id: as_client.map(Into::into), ip: None };
            let rate = *self.0.get(&entity)?.get(&key)?;
            let pool =
                Entity { user: as_user.map(|_| user.into()), client_id: as_client.map(|_| client_id.into()), ip: None };
            Some(Limit { rate, pool })
        })
    }

    pub fn of_address(&self, ip: &str) -> Option<Limit> {
        let entity = |name: &str| Entity { ip: Some(name.to_owned()), ..Entity::default() };
        let rate =
            [ip, ""].into_iter().find_map(|it| self.0.get(&entity(it))?.get(&QuotaKey::ConnectionCreationRate))?;
        Some(Limit { rate: *rate, pool: entity(ip) })
    }
}

impl From<Vec<Quota>> for Quotas {
    fn from(list: Vec<Quota>) -> Self {
        Self(list.into_iter().map(|it| (it.entity, it.rates)).collect())
    }
}

impl From<Quotas> for Vec<Quota> {
    fn from(quotas: Quotas) -> Self {
        quotas.0.iter().map(|(entity, rates)| Quota { entity: entity.clone(), rates: rates.clone() }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_quota_wins_and_a_default_pools_by_name() {
        let entity = |user: Option<&str>, client: Option<&str>| Entity {
            user: user.map(Into::into),
            client_id: client.map(Into::into),
            ip: None,
        };
        let (bob, app, any) = (Some("bob"), Some("app"), Some(""));
        let order =
            [(bob, app), (bob, any), (bob, None), (any, app), (any, any), (any, None), (None, app), (None, any)];
        let mut quotas = Quotas::default();
        for (rank, (user, client)) in order.into_iter().enumerate().rev() {
            let rate = rank as f64 + 1.0;
            quotas.set(Quota { entity: entity(user, client), rates: [(QuotaKey::ProducerByteRate, rate)].into() });
            let pool = entity(user.and(bob), client.and(app));
            assert_eq!(quotas.of_client(QuotaKey::ProducerByteRate, "bob", "app"), Some(Limit { rate, pool }));
        }
        assert_eq!(quotas.of_client(QuotaKey::ConsumerByteRate, "bob", "app"), None);
    }
}
