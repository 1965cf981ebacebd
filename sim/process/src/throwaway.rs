//! A cluster of real processes that lasts for one story.

use std::path::PathBuf;

use tercet_admin::Console;
use tercet_api::{ClientConfigQuery, Error, Summary};
use tercet_host::Host;
use tercet_settings::properties;
use tercet_shell::commands::Failure;
use tercet_spec::ClusterSpec;
use tercet_supervisor::security::SecuritySpec;
use tercet_supervisor::{Cluster, Contents};

use super::listeners::LISTENERS;
use super::options::SettingArgs;
use super::plan::ClusterOptions;
use super::signals::StopSignals;
use super::supervisor::{Home, Supervisor};
use crate::new_topic::TopicSpec;
use crate::program::Target;
use crate::up::require_descriptors;
use crate::{ClusterDir, Parts};

// The flags of `up` that shape a new cluster.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(mut_arg("port", |it| it.help("The first broker's port, which the others follow [default: free ones]")))]
#[command(mut_arg("unset", |it| it.hide(true)), mut_arg("strict", |it| it.hide(true)))]
#[command(mut_arg("plaintext", |it| it.hide(true)))]
pub struct Shape {
    /// Create this topic first; may be repeated
    #[arg(long, value_name = "NAME[:PARTITIONS]")]
    pub topic: Vec<TopicSpec>,
    #[command(flatten)]
    options: ClusterOptions,
    /// The user whose settings the program is given [default: the first]
    #[arg(long = "as", value_name = "NAME")]
    program_user: Option<String>,
}

/// A cluster in a temporary directory. [`Throwaway::close`] removes it.
pub struct Throwaway {
    supervisor: Supervisor,
    contents: Contents,
    topics: Vec<TopicSpec>,
    program_user: Option<String>,
}

impl Shape {
    /// Takes from `tercet.toml` and `--properties` whatever no flag has given, and says so.
    pub async fn read_files(&mut self, console: &Console) -> Result<(), Error> {
        for notice in self.options.read_files()? {
            console.eprintln(notice).await;
        }
        Ok(())
    }

    /// Takes from a scenario's cluster whatever no flag or file has given.
    #[must_use]
    pub fn over(mut self, ClusterSpec { controllers, racks, settings, security, contents }: &ClusterSpec) -> Self {
        self.options.security = self.options.security.over(security);
        if self.options.racks.is_empty() {
            self.options.racks.clone_from(racks);
        }
        self.options.contents.add(contents);
        let ClusterOptions { brokers, controllers: given, settings: flags, .. } = &mut self.options;
        brokers.get_or_insert(settings.brokers);
        given.get_or_insert(*controllers);
        *flags = SettingArgs {
            set: settings.overrides.clone().into_iter().chain(flags.set.drain(..)).collect(),
            timing: flags.timing.or(Some(settings.timing)),
            lenient: flags.lenient || settings.lenient,
        };
        self
    }

    /// Has each broker write every request to a file in [`Throwaway::trace_dirs`].
    #[must_use]
    pub fn with_trace_files(mut self) -> Self {
        self.options.writes_traces = true;
        self
    }

    pub fn is_secured(&self) -> bool {
        let SecuritySpec { tls, mtls, sasl, .. } = self.options.security;
        tls || mtls || sasl || self.options.settings.set.iter().any(|(name, _)| name == LISTENERS)
    }

    /// Whether only one such cluster can run at a time.
    pub fn has_fixed_port(&self) -> bool {
        [self.options.port, self.options.control_port].into_iter().flatten().any(|port| port != 0)
    }
}

impl Throwaway {
    /// No node runs yet.
    pub async fn open(host: &Host, shape: Shape, parts: Parts) -> Result<Self, Error> {
        require_descriptors(host)?;
        let options = ClusterOptions { port: shape.options.port.or(Some(0)), ..shape.options };
        Ok(Self {
            supervisor: Supervisor::open(host, Home::Temporary, &options, parts).await?,
            contents: options.contents,
            topics: shape.topic,
            program_user: shape.program_user,
        })
    }

    /// Returns when clients can use it.
    pub async fn start(&self) -> Result<Summary, Error> {
        self.supervisor.start(self.contents.clone(), &self.topics).await?;
        Ok(self.cluster().status().await.summary)
    }

    /// What a program is told of the cluster. Call this once.
    pub fn target(&self, summary: Summary) -> Result<Target, Error> {
        let query = ClientConfigQuery { user: self.program_user.clone(), ..Default::default() };
        let settings = self.cluster().layout().client_settings(&query)?;
        let java_file = self.supervisor.add_file("client.properties", &properties::write(&settings.java))?;
        let librdkafka_file = self.supervisor.add_file("librdkafka.conf", &settings.librdkafka_file())?;
        Ok(Target { summary, settings, java_file, librdkafka_file })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.supervisor.cluster
    }

    pub fn trace_dirs(&self) -> Vec<PathBuf> {
        self.cluster().layout().brokers.values().filter_map(|broker| broker.trace_dir.clone()).collect()
    }

    /// Returns its directory, if a client has asked for that to be kept.
    pub async fn close(self) -> Result<Option<ClusterDir>, Error> {
        self.supervisor.close().await
    }
}

/// Plays `story` on free ports and in a temporary directory, and leaves nothing, even after Ctrl+C.
pub async fn throwaway<T>(
    host: &Host,
    cluster: &ClusterSpec,
    parts: Parts,
    story: impl AsyncFnOnce(&Cluster) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut signals = StopSignals::catch()?;
    let throwaway = Throwaway::open(host, Shape::default().over(cluster), parts).await?;
    let play = async {
        throwaway.start().await?;
        story(throwaway.cluster()).await
    };
    let played = tokio::select! {
        biased;
        () = signals.next() => Err(Error::failed("interrupted; the cluster is being removed").into()),
        played = play => played,
    };
    throwaway.close().await?;
    played
}
