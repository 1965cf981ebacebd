//! A secured cluster has no way in without credentials, and shows its secrets to nobody.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use tercet_host::live::{self, Ports};
use tercet_proto::rpc;
use tercet_proto::rules::HostHitsRequest;

use crate::support::{Http, LiveCluster, Outcome, PATIENCE, Sandbox, eventually, files_under, pids};

const CANARY: &str = "canary";

#[test]
fn no_secret_is_shown_or_stored_for_others() {
    let sandbox = Sandbox::new();
    let flags =
        "--tls --sasl --acls --user admin:canary1 --user shop:canary2 --set delegation.token.secret.key=canary3";
    let summary = sandbox.run(&format!("up --detach --port 0 --json {flags}")).json();
    let (http, token) = (Http::of(&summary), summary["token"].as_str().unwrap());
    let wrong = sandbox.run("client-config --user shop").ok().replace("canary2", "canary4");
    fs::write(sandbox.root().join("wrong"), wrong).unwrap();
    fs::write(sandbox.root().join("broken"), "security.protocol=SASL_SSL\nsasl.jaas.config=a b password=\"canary5")
        .unwrap();

    let mut shown = String::new();
    for (line, code) in [
        ("topics --list --command-config wrong", 1),
        ("topics --list --command-config broken", 1),
        ("configs --alter --user late --add-config SCRAM-SHA-256=[password=canary6]", 0),
        ("configs --alter --user late --add-config SCRAM-SHA-256=[pasword=canary7]", 1),
        ("load orders --user shop", 1),
        ("configs --describe --all --broker 1", 0),
        ("configs --describe --entity-type users", 0),
        ("status --json", 0),
        ("events --json", 0),
        ("trace --all --json", 0),
        ("clients --json", 0),
    ] {
        let ran = sandbox.run(line);
        assert_eq!(ran.code, code, "{line}: {ran:?}");
        shown += &(ran.stdout + &ran.stderr);
    }
    shown += &http.scrape_with(token);
    for pid in pids(&summary).into_iter().chain(summary["pid"].as_u64()) {
        shown += &fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    }
    let secrets = [CANARY, "PRIVATE KEY", token];
    let leak = shown.lines().find(|line| secrets.iter().any(|secret| line.contains(secret)));
    assert_eq!(leak, None);

    for (path, content) in files_under(&sandbox.dir) {
        if secrets.iter().any(|secret| String::from_utf8_lossy(&content).contains(secret)) {
            assert!(!path.starts_with("logs"), "{path:?}");
            assert_eq!(sandbox.dir.join(&path).metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    }
}

#[test]
fn every_port_wants_credentials_on_loopback() {
    let cluster = LiveCluster::start("--sasl --brokers 1 --controllers 1");
    let (http, token) = (Http::to(&cluster), cluster.summary["token"].as_str().unwrap());
    for request in ["GET /v1/status", "GET /v1/client-config", "GET /metrics", "POST /v1/shutdown"] {
        assert_eq!(http.send(request, "").0, 401, "{request}");
    }
    let elsewhere = Sandbox::new();
    let listing = format!("topics --list --bootstrap-server {} --command-config brief", cluster.bootstrap());
    fs::write(elsewhere.root().join("brief"), "default.api.timeout.ms=200").unwrap();
    assert_eq!(elsewhere.run(&listing).code, 1);
    assert!(cluster.run("events").ok().contains("without logging in"));

    let file: serde_json::Value =
        serde_json::from_slice(&fs::read(cluster.sandbox.dir.join("cluster.json")).unwrap()).unwrap();
    for kind in ["brokers", "controllers"] {
        let address = format!("127.0.0.1:{}", file[kind]["1"]["rpc_port"]).parse().unwrap();
        let refusal = |token| {
            live::runtime().unwrap().block_on(async {
                let answer =
                    rpc::call(&live::host_with_token(Ports::Exclusive, token), &address, &HostHitsRequest {}, PATIENCE)
                        .await;
                answer.err().is_some_and(|error| error.to_string().contains("token"))
            })
        };
        assert_eq!([None, Some("another token"), Some(token)].map(refusal), [true, true, false], "{kind}");
    }
}

#[test]
fn a_stranger_gets_little_memory() {
    let cluster = LiveCluster::start("--sasl --brokers 1 --controllers 1");
    let mut stream = TcpStream::connect(cluster.bootstrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(&(600_u32 << 10).to_be_bytes()).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    eventually("it is told why", || cluster.run("events").ok().contains("524288"));
}

#[test]
fn the_control_api_can_speak_tls() {
    let cluster = LiveCluster::start("--sasl --control-tls --brokers 1 --controllers 1");
    let address = cluster.summary["control"].as_str().unwrap().strip_prefix("https://").unwrap();
    assert!(cluster.run("status").ok().contains("is healthy"));
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET /v1/status HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    let _ = stream.read_to_end(&mut answer);
    assert!(!answer.starts_with(b"HTTP"));
}

#[test]
fn nodes_started_by_hand_are_secured_by_kafkas_settings() {
    let sandbox = Sandbox::new();
    let [client, quorum] =
        [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap());
    let settings = format!(
        "node.id=1\ncontroller.quorum.voters=1@{quorum}\nlisteners=SASL_PLAINTEXT://{client},CONTROLLER://{quorum}\n\
         sasl.enabled.mechanisms=SCRAM-SHA-512\nauthorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n\
         super.users=User:admin\n"
    );
    fs::write(sandbox.root().join("server.properties"), settings).unwrap();
    sandbox.run("broker server.properties").fails(2, &["TERCET_TOKEN"]);
    let _nodes = ["controller", "broker"].map(|role| {
        let mut command =
            sandbox.command(&format!("{role} server.properties --brokers 1 --user admin:a --user shop:b"));
        command.env("TERCET_TOKEN", "a-token-that-is-long-enough").stdout(std::process::Stdio::null());
        crate::support::Process(command.stderr(std::process::Stdio::null()).spawn().unwrap())
    });
    let create = |user: &str, password: &str| {
        let login = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=\
             org.apache.kafka.common.security.scram.ScramLoginModule required username={user} password={password};"
        );
        fs::write(sandbox.root().join("login"), login).unwrap();
        sandbox.run(&format!("topics --create --topic orders --bootstrap-server {client} --command-config login"))
    };
    eventually("the super user makes a topic", || create("admin", "a").code == 0);
    assert!(create("shop", "b").stdout.contains("Authorization failed"));
    assert!(create("admin", "b").stdout.contains("invalid credentials"));
}

#[test]
fn a_program_gets_only_its_own_password() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("exec --sasl --brokers 1 --controllers 1 --as shop -- env");
    let printed = command.env("TERCET_USERS", "admin:canary\nshop:own").output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.contains("KAFKA_SASL_PASSWORD=own\n") && !printed.contains(CANARY), "{printed}");
}

#[test]
fn a_dropped_user_loses_its_tokens() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0 --sasl --brokers 1 --controllers 1 --user admin --user shop").ok();
    sandbox.run("delegation-tokens --create --max-life-time-period -1 --owner-principal User:shop").ok();
    let has_token = || sandbox.run("delegation-tokens --describe").ok().contains("User:shop");
    eventually("it has one", has_token);
    sandbox.run("down").ok();
    sandbox.run("up --detach --user admin").ok();
    eventually("it has none", || !has_token());
}

#[test]
fn no_setting_shuts_out_tercets_own_commands() {
    let (sandbox, other) = (Sandbox::new(), LiveCluster::start("--mtls --brokers 1 --controllers 1"));
    let listeners = "--set listeners=PLAINTEXT://:0,SASL_SSL://:0";
    sandbox.run(&format!("exec --acls --user admin {listeners} -- true")).fails(2, &["put SASL_SSL first"]);
    let rules = "--set ssl.principal.mapping.rules=RULE:^CN=(.*),OU=Services$/$1/";
    sandbox.run(&format!("exec --mtls --acls --user CN=a,OU=Services {rules} --topic orders -- true")).ok();

    sandbox.run("up --detach --port 0 --tls --sasl --brokers 1 --controllers 1").ok();
    let alter = |setting: &str| sandbox.run(&format!("configs --alter --broker 1 --add-config {setting}"));
    let foreign = other.sandbox.dir.join("security/user-admin.pem");
    alter(&format!("listener.name.sasl_ssl.ssl.keystore.location={}", foreign.display()))
        .fails(1, &["shut out", "no CA"]);
    alter("listener.name.sasl_ssl.sasl.enabled.mechanisms=SCRAM-SHA-256").fails(1, &["log in with PLAIN"]);
    alter("listener.name.typo.ssl.keystore.type=PEM").fails(1, &["choose from sasl_ssl"]);
    alter("listener.name.sasl_ssl.ssl.keystore.password=canary").ok();
    let described = sandbox.run("configs --describe --broker 1").ok();
    assert!(described.contains("listener.name.sasl_ssl.ssl.keystore.password=null sensitive=true"), "{described}");
}
