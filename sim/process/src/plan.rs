//! From what was asked for and what the directory remembers, to the cluster that is to run.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use tercet_api::{Error, parse_rack};
use tercet_host::Host;
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_proto::node::NodeId;
use tercet_security::Protocol;
use tercet_settings::{Layers, StaticSettings};
use tercet_supervisor::security::{Security, SecuritySpec};
use tercet_supervisor::{BROKERS_MAX, CONTROLLERS_MAX, Contents, rack_in_turn};

use super::cluster_file::{BrokerPorts, ClusterFile, ControllerPorts, VERSION};
use super::described::FileArgs;
use super::exposure::Exposure;
use super::listeners::{LISTENERS, PROTOCOL_MAP};
use super::options::SettingArgs;
use super::ports::Reservation;

const FIRST_PORT_DEFAULT: u16 = 9092;
const NODES_DEFAULT: u16 = 3;

/// What is not given stays as it was when the cluster last ran.
#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct ClusterOptions {
    #[command(flatten)]
    pub files: FileArgs,
    /// The first broker's port, which the others follow; 0 picks free ones [default: 9092]
    #[arg(long)]
    pub port: Option<u16>,
    /// The control API's port [default: the last one, or else a free one]
    #[arg(long, value_name = "PORT")]
    pub control_port: Option<u16>,
    #[command(flatten)]
    pub exposure: Exposure,
    /// How many brokers a new cluster has [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(BROKERS_MAX)))]
    pub brokers: Option<u16>,
    /// Racks, which the brokers take in turn
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', value_parser = parse_rack, action = clap::ArgAction::Set)]
    pub racks: Vec<String>,
    /// How many controllers a new cluster has [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(CONTROLLERS_MAX)))]
    pub controllers: Option<u16>,
    #[command(flatten)]
    pub settings: SettingArgs,
    /// Forget a setting that an earlier --set gave this cluster; may be repeated
    #[arg(long, value_name = "KEY")]
    pub unset: Vec<String>,
    /// Forget an earlier --lenient
    #[arg(long, conflicts_with = "lenient")]
    pub strict: bool,
    #[arg(skip)]
    pub writes_traces: bool,
    #[arg(skip)]
    pub contents: Contents,
    /// Which of the settings come from a file.
    #[arg(skip)]
    pub from_files: BTreeSet<String>,
    /// A file's settings that `--unset` names.
    #[arg(skip)]
    pub left_out: BTreeSet<String>,
    #[command(flatten)]
    pub security: SecuritySpec,
    /// Forget an earlier --tls, --mtls, --sasl, --acls and --user
    #[arg(long)]
    pub plaintext: bool,
    /// A client's properties, for when Tercet's own commands cannot log in by themselves
    #[arg(long, value_name = "FILE")]
    pub command_config: Option<PathBuf>,
}

pub(super) struct Plan {
    /// Its ports are only preferences until [`Plan::reserve`], and 0 is none.
    pub file: ClusterFile,
    /// Whether clients count on the brokers' ports, so that no others will do.
    pub client_ports_fixed: bool,
    control_port_fixed: bool,
}

/// The ports of a cluster, held for as long as it runs.
pub(super) struct Reserved {
    pub control: TcpListener,
    pub nodes: Vec<Reservation>,
}

impl Plan {
    /// `home` is the cluster's directory.
    pub(super) fn new(
        options: &ClusterOptions,
        stored: Option<&ClusterFile>,
        new_id: Uuid,
        home: &Path,
        host: &Host,
    ) -> Result<Self, Error> {
        let mut file = stored.cloned().unwrap_or_else(|| blank(options, new_id));
        // `reserve` takes out those that the brokers get again.
        file.former_ports.extend(file.brokers.values().map(|ports| ports.rpc_port).filter(|&port| port != 0));
        let wants_other_ports = match &file.home {
            Some(last) => last != home && options.port.is_some(),
            // Version 1 does not say where it was, so it may be a copy.
            None => options.port == Some(0),
        };
        if wants_other_ports {
            forget_ports(&mut file);
        }
        file.version = VERSION;
        file.home = Some(home.to_owned());
        let made_with = *file.made_with_brokers.get_or_insert(u16::try_from(file.brokers.len()).unwrap_or(u16::MAX));
        let counts = [
            ("brokers", options.brokers.filter(|&count| usize::from(count) != file.brokers.len()), made_with.into()),
            ("controllers", options.controllers, file.controllers.len()),
        ];
        if let Some((kind, _, has)) =
            counts.iter().find(|(_, asked, has)| asked.is_some_and(|n| usize::from(n) != *has))
        {
            return Err(Error::invalid(format!(
                "this cluster was made with --{kind} {has}; ask for no other number, or start afresh after `tercet down --wipe`"
            )));
        }
        if !options.racks.is_empty() && options.racks != file.racks {
            file.racks.clone_from(&options.racks);
            let racks = file.brokers.keys().filter_map(|&id| Some((id, rack_in_turn(&options.racks, id)?)));
            file.broker_racks = racks.collect();
        }

        file.settings.append(&mut file.listeners);
        if let Some(key) = options.unset.iter().find(|key| !file.settings.contains_key(*key)) {
            return Err(Error::unknown(
                format!("this cluster was never given the setting {key:?}"),
                file.settings.keys(),
            ));
        }
        // The files say again what they still say, unless an earlier `--set` outranks them.
        let from_files = std::mem::take(&mut file.from_files);
        let was_set = |key: &String| file.settings.contains_key(key) && !from_files.contains(key);
        let outranked: BTreeSet<String>;
        (outranked, file.from_files) = options.from_files.iter().cloned().partition(was_set);
        file.settings.retain(|key, _| {
            !(options.unset.contains(key) || options.left_out.contains(key) || from_files.contains(key))
        });
        file.lenient &= !options.strict;
        let mut settings = options.settings.clone();
        settings.set.retain(|(name, _)| !outranked.contains(name));
        let is_of_listeners = |name: &str| [LISTENERS, PROTOCOL_MAP].contains(&name);
        file.listeners = file.settings.extract_if(.., |name, _| is_of_listeners(name)).collect();
        file.listeners.extend(settings.set.extract_if(.., |(name, _)| is_of_listeners(name)));
        let StaticSettings { timing, overrides, lenient, .. } = settings.over(file.static_settings())?;
        (file.timing, file.settings, file.lenient) = (timing, overrides, lenient);
        secure(&mut file, options, host).map_err(Error::invalid)?;

        let brokers = file.brokers.len();
        for seeded in options.contents.topics.iter().filter(|_| stored.is_none()) {
            seeded.check(Layers::from(&file.static_settings()), brokers, Some(host.wall_ms()))?;
        }

        let listeners = file.listeners().map_err(Error::invalid)?;
        let given = Some(listeners[0].port).filter(|_| file.listeners.contains_key(LISTENERS));
        let first = options.port.or(given).or(stored.is_none().then_some(FIRST_PORT_DEFAULT));
        for (id, ports) in &mut file.brokers {
            let following = |first: u16, last: u16| {
                let too_high =
                    || Error::invalid(format!("{brokers} brokers do not fit above port {first}; give a lower --port"));
                if first == 0 {
                    Ok(last)
                } else {
                    u16::try_from(i64::from(first) + i64::from(id.0) - 1).map_err(|_| too_high())
                }
            };
            ports.client_port = following(first.unwrap_or(0), ports.client_port)?;
            let last = std::mem::take(&mut ports.other_ports);
            for other in &listeners[1..] {
                let first = if options.port == Some(0) { 0 } else { other.port };
                ports
                    .other_ports
                    .insert(other.name.clone(), following(first, last.get(&other.name).copied().unwrap_or(0))?);
            }
        }
        file.exposure = options.exposure.clone();
        file.control_port = options.control_port.unwrap_or(file.control_port);
        let control_port_fixed = options.control_port.is_some();
        Ok(Self { file, client_ports_fixed: first != Some(0), control_port_fixed })
    }

    /// Takes hold of every port, and notes which they are.
    pub(super) fn reserve(&mut self) -> Result<Reserved, Error> {
        let (mut nodes, listen) = (Vec::new(), self.file.exposure.listen);
        let ip = listen.unwrap_or(Ipv4Addr::LOCALHOST.into());
        let bind = |port| TcpListener::bind((ip, port));
        if listen.is_some() {
            let foreign = |error| format!("cannot listen on {ip}: {error}; give --listen an address of this machine");
            bind(0).map_err(|error| Error::failed(foreign(error)))?;
        }
        let port = self.file.control_port;
        let taken =
            |error| format!("the control API cannot have port {port}: {error}; choose another with --control-port");
        let control =
            self.control_port_fixed.then(|| bind(port)).transpose().map_err(|error| Error::failed(taken(error)))?;
        // These come first, so that no port picked at random can be one of them.
        for (&id, ports) in &mut self.file.brokers {
            let others = ports.other_ports.values_mut().map(|port| (port, "--set listeners"));
            for (port, flag) in [(&mut ports.client_port, "--port")].into_iter().chain(others) {
                let held = match self.client_ports_fixed {
                    true => reserve_for(NodeId::Broker(id), listen, *port, flag)?,
                    false => preferably(listen, *port)?,
                };
                *port = held.port();
                nodes.push(held);
            }
        }
        let brokers = self.file.brokers.values_mut().map(|ports| &mut ports.rpc_port);
        for port in brokers.chain(self.file.controllers.values_mut().map(|ports| &mut ports.rpc_port)) {
            let held = preferably(None, *port)?;
            *port = held.port();
            self.file.former_ports.remove(port);
            nodes.push(held);
        }
        let control = control.map_or_else(|| bind(port).or_else(|_| bind(0)), Ok).map_err(no_port)?;
        self.file.control_port = control.local_addr().map_err(no_port)?.port();
        Ok(Reserved { control, nodes })
    }
}

fn secure(file: &mut ClusterFile, options: &ClusterOptions, host: &Host) -> Result<(), String> {
    if options.plaintext {
        // Clients that have the CA can go on using it, if TLS comes back.
        file.security = Security { authority: file.security.authority.take(), ..Security::default() };
    }
    file.security.add(&options.security, host)?;
    if let Some(path) = &options.command_config {
        file.security.command_config = Some(std::path::absolute(path).map_err(|error| error.to_string())?);
    }
    if file.listeners.contains_key(PROTOCOL_MAP) && !file.listeners.contains_key(LISTENERS) {
        return Err(format!("{PROTOCOL_MAP} goes with {LISTENERS}; set that too, or use --tls and --sasl"));
    }
    let asked = file.security.protocol();
    let falls_short = |given: Protocol| asked.has_tls() && !given.has_tls() || asked.has_sasl() && !given.has_sasl();
    match file.listeners()?.iter().find(|it| falls_short(it.protocol)) {
        Some(weaker) => Err(format!(
            "the flags ask for {asked}, and listener {} is {}; leave out --tls, --mtls and --sasl, or forget them with --plaintext",
            weaker.name, weaker.protocol
        )),
        None => Ok(()),
    }
}

fn blank(options: &ClusterOptions, cluster_id: Uuid) -> ClusterFile {
    let ids = |count: Option<u16>| 1..=i32::from(count.unwrap_or(NODES_DEFAULT));
    ClusterFile {
        version: VERSION,
        cluster_id,
        control_port: 0,
        brokers: ids(options.brokers).map(|id| (BrokerId(id), BrokerPorts::default())).collect(),
        controllers: ids(options.controllers).map(|id| (ControllerId(id), ControllerPorts::default())).collect(),
        timing: Default::default(),
        settings: Default::default(),
        lenient: false,
        listeners: Default::default(),
        security: Default::default(),
        exposure: Exposure::default(),
        home: None,
        former_ports: BTreeSet::new(),
        made_with_brokers: None,
        removed_brokers: BTreeSet::new(),
        racks: Vec::new(),
        broker_racks: Default::default(),
        from_files: BTreeSet::new(),
        unfinished_topics: BTreeSet::new(),
    }
}

/// A copy leaves its original's ports alone even while they are free, since the original wants them back.
fn forget_ports(file: &mut ClusterFile) {
    file.control_port = 0;
    file.brokers.values_mut().for_each(|ports| *ports = BrokerPorts::default());
    file.controllers.values_mut().for_each(|ports| *ports = ControllerPorts::default());
}

/// Holds `port`, or any if it is 0. `flag` is the one by which a person can choose another.
pub fn reserve_for(node: NodeId, ip: Option<IpAddr>, port: u16, flag: &str) -> Result<Reservation, Error> {
    if port == 0 {
        return Reservation::any(ip).map_err(no_port);
    }
    Reservation::exactly(ip, port).map_err(|error| {
        Error::failed(match error.kind() {
            io::ErrorKind::AddrInUse => {
                format!("port {port}, which {node} needs, is in use; end what has it, or choose another with {flag}")
            }
            _ => format!("{node} cannot have port {port}: {error}; choose another with {flag}"),
        })
    })
}

pub(super) fn preferably(ip: Option<IpAddr>, port: u16) -> Result<Reservation, Error> {
    Reservation::exactly(ip, port).or_else(|_| Reservation::any(ip)).map_err(no_port)
}

fn no_port(error: io::Error) -> Error {
    Error::failed(format!("cannot get a free port: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(options: ClusterOptions, stored: Option<&ClusterFile>) -> Result<ClusterFile, Error> {
        let host = tercet_host::live::host(tercet_host::live::Ports::Exclusive);
        Plan::new(&options, stored, Uuid::ZERO, Path::new("/cluster"), &host).map(|plan| plan.file)
    }

    fn client_ports(file: &ClusterFile) -> Vec<u16> {
        file.brokers.values().map(|ports| ports.client_port).collect()
    }

    fn setting(key: &str, value: &str) -> SettingArgs {
        SettingArgs { set: vec![(key.into(), value.into())], ..SettingArgs::default() }
    }

    #[test]
    fn brokers_take_consecutive_ports_and_keep_them() {
        assert_eq!(client_ports(&plan(ClusterOptions::default(), None).unwrap()), [9092, 9093, 9094]);
        let first =
            plan(ClusterOptions { port: Some(7000), brokers: Some(2), ..ClusterOptions::default() }, None).unwrap();
        assert_eq!(client_ports(&first), [7000, 7001]);
        assert_eq!(plan(ClusterOptions::default(), Some(&first)).unwrap(), first);
        assert_eq!(plan(ClusterOptions { port: Some(0), ..ClusterOptions::default() }, Some(&first)).unwrap(), first);
        assert!(plan(ClusterOptions { brokers: Some(3), ..ClusterOptions::default() }, Some(&first)).is_err());
        assert!(plan(ClusterOptions { port: Some(65_534), ..ClusterOptions::default() }, None).is_err());
    }

    #[test]
    fn what_may_be_a_copy_keeps_its_ports_unless_it_is_asked_for_free_ones() {
        let first =
            plan(ClusterOptions { port: Some(7000), brokers: Some(1), ..ClusterOptions::default() }, None).unwrap();
        for home in [Some("/elsewhere".into()), None] {
            let copy = ClusterFile { home, ..first.clone() };
            let ports =
                |port| client_ports(&plan(ClusterOptions { port, ..ClusterOptions::default() }, Some(&copy)).unwrap());
            assert_eq!([None, Some(0), Some(8000)].map(ports), [[7000], [0], [8000]]);
        }
    }

    #[test]
    fn settings_stay_until_they_are_unset() {
        let first =
            plan(ClusterOptions { settings: setting("num.partitions", "4"), ..ClusterOptions::default() }, None)
                .unwrap();
        let second = plan(
            ClusterOptions { settings: setting("log.retention.ms", "-1"), ..ClusterOptions::default() },
            Some(&first),
        )
        .unwrap();
        assert_eq!(Vec::from_iter(second.settings.keys()), ["log.retention.ms", "num.partitions"]);
        let third =
            plan(ClusterOptions { unset: vec!["log.retention.ms".into()], ..ClusterOptions::default() }, Some(&second));
        assert_eq!(third.unwrap(), first);
    }
}
