//! The faults of TLS, logins, ACLs and quotas. Their JSON is public.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_security::acl::{Acl, Operation, Resource, ResourceType, WILDCARD};
use tercet_security::quota::{Entity, Quota, QuotaKey};

use crate::kind::flag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum CertificateFlaw {
    /// It ran out yesterday
    Expired,
    /// It is for another host
    WrongName,
    /// It is from a CA that no client knows
    Untrusted,
    /// A new key and a good certificate, from the same CA
    Rotated,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Denial {
    pub principal: String,
    #[schemars(with = "String")]
    pub operation: Operation,
    #[schemars(with = "String")]
    pub resource_type: ResourceType,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuotaSpec {
    /// With neither this nor a client id, each client id has the quota.
    pub user: Option<String>,
    pub client_id: Option<String>,
    pub producer_byte_rate: Option<u64>,
    pub consumer_byte_rate: Option<u64>,
    pub request_percentage: Option<u64>,
}

impl CertificateFlaw {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Expired => "an expired certificate",
            Self::WrongName => "a certificate for another host",
            Self::Untrusted => "a certificate from an unknown CA",
            Self::Rotated => "a new certificate",
        }
    }
}

impl fmt::Display for CertificateFlaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |it| f.write_str(it.get_name()))
    }
}

impl Denial {
    pub fn resource(&self) -> Resource<'_> {
        self.resource_type.named(&self.name)
    }

    pub fn acl(&self) -> Acl {
        let Self { principal, operation, resource_type, name } = self.clone();
        Acl { resource_type, name, is_prefixed: false, principal, host: WILDCARD.into(), operation, allows: false }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "deny {}", shlex::try_quote(&self.principal).unwrap_or_default())?;
        match self.resource_type {
            ResourceType::Cluster => f.write_str(" --cluster")?,
            kind => flag(f, kind.flag(), Some(&self.name))?,
        }
        flag(f, "operation", (self.operation != Operation::All).then(|| format!("{:?}", self.operation)))
    }
}

impl QuotaSpec {
    pub fn quota(&self) -> Quota {
        let client_id = self.client_id.clone().or(self.user.is_none().then(String::new));
        let rates = [
            (QuotaKey::ProducerByteRate, self.producer_byte_rate),
            (QuotaKey::ConsumerByteRate, self.consumer_byte_rate),
            (QuotaKey::RequestPercentage, self.request_percentage),
        ];
        let rates = rates.into_iter().filter_map(|(key, rate)| Some((key, rate? as f64))).collect();
        Quota { entity: Entity { user: self.user.clone(), client_id, ip: None }, rates }
    }
}

impl fmt::Display for QuotaSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("quota")?;
        flag(f, "user", self.user.as_ref())?;
        flag(f, "client-id", self.client_id.as_ref())?;
        flag(f, "produce", self.producer_byte_rate)?;
        flag(f, "consume", self.consumer_byte_rate)?;
        flag(f, "requests", self.request_percentage)
    }
}
