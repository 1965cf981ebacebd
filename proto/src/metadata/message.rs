//! The metadata as messages of `metadata.proto`.

use std::sync::Arc;

use tercet_ids::{Warp, Warps};

use super::{Commit, ConfigResource, Image, Partition, Record, Registration, Topic};
use crate::{convert, message, oneof, pb};

convert!(
    Image as pb::Image,
    |image| pb::Image {
        offset: image.offset,
        cluster_id: image.cluster_id.to_message(),
        log_id: image.log_id.to_message(),
        brokers: image.brokers.values().map(Convert::to_message).collect(),
        topics: image.topics.values().map(Convert::to_message).collect(),
        cluster_configs: image.cluster_configs.to_message(),
        broker_configs: image.broker_configs.to_message(),
        group_configs: image.group_configs.to_message(),
        client_metrics_configs: image.client_metrics_configs.to_message(),
        next_producer_id: image.next_producer_id.0,
        topics_created: image.topics_created,
        deleted_topics: image.deleted_topics.to_message(),
        warps: image.warps.0.to_message(),
        security: image.security.to_message(),
        unregistered_brokers: image.unregistered_brokers.to_message(),
    },
    |image| {
        let brokers: Vec<Registration> = Convert::from_message(image.brokers)?;
        let topics: Vec<Arc<Topic>> = Convert::from_message(image.topics)?;
        Ok(Self {
            offset: image.offset,
            cluster_id: Convert::from_message(image.cluster_id)?,
            log_id: Convert::from_message(image.log_id)?,
            brokers: brokers.into_iter().map(|broker| (broker.id, broker)).collect(),
            topic_names: topics.iter().map(|topic| (topic.id, topic.name.clone())).collect(),
            topics: topics.into_iter().map(|topic| (topic.name.clone(), topic)).collect(),
            cluster_configs: Convert::from_message(image.cluster_configs)?,
            broker_configs: Convert::from_message(image.broker_configs)?,
            group_configs: Convert::from_message(image.group_configs)?,
            client_metrics_configs: Convert::from_message(image.client_metrics_configs)?,
            next_producer_id: Convert::from_message(image.next_producer_id)?,
            topics_created: image.topics_created,
            deleted_topics: Convert::from_message(image.deleted_topics)?,
            warps: Arc::new(Warps(Convert::from_message(image.warps)?)),
            security: Convert::from_message(image.security)?,
            unregistered_brokers: Convert::from_message(image.unregistered_brokers)?,
        })
    }
);
message!(Registration as pb::Registration {
    id, epoch, incarnation, client_address, other_addresses, rpc_address, rack, fenced, in_controlled_shutdown,
});
message!(Topic as pb::Topic { id, name, partitions, configs });
message!(Partition as pb::Partition {
    replicas, isr, elr, last_known_elr, adding, removing, leader, leader_epoch, partition_epoch, recovering,
});
message!(Warp as pb::Warp { at_ms, by_ms });

message!(Commit as pb::Commit { offset, records });
convert::wrapper!(Record as pb::MetadataRecord { change });
oneof!(Record as pb::metadata_record::Change {
    Cluster { id, log_id } in pb::ClusterRecord,
    Broker(registration),
    UnregisterBroker { id } in pb::UnregisterBrokerRecord,
    Topic(topic),
    Partition { topic_id, number, state } in pb::PartitionRecord,
    RemoveTopic { id } in pb::RemoveTopicRecord,
    Configs { resource, configs } in pb::ConfigsRecord,
    GroupConfigs { group, configs } in pb::GroupConfigsRecord,
    ClientMetricsConfigs { name, configs } in pb::ClientMetricsConfigsRecord,
    ProducerIds { next } in pb::ProducerIdsRecord,
    Warp(warp),
    Acl { acl, is_present } in pb::AclRecord,
    Credentials { user, credentials } in pb::CredentialsRecord,
    Quota(quota),
    Token { id, token } in pb::TokenRecord,
    SeededUser { user, revision } in pb::SeededUserRecord,
});
oneof!(ConfigResource as pb::configs_record::Resource { Cluster, Broker(id), Topic(id) });
