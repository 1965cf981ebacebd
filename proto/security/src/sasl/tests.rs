//! A client against a server, with no network.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use tercet_host::Host;
use tercet_host::disk::Open;
use tercet_host::memory::World;
use tercet_settings::Overrides;

use super::client::SaslClient;
use super::scram::{Credential, ScramMechanism};
use super::server::{Credentials, Exchange, Identity, Rejection, SaslServer, Step};
use super::{Mechanism, jaas};
use crate::{SharedMap, User};

const ALL: (&str, &str) = ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER");

fn host() -> Host {
    let world = World::new(1);
    world.host("here", world.disk())
}

fn settings(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn write(host: &Host, path: &str, text: &str) {
    host.disk().open(path.as_ref(), Open::Truncate).unwrap().write_at(0, text.as_bytes()).unwrap();
}

fn log_in(host: &Host, server: &[(&str, &str)], client: &[(&str, &str)]) -> Result<Identity, Rejection> {
    let user = User::new("a,=b", "hunter2");
    let credentials = ScramMechanism::BOTH.map(|it| Credential::of_password(it, &user.password, b"salt"));
    let scram = SharedMap::from_iter([(user.name.clone(), credentials.into())]);
    let credentials = Credentials { scram: &scram, tokens: &SharedMap::default(), token_key: None };
    let server = SaslServer::new(&settings(server), &[user], host).unwrap();
    let client = SaslClient::new(&settings(client), host).unwrap();
    let ((mut message, mut expected), mut exchange) = (client.first(host), Exchange::Begun(client.mechanism));
    loop {
        match server.step(exchange, message.as_bytes(), &credentials, host)? {
            Step::Done(last, identity) => {
                assert!(client.next(expected, &last).unwrap().is_none());
                return Ok(identity);
            }
            Step::Challenge(challenge, next) => {
                ((message, expected), exchange) = (client.next(expected, &challenge).unwrap().unwrap(), next);
            }
        }
    }
}

#[test]
fn a_password_lets_in_only_its_user_and_shows_in_no_rejection() {
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let with = |user, password| {
            let line = jaas::line(Mechanism::Plain, &[("username", user), ("password", password)]);
            log_in(&host(), &[ALL], &[("sasl.mechanism", mechanism), ("sasl.jaas.config", &line)])
        };
        assert_eq!(with("a,=b", "hunter2"), Ok(Identity::of("a,=b")));
        assert_eq!(with("a,=b", "hunter").unwrap_err().reason, "the password is wrong");
        assert_eq!(with("nobody", "hunter2").unwrap_err().user.as_deref(), Some("nobody"));
        assert_eq!(with("hunter2", "a,=b").unwrap_err().user, None);
    }
}

#[test]
fn a_signed_token_is_judged_by_its_key_and_its_claims() {
    let host = host();
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    let [ours, other] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
    write(&host, "/keys", &json!({"keys": [{"kid": "k", "x": encode(ours.public_key().as_ref())}]}).to_string());
    let server = [
        ALL,
        ("sasl.oauthbearer.jwks.endpoint.url", "file:/keys"),
        ("oauthbearer.sasl.oauthbearer.expected.audience", "kafka"),
    ];
    let now = host.wall_ms() / 1000;
    let judged = |algorithm: &str, key: &Ed25519KeyPair, (name, value): (&str, Value)| {
        let mut claims = json!({"sub": "bob", "iat": now, "exp": now + 60, "aud": ["x", "kafka"]});
        claims[name] = value;
        let signed =
            [json!({"alg": algorithm, "kid": "k"}), claims].map(|it| encode(it.to_string().as_bytes())).join(".");
        write(&host, "/jwt", &format!("{signed}.{}\n", encode(key.sign(signed.as_bytes()).as_ref())));
        let client = [
            ("sasl.mechanism", "OAUTHBEARER"),
            ("sasl.jaas.config", "a.B required;"),
            ("sasl.oauthbearer.token.endpoint.url", "file:///jwt"),
        ];
        log_in(&host, &server, &client).map_or_else(|rejection| rejection.reason, |identity| identity.name)
    };
    let usual = || ("iss", json!("me"));
    assert_eq!(judged("EdDSA", &ours, usual()), "bob");
    assert_eq!(judged("EdDSA", &other, usual()), "no key in /keys has signed its token");
    assert_eq!(judged("HS256", &ours, usual()), "no key in /keys has signed its token");
    assert_eq!(judged("none", &ours, usual()), "its token is not signed");
    assert_eq!(judged("EdDSA", &ours, ("exp", json!(now - 1))), "its token has expired");
    assert_eq!(judged("EdDSA", &ours, ("nbf", json!(now + 50))), "its token is not valid yet");
    assert!(judged("EdDSA", &ours, ("aud", json!("x"))).contains("audience"));
}

#[test]
fn a_validator_that_is_not_built_does_not_become_the_unsigned_one() {
    let asked = settings(&[ALL, ("oauthbearer.sasl.server.callback.handler.class", "com.acme.Validator")]);
    let user = User::new("a", "b");
    assert!(SaslServer::new(&asked, &[user], &host()).err().unwrap().contains("asks for signed tokens"));
}
