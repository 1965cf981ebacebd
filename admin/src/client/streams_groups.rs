//! Describing a streams group.

use kafka_protocol::messages::StreamsGroupDescribeRequest;
use kafka_protocol::messages::streams_group_describe_response::DescribedGroup;

use super::{Broker, Client, Coordinator};
use crate::Error;

impl Client {
    /// With its coordinator.
    pub(crate) async fn describe_streams_group(&self, group: &str) -> Result<(DescribedGroup, Broker), Error> {
        let coordinator = Coordinator::new(self, group);
        let request = StreamsGroupDescribeRequest::default().with_group_ids(vec![coordinator.group()]);
        let asked = coordinator.ask(&request, i16::MAX, |mut response, broker| {
            let described = response.groups.pop().ok_or_else(|| Error::left_out(group))?;
            Error::check(described.error_code, described.error_message.as_deref())?;
            Ok((described, broker.clone()))
        });
        asked.await
    }
}
