//! `up`: start a cluster, say where it is, and supervise it until told to stop.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::FileType;
use tercet_admin::Console;
use tercet_api::{Error, Summary};
use tercet_host::Host;
use tercet_host::disk::Descriptors;
use tercet_proto::metadata::{Topic, is_internal_topic};
use tercet_settings::{has_no_effect, shown};
use tercet_shell::commands::{Failure, Format};
use tercet_supervisor::security::SecuritySpec;
use tokio::sync::oneshot;

use super::plan::ClusterOptions;
use super::signals::StopSignals;
use super::supervisor::{Home, Supervisor};
use super::{ClusterDir, detach};
use crate::{Parts, TopicSpec};

const CLIENTS_EXPECTED: usize = 1000;

// A flag that is given twice takes the later value, so that a fixture can add a test's flags to its module's.
#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// Return once the cluster is ready, leaving it running
    #[arg(long)]
    detach: bool,
    /// What `--detach` becomes in the background process.
    #[arg(long, hide = true)]
    detached: bool,
    /// For tests: use a temporary directory and free ports, and remove all when the pipe on standard input closes
    #[arg(long, conflicts_with = "detach")]
    ephemeral: bool,
    /// Create this topic unless it exists, and fail if it has other PARTITIONS; may be repeated
    #[arg(long, value_name = "NAME[:PARTITIONS]")]
    topic: Vec<TopicSpec>,
    #[command(flatten)]
    options: ClusterOptions,
    #[command(flatten)]
    format: Format,
}

/// Only `up` shows the token, and only to a program.
#[derive(serde::Serialize)]
struct Ready<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<&'a str>,
}

/// `dir` is the one given on the command line, if any.
pub async fn run(
    mut args: Args,
    host: &Host,
    dir: Option<PathBuf>,
    console: &Console,
    parts: Parts,
) -> Result<(), Failure> {
    require_descriptors(host)?;
    if args.detach {
        return detach::spawn()?.map_err(Failure::Reported);
    }
    if args.detached {
        detach::leave_session();
    }
    let home = match (args.ephemeral, dir) {
        (true, Some(_)) => {
            return Err(Error::invalid("--ephemeral makes a directory of its own; leave --dir out").into());
        }
        (true, None) => {
            args.options.port.get_or_insert(0);
            Home::Temporary
        }
        (false, dir) => Home::Lasting(ClusterDir::choose(dir)?),
    };
    for notice in args.options.read_files()? {
        console.eprintln(notice).await;
    }
    let mut signals = StopSignals::catch()?;
    let mut parent_pipe = ParentPipe::new(args.ephemeral || args.detached)?;
    // A signal to the test's whole process group would leave nobody to remove the directory.
    if args.ephemeral && parent_pipe.0.is_some() {
        detach::leave_session();
    }

    let supervisor = Supervisor::open(host, home, &args.options, parts).await?;
    let interrupted = || Err(Error::failed("the cluster was stopped before it was ready"));
    let started = tokio::select! {
        biased;
        () = signals.next() => interrupted(),
        () = supervisor.cluster.shutdown_requested() => interrupted(),
        () = parent_pipe.cut(), if args.detached => interrupted(),
        started = supervisor.start(args.options.contents.clone(), &args.topic) => started,
    };
    // Outside the `select!`: once anyone may have read that it is ready, a signal must not remove the cluster.
    if let Err(error) = async { announce(&supervisor, started?, &args, console).await }.await {
        supervisor.abandon().await;
        return Err(error.into());
    }
    tokio::select! {
        biased;
        () = signals.next() => {}
        () = supervisor.cluster.shutdown_requested() => {}
        () = parent_pipe.cut(), if args.ephemeral => {}
    }
    if let Some(dir) = supervisor.close().await? {
        console.eprintln(format!("Stopped. The data stays in {dir}.")).await;
    }
    Ok(())
}

pub(super) fn require_descriptors(host: &Host) -> Result<(), Error> {
    let descriptors = host.disk().descriptors();
    if descriptors.limit < Descriptors::NEEDED {
        let (needed, advice) = (Descriptors::NEEDED, descriptors.advice());
        return Err(Error::failed(format!("a cluster needs {needed} open files, but {advice}")));
    }
    Ok(())
}

async fn announce(
    supervisor: &Supervisor,
    of_topics: Vec<String>,
    args: &Args,
    console: &Console,
) -> Result<(), Error> {
    let summary = &supervisor.cluster.status().await.summary;
    for warning in warnings(supervisor, args).into_iter().chain(of_topics.iter().map(|it| format!("warning: {it}"))) {
        console.eprintln(warning).await;
    }
    let ready = Ready { summary, token: supervisor.token.as_deref() };
    let printed = args.format.print(console, &ready, || banner(summary, supervisor, args.detached)).await;
    printed.map_err(|failure| Error::failed(format!("the cluster was stopped again, because {failure}")))?;
    if args.detached { detach::release_parent() } else { Ok(()) }
}

/// Where the cluster is not what the arguments alone would suggest.
fn warnings(supervisor: &Supervisor, args: &Args) -> Vec<String> {
    let image = supervisor.cluster.image().unwrap_or_default();
    let mut warnings = Vec::new();
    for (&id, broker) in &supervisor.cluster.layout().brokers {
        for outranked in image.settings(&broker.settings, Some(id)).outranked() {
            let warning = format!("warning: {outranked}");
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    let unused = supervisor.file.settings.keys().map(String::as_str).filter(|name| has_no_effect(name));
    let unused = Vec::from_iter(unused).join(", ");
    if !unused.is_empty() {
        warnings.push(format!("warning: these settings have no effect here: {unused}"));
    }
    for (key, value) in supervisor.file.settings.iter().chain(&supervisor.file.listeners) {
        if !args.options.settings.set.iter().any(|(given, _)| given == key) {
            let value = shown(key, value);
            warnings.push(format!("hint: {key}={value} is still set from an earlier start; --unset {key} forgets it"));
        }
    }
    let dropped = supervisor.dropped_settings().join(", ");
    if !dropped.is_empty() {
        warnings
            .push(format!("hint: these settings came from a file at the last start, and are no longer set: {dropped}"));
    }
    let short = image.settings(&supervisor.file.static_settings(), None).broker().factors_above(image.brokers.len());
    warnings.extend(short.into_iter().map(|it| format!("warning: {it}")));
    if supervisor.file.lenient && !args.options.settings.lenient {
        warnings.push("hint: --lenient is still in force from an earlier start; --strict forgets it".to_owned());
    }
    let (flags, given) =
        (supervisor.file.security.spec().flags(), SecuritySpec { users: Vec::new(), ..args.options.security.clone() });
    if flags != given.flags() {
        warnings.push(format!("hint: the cluster still has{flags} from an earlier start; --plaintext forgets that"));
    }
    let is_compacted = |topic: &&Arc<Topic>| {
        let settings = image.settings(&supervisor.file.static_settings(), None).topic(&topic.configs);
        settings.cleanup_policy.compact && !is_internal_topic(&topic.name)
    };
    for topic in image.topics.values().filter(|_| args.options.strict).filter(is_compacted) {
        let name = &topic.name;
        warnings.push(format!("warning: the cleaner now removes any keyless records that --lenient let into {name}"));
    }
    let exposure = &supervisor.file.exposure;
    if exposure.is_beyond_loopback() {
        let file = supervisor.token_file();
        let needs_login = supervisor.cluster.layout().demands_login();
        warnings.push(match (needs_login, exposure.control_tls) {
            (false, _) => format!(
                "warning: whoever can reach this machine can use the brokers; the control API needs the token in {}",
                file.display()
            ),
            (true, false) => "warning: the control API's token, and the passwords that it gives out, cross the network in the clear; add --control-tls".to_owned(),
            (true, true) => format!("hint: the control API needs the token in {}", file.display()),
        });
    }
    let descriptors = supervisor.cluster.host().disk().descriptors();
    if descriptors.clients_max() < CLIENTS_EXPECTED {
        let (clients, advice) = (descriptors.clients_max(), descriptors.advice());
        warnings.push(format!("warning: each broker takes only {clients} connections, because {advice}"));
    }
    warnings.extend(supervisor.file.exposure.hint().map(|hint| format!("hint: {hint}")));
    warnings
}

fn banner(summary: &Summary, supervisor: &Supervisor, detached: bool) -> String {
    let Summary { dir, bootstrap, control, security_protocol, .. } = summary;
    let control = control.as_deref().unwrap_or_default();
    let end = if detached { "`tercet down`" } else { "Ctrl-C" };
    let security = match supervisor.file.is_secured() {
        true => format!(
            "  protocol   {security_protocol}  (`tercet client-config` prints what a client needs)\n  token      {}  (for the browser and the control API)\n",
            supervisor.token_file().display()
        ),
        false => String::new(),
    };
    format!(
        "Tercet is ready.\n\n  bootstrap  {bootstrap}\n  control    {control}  (open it in a browser to watch)\n  directory  {dir}\n{security}\n\
         {end} stops it, and `tercet status` shows how it is doing.\n"
    )
}

/// Standard input, as the sign that whoever started this process is still there.
struct ParentPipe(Option<oneshot::Receiver<()>>);

impl ParentPipe {
    /// Only a pipe or a socket counts: `/dev/null` would seem closed from the start.
    fn new(wanted: bool) -> Result<Self, Error> {
        let kind = rustix::fs::fstat(io::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
        if !wanted || !matches!(kind, Ok(FileType::Fifo | FileType::Socket)) {
            return Ok(Self(None));
        }
        let (held, cut) = oneshot::channel();
        let watching = std::thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            held.send(())
        });
        watching.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
        Ok(Self(Some(cut)))
    }

    /// Must not be called again once it has returned.
    async fn cut(&mut self) {
        match &mut self.0 {
            Some(cut) => cut.await.unwrap_or(()),
            None => std::future::pending().await,
        }
    }
}
