//! What a node with no supervisor answers to one that attaches: who it is, and what its files hold.

use std::io;
use std::path::Component;
use std::sync::Arc;

use tercet_host::net::Service;
use tercet_proto::attach::{ConfigRequest, FileRequest, Found, READ_BYTES_MAX, Wanted};
use tercet_proto::launch::NodeConfig;
use tercet_proto::rpc::Router;
use tercet_supervisor::LogRoot;

use crate::RealRoot;

pub fn attach_service(config: NodeConfig) -> Arc<dyn Service> {
    let file = |config: Arc<NodeConfig>, request| async move {
        find(&config, request).unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Found::Nothing,
            _ => Found::Failure(error.to_string()),
        })
    };
    Arc::new(
        Router::new(Arc::new(config)).route(|config, _: ConfigRequest| async move { (*config).clone() }).route(file),
    )
}

fn find(config: &NodeConfig, FileRequest { in_journal, path, wanted }: FileRequest) -> io::Result<Found> {
    let NodeConfig::Broker(broker) = config else { return Ok(Found::Nothing) };
    let Some(root) = (if in_journal { broker.journal.as_ref() } else { Some(&broker.log_root) }) else {
        return Ok(Found::Nothing);
    };
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::other("the path leads out of the broker's directory"));
    }
    let root = RealRoot(root.clone());
    Ok(match wanted {
        Wanted::Stat => root.stat(&path)?.map_or(Found::Nothing, Found::Stat),
        Wanted::Names => Found::Names(root.list(&path)?),
        Wanted::Content { position, length } => {
            Found::Content(root.open(&path)?.read_at(position, length.min(READ_BYTES_MAX))?)
        }
    })
}
