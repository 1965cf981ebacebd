//! The requests and the features that a broker supports.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::messages::update_features_request::FeatureUpdateKey;
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse, UpdateFeaturesRequest};
use tercet_ids::BrokerId;

use super::Client;
use super::connection::VERSIONS_VERSION;
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeatureLevels {
    /// By name: the levels that are supported, and the cluster's.
    pub features: BTreeMap<String, (RangeInclusive<i16>, i16)>,
    pub epoch: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeatureChange {
    Upgrade = 1,
    Downgrade = 2,
    UnsafeDowngrade = 3,
}

impl Client {
    /// The versions of each request, by its key.
    pub async fn api_versions(&self, broker: BrokerId) -> Result<BTreeMap<i16, RangeInclusive<i16>>, Error> {
        let response = self.versions_of(Some(broker)).await?;
        Ok(response.api_keys.iter().map(|it| (it.api_key, it.min_version..=it.max_version)).collect())
    }

    /// As this broker knows them, or any.
    pub async fn features(&self, broker: Option<BrokerId>) -> Result<FeatureLevels, Error> {
        let response = self.versions_of(broker).await?;
        let features = response.supported_features.iter().map(|feature| {
            let finalized = response.finalized_features.iter().find(|it| it.name == feature.name);
            let level = finalized.map_or(0, |it| it.max_version_level);
            (feature.name.to_string(), (feature.min_version..=feature.max_version, level))
        });
        Ok(FeatureLevels {
            features: features.collect(),
            epoch: Some(response.finalized_features_epoch).filter(|&it| it >= 0),
        })
    }

    /// Changes all or none, and returns once the brokers have heard of it.
    pub async fn update_features(
        &self,
        levels: &BTreeMap<String, i16>,
        change: FeatureChange,
        validate_only: bool,
    ) -> Result<(), Error> {
        let updates = levels.iter().map(|(name, &level)| {
            FeatureUpdateKey::default()
                .with_feature(name.clone().into())
                .with_max_version_level(level)
                .with_upgrade_type(change as i8)
        });
        let request = UpdateFeaturesRequest::default()
            .with_timeout_ms(self.request_timeout_ms())
            .with_feature_updates(updates.collect())
            .with_validate_only(validate_only);
        self.retry(|| async {
            let response = self.send_any(&request).await?;
            Error::check(response.error_code, response.error_message.as_deref())
        })
        .await?;
        let differs = |seen: FeatureLevels| {
            seen.features.iter().any(|(name, it)| levels.get(name).is_some_and(|&level| level != it.1))
        };
        self.await_brokers(
            |broker| async move { !validate_only && self.features(Some(broker)).await.is_ok_and(differs) },
        )
        .await;
        Ok(())
    }

    async fn versions_of(&self, broker: Option<BrokerId>) -> Result<ApiVersionsResponse, Error> {
        let request = ApiVersionsRequest::default()
            .with_client_software_name("tercet".into())
            .with_client_software_version(env!("CARGO_PKG_VERSION").into());
        let address = match broker {
            Some(broker) => self.address_of(broker).await?,
            None => self.any_address().await?,
        };
        let response = self.send_to(&address, &request, VERSIONS_VERSION).await?;
        Error::check(response.error_code, None).map(|()| response)
    }
}
