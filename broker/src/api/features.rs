//! UpdateFeatures (key 57), and the features themselves.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::update_features_request::FeatureUpdateKey;
use kafka_protocol::messages::update_features_response::UpdatableFeatureResult;
use kafka_protocol::messages::{UpdateFeaturesRequest, UpdateFeaturesResponse};
use tercet_proto::pb::{self, ConfigChange, ResourceChange};

use super::cluster_view::verdict;
use super::describe_configs::BROKER;
use super::{Call, Handler, Reply};
use crate::broker::Broker;

const UPGRADE: i8 = 1;

pub(super) struct Feature {
    pub name: &'static str,
    pub supported: RangeInclusive<i16>,
    pub level: i16,
}

pub(super) fn of(broker: &Broker) -> [Feature; 6] {
    let [group, share, streams, transaction] = broker.settings().feature_levels;
    let feature = |name, supported, level| Feature { name, supported, level };
    [
        feature("eligible.leader.replicas.version", 1..=1, 1),
        feature("group.version", 0..=1, group),
        // Tools read the Kafka release from this, and 30 means 4.3.
        feature("metadata.version", 30..=30, 30),
        feature("share.version", 0..=1, share),
        feature("streams.version", 0..=1, streams),
        feature("transaction.version", 0..=2, transaction),
    ]
}

impl Handler for UpdateFeaturesRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<UpdateFeaturesResponse> {
        let (features, mut response) = (of(call.broker), UpdateFeaturesResponse::default().with_error_message(None));
        let changes = self.feature_updates.iter().map(|update| change(update, &features));
        (response.error_code, response.error_message) = match changes.collect::<Result<Vec<_>, _>>() {
            Ok(changes) => verdict(store(call, changes.into_iter().flatten().collect(), self.validate_only).await),
            Err(reason) => {
                let message =
                    format!("The update failed for all features since the following feature had an error: {reason}");
                (ResponseError::InvalidUpdateVersion.code(), Some(message.into()))
            }
        };
        if call.version < 2 && response.error_code == 0 {
            let result = |update: FeatureUpdateKey| {
                UpdatableFeatureResult::default().with_feature(update.feature).with_error_message(Some("NONE".into()))
            };
            response.results = self.feature_updates.into_iter().map(result).collect();
        }
        Reply::Send(response)
    }
}

/// `None` if it is at that level already.
fn change(update: &FeatureUpdateKey, features: &[Feature]) -> Result<Option<ConfigChange>, String> {
    let (name, level) = (update.feature.as_str(), update.max_version_level);
    let feature = features.iter().find(|it| it.name == name);
    let (supported, current) = feature.map_or((0..=0, 0), |it| (it.supported.clone(), it.level));
    // As in Kafka, AllowDowngrade of version 0 is ignored.
    let kind = update.upgrade_type;
    let reason = if !(1..=3).contains(&kind) {
        "The controller does not support the given upgrade type.".to_owned()
    } else if level < 0 {
        "A feature version cannot be less than 0.".to_owned()
    } else if feature.is_none() && level > 0 {
        "The controller does not support this feature.".to_owned()
    } else if !supported.contains(&level) {
        format!("The controller only supports versions {}-{}", supported.start(), supported.end())
    } else if level < current && kind == UPGRADE {
        "Can't downgrade the version of this feature without setting the upgrade type to either safe or unsafe downgrade.".to_owned()
    } else if level > current && kind != UPGRADE {
        "Can't downgrade to a newer version.".to_owned()
    } else {
        return Ok((level != current).then(|| ConfigChange {
            name: name.to_owned(),
            operation: 0,
            value: Some(level.to_string()),
        }));
    };
    Err(format!("Invalid update version {level} for feature {name}. {reason}"))
}

async fn store(call: &Call<'_>, changes: Vec<ConfigChange>, validate_only: bool) -> Option<pb::Failure> {
    let resources = vec![ResourceChange { resource_type: BROKER.into(), name: String::new(), changes }];
    let request = pb::AlterConfigsRequest { resources, validate_only, replace: false };
    let outcome = call.broker.controller.ask(request, call.controller_deadline()).await;
    outcome.map_or_else(Some, |mut response| response.results.pop())
}
