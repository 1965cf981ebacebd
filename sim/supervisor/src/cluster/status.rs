//! The cluster as `up` and `status` show it.

use tercet_api::{BrokerStatus, ControllerStatus, PartitionStatus, Status, Summary};
use tercet_proto::metadata::Partition;
use tercet_proto::node::NodeId;

use super::survey::{Seen, Survey};
use super::{Cluster, conditions};

impl Cluster {
    pub async fn status(&self) -> Status {
        let (survey, faults) = tokio::join!(biased; self.survey(), self.faults());
        let problems = conditions::healthy(&survey);
        let partitions = survey.image.partitions();
        Status {
            summary: self.summarise(&survey),
            healthy: problems.is_empty(),
            problems,
            partitions: partitions.map(|(topic, number, state)| partition_status(&topic.name, number, state)).collect(),
            faults: faults.faults,
        }
    }

    pub(super) fn summarise(&self, survey: &Survey) -> Summary {
        let layout = self.layout();
        let process = |node| match survey.nodes.get(&node) {
            Some(Seen::Up { pid, .. } | Seen::Paused { pid }) => (*pid, None),
            Some(Seen::Down(Some(exit))) => (None, Some(exit.to_string())),
            Some(Seen::Down(None)) | None => (None, None),
        };
        let brokers = layout.brokers.iter().map(|(&id, config)| {
            let (pid, exit_reason) = process(NodeId::Broker(id));
            BrokerStatus {
                id,
                address: config.client.advertise.clone(),
                rack: config.rack(),
                pid,
                log_dir: config.log_root.display().to_string(),
                state: survey.state(NodeId::Broker(id)),
                fenced: !survey.image.is_unfenced(id),
                exit_reason,
            }
        });
        let active = survey.active_controller();
        let controllers = layout.controllers.keys().map(|&id| {
            let (pid, exit_reason) = process(NodeId::Controller(id));
            let state = survey.state(NodeId::Controller(id));
            ControllerStatus { id, pid, active: active == Some(id), state, exit_reason }
        });
        Summary {
            dir: layout.dir.display().to_string(),
            cluster_id: layout.cluster_id,
            bootstrap: layout.bootstrap(),
            security_protocol: layout.protocol().to_string(),
            control: layout.control.clone(),
            pid: layout.pid,
            brokers: brokers.collect(),
            controllers: controllers.collect(),
        }
    }
}

pub(super) fn partition_status(topic: &str, number: i32, state: &Partition) -> PartitionStatus {
    PartitionStatus {
        topic: topic.to_owned(),
        partition: number,
        leader: state.leader,
        leader_epoch: state.leader_epoch,
        replicas: state.replicas.clone(),
        isr: state.isr.clone(),
    }
}
