//! A cluster of real processes that lasts for one story.

use tercet_api::Error;
use tercet_host::Host;
use tercet_settings::StaticSettings;
use tercet_shell::commands::Failure;
use tercet_supervisor::Cluster;

use super::options::SettingArgs;
use super::plan::ClusterOptions;
use super::signals::StopSignals;
use super::supervisor::{Home, Supervisor};
use crate::Parts;

/// Plays `story` on free ports and in a temporary directory, and leaves nothing, even after Ctrl+C.
pub async fn throwaway<T>(
    host: &Host,
    controllers: u16,
    settings: &StaticSettings,
    parts: Parts,
    story: impl AsyncFnOnce(&Cluster) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let set = settings.overrides.clone().into_iter().collect();
    let options = ClusterOptions {
        port: Some(0),
        brokers: Some(settings.brokers),
        controllers: Some(controllers),
        settings: SettingArgs { set, timing: Some(settings.timing), lenient: settings.lenient },
        ..ClusterOptions::default()
    };
    let mut signals = StopSignals::catch()?;
    let supervisor = Supervisor::open(host, Home::Temporary, &options, parts).await?;
    let play = async {
        supervisor.start().await?;
        story(&supervisor.cluster).await
    };
    let played = tokio::select! {
        biased;
        () = signals.next() => Err(Error::failed("interrupted; the cluster is being removed").into()),
        played = play => played,
    };
    supervisor.close().await?;
    played
}
