//! From flags, variables and a file, to the node that is to run.

use std::path::PathBuf;

use tercet_api::Error;
use tercet_host::Address;
use tercet_ids::{BrokerId, ControllerId, Uuid};
use tercet_process::cluster_file::rpc_endpoint;
use tercet_process::voters::Voters;
use tercet_process::{ClusterDir, voters};
use tercet_proto::launch::{BrokerConfig, ControllerConfig, Endpoint};
use tercet_proto::node::{Faults, NodeId};
use tercet_security::{Protocol, User};
use tercet_settings::StaticSettings;
use tercet_supervisor::security::SecuritySpec;

use super::given::Given;
use super::listeners::{Listener, is_wildcard};
use super::{BrokerArgs, NodeArgs, listeners};

const PORT_DEFAULT: u16 = 9092;
/// A day and not Kafka's minute, so that hosts can be started in any order and at leisure.
const REGISTRATION_WAIT: (&str, &str) = ("initial.broker.registration.timeout.ms", "86400000");

/// What both roles need.
struct Place {
    id: i32,
    controllers: Voters,
    cluster_id: Option<Uuid>,
    settings: StaticSettings,
    users: Vec<User>,
}

/// Its port for other nodes is left at 0.
pub(super) fn broker(args: &BrokerArgs, given: &Given, dir: &ClusterDir) -> Result<BrokerConfig, Error> {
    let Place { id, controllers, cluster_id, mut settings, users } = place("broker", &args.node, given)?;
    settings.overrides.entry(REGISTRATION_WAIT.0.into()).or_insert(REGISTRATION_WAIT.1.into());
    let (id, spans_hosts) = (BrokerId(id), voters::span_hosts(&controllers));
    let mut others = listeners::read(given)?.0.into_iter();
    let main = main_listener(args, others.next(), spans_hosts);
    let client = endpoint(&main);
    if spans_hosts && client.advertise.is_loopback() {
        return Err(Error::invalid(
            "other hosts need a name for this broker; give --advertise, or put one first in advertised.listeners",
        ));
    }
    let at = |address: &Address| Address::new(&address.host, 0);
    let beyond = Endpoint::plain(at(&client.listen), at(&client.advertise));
    Ok(BrokerConfig {
        id,
        cluster_id,
        journal: Some(dir.notes_of(NodeId::Broker(id))),
        trace_dir: None,
        log_root: absolute(
            given.or(args.node.data_dir.clone(), "log.dirs", one_dir)?.or(given.get("log.dir", one_dir)?),
        )?
        .unwrap_or_else(|| dir.data_of(NodeId::Broker(id))),
        client,
        main_listener: main.name.clone(),
        other_listeners: others.map(|other| (other.name.clone(), endpoint(&other))).collect(),
        adapts_address: false,
        rpc: if spans_hosts { beyond } else { rpc_endpoint(0) },
        controllers,
        settings,
        faults: Faults::default(),
        users,
        commands: None,
    })
}

pub(super) fn controller(args: &NodeArgs, given: &Given, dir: &ClusterDir) -> Result<ControllerConfig, Error> {
    let Place { id, controllers, cluster_id, settings, users } = place("controller", args, given)?;
    let id = ControllerId(id);
    let missing = || Error::unknown(format!("the list of controllers has no id {id}"), controllers.keys());
    let own = controllers.get(&id).ok_or_else(missing)?;
    let listener = listeners::read(given)?.1.into_iter().next().map(|listener| listener.listen);
    let mut listen = listener.unwrap_or_else(|| Address::new("0.0.0.0", own.port));
    if !voters::span_hosts(&controllers) {
        // With no token, it must stay off the network.
        listen = own.clone();
    } else if let Some(ip) = args.listen {
        listen.host = ip.to_string();
    }
    let log_root = given.get("log.dirs", one_dir)?.or(given.get("log.dir", one_dir)?);
    let shares_log_root = given.list("process.roles").len() > 1;
    let in_log_root = log_root.map(|root| if shares_log_root { root.join("controller") } else { root });
    let data = absolute(given.or(args.data_dir.clone(), "metadata.log.dir", one_dir)?.or(in_log_root))?;
    let dir = data.unwrap_or_else(|| dir.data_of(NodeId::Controller(id)));
    Ok(ControllerConfig {
        id,
        is_vouched_for: false,
        has_run_before: false,
        cluster_id,
        dir,
        listen,
        controllers,
        settings,
        users,
        has_token: false,
        first_producer_id: 0,
    })
}

fn place(role: &str, args: &NodeArgs, given: &Given) -> Result<Place, Error> {
    let roles = given.list("process.roles");
    if !roles.is_empty() && !roles.contains(&role) {
        return Err(Error::invalid(format!("process.roles does not have {role}; add it, or run the other command")));
    }
    let number = |text: &str| text.parse().ok().filter(|&id: &i32| id >= 0).ok_or("write a number from 0 up");
    let id = given.or(given.or(args.id, "node.id", number)?, "broker.id", number)?;
    let id = id.ok_or_else(|| Error::invalid("the node has no id; give --id, node.id or KAFKA_NODE_ID"))?;

    let mut controllers = given.or(args.controllers.clone(), "controller.quorum.voters", voters::parse)?;
    // As in the files that Kafka ships, which are for one node. A broker need not know that controller's id.
    const BOOTSTRAP: &str = "controller.quorum.bootstrap.servers";
    let is_bootstrapped = controllers.is_none() && given.list(BOOTSTRAP).len() == 1;
    if is_bootstrapped {
        controllers = given.or(controllers, BOOTSTRAP, |address| voters::parse(&format!("{id}@{address}")))?;
    }
    let controllers = controllers.ok_or_else(|| {
        Error::invalid(
            "the node has no list of controllers; give --controllers, controller.quorum.voters or \
             KAFKA_CONTROLLER_QUORUM_VOTERS, as in 1@localhost:9191",
        )
    })?;

    let count = |text: &str| text.parse().ok().filter(|&count: &u16| count > 0).ok_or("write a number from 1 up");
    let usual = StaticSettings::default();
    let single_broker = (is_bootstrapped || (roles.len() > 1 && controllers.len() == 1)).then_some(1);
    let brokers = given.or(args.brokers, "tercet.brokers", count)?.or(single_broker).unwrap_or(usual.brokers);
    let settings = args.settings.over(StaticSettings { brokers, overrides: given.settings.clone(), ..usual })?;
    let spec = SecuritySpec { users: args.user.clone(), ..SecuritySpec::default() };
    let user = |(name, password): (&str, Option<&str>)| {
        let missing = || format!("every node must know the password of {name}; write {name}:PASSWORD");
        password.map(|password| User::new(name, password)).ok_or_else(missing)
    };
    let users = spec.named_users().and_then(|all| all.into_iter().map(user).collect()).map_err(Error::invalid)?;
    Ok(Place { id, controllers, cluster_id: given.or(args.cluster_id, "cluster.id", str::parse)?, settings, users })
}

fn main_listener(args: &BrokerArgs, given: Option<Listener>, spans_hosts: bool) -> Listener {
    let listen = Address::new(if spans_hosts { "0.0.0.0" } else { "localhost" }, PORT_DEFAULT);
    let mut main = given.unwrap_or(Listener {
        name: Protocol::Plaintext.to_string(),
        protocol: Protocol::Plaintext,
        listen,
        advertise: None,
    });
    main.listen.host = args.node.listen.map_or(main.listen.host, |ip| ip.to_string());
    if let Some(port) = args.port {
        main.listen.port = port;
        main.advertise.iter_mut().for_each(|advertise| advertise.port = port);
    }
    if let Some(host) = &args.advertise {
        main.advertise = Some(Address::new(host, main.advertise.as_ref().unwrap_or(&main.listen).port));
    }
    main
}

fn endpoint(Listener { protocol, listen, advertise, .. }: &Listener) -> Endpoint {
    let told = advertise.as_ref().unwrap_or(listen);
    let is_vague = is_wildcard(told) || (advertise.is_none() && told.host == "localhost");
    Endpoint {
        protocol: *protocol,
        listen: listen.clone(),
        advertise: if is_vague { Address::new("127.0.0.1", told.port) } else { told.clone() },
    }
}

fn one_dir(text: &str) -> Result<PathBuf, &'static str> {
    if text.contains(',') { Err("a node has one directory here; name only one") } else { Ok(text.into()) }
}

fn absolute(path: Option<PathBuf>) -> Result<Option<PathBuf>, Error> {
    path.map(|path| Ok(ClusterDir::choose(Some(path))?.path().to_owned())).transpose()
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    const PLACED: &str = "node.id=2 controller.quorum.voters=1@c1:9191";

    fn planned(flags: &str, properties: &str) -> Result<BrokerConfig, Error> {
        let command = BrokerArgs::augment_args(clap::Command::new("broker").no_binary_name(true));
        let args = BrokerArgs::from_arg_matches(&command.get_matches_from(flags.split_whitespace())).unwrap();
        let mut given = Given::default();
        for (name, value) in properties.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            given.add(name.into(), value, "FILE");
        }
        broker(&args, &given.checked()?, &ClusterDir::choose(Some("/d".into()))?)
    }

    fn shown(endpoint: &Endpoint) -> String {
        format!("{} as {}", endpoint.listen, endpoint.advertise)
    }

    #[test]
    fn the_listener_between_brokers_is_the_main_one_and_flags_outrank_it() {
        let properties = format!(
            "{PLACED} listeners=outside://0.0.0.0:9092,INSIDE://0.0.0.0:29092 inter.broker.listener.name=INSIDE \
             advertised.listeners=OUTSIDE://localhost:9093,INSIDE://kafka-2:29092 log.dirs=/data"
        );
        let config = planned("", &properties).unwrap();
        assert_eq!(shown(&config.client), "0.0.0.0:29092 as kafka-2:29092");
        assert_eq!(shown(&config.other_listeners["OUTSIDE"]), "0.0.0.0:9092 as localhost:9093");
        assert_eq!((config.rpc.advertise.host.as_str(), config.log_root), ("kafka-2", "/data".into()));
        let config = planned("--id 5 --port 7 --advertise b --data-dir /e", &properties).unwrap();
        assert_eq!((config.id.0, shown(&config.client), config.log_root), (5, "0.0.0.0:7 as b:7".into(), "/e".into()));
    }

    #[test]
    fn a_mistake_names_its_cause() {
        for (mistake, said) in [
            ("", "give --advertise"),
            ("node.id=two", "FILE: node.id cannot be \"two\""),
            ("node.id=", "has no id"),
            ("process.roles=controller", "does not have broker"),
            ("listeners=9092", "NAME://HOST:PORT"),
            ("listeners=A://b:1,a://b:2", "A is there twice"),
            ("listeners=A://b:1 listener.security.protocol.map=A:TLS", "SASL_SSL"),
            ("listeners=A://b:1 advertised.listeners=B://b:1", "has B, but listeners does not"),
            ("listeners=A://b:1 log.dirs=/a,/b", "one directory"),
            ("num.partitions=many", "FILE: Invalid value many"),
        ] {
            let message = planned("", &format!("{PLACED} {mistake}")).unwrap_err().message;
            assert!(message.contains(said), "{mistake}: {message}");
        }
    }
}
