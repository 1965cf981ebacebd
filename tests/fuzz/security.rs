//! What a stranger sends to log in, and the keys and rules that an operator gives.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tercet_host::memory::runtime;
use tercet_security::sasl::scram::{Credential, ScramMechanism};
use tercet_security::sasl::server::{Credentials, Exchange, SaslServer, Step};
use tercet_security::sasl::{Mechanism, jaas};
use tercet_security::tls::TlsServer;
use tercet_security::tls::authority::{Authority, Claims, Keys};
use tercet_security::tls::principal::MappingRules;
use tercet_security::{SharedMap, User};
use tercet_settings::Overrides;

use crate::engine::{fuzz, fuzz_text, host_with, kind_of};

const PASSWORD: &str = "hunter2";
const CLAIMS: &str = r#"{"sub":"ann","iat":1767225600,"exp":1767229200.5,"nbf":1,"scope":["a"],"aud":"kafka"}"#;

fn settings(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn bearer(header: &str, claims: &str) -> String {
    let [header, claims] = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    format!("n,,\x01auth=Bearer {header}.{claims}.\x01\x01")
}

/// An input is a mechanism's name and then its messages, a line each. No mutant logs in without the password.
#[test]
fn login() {
    let runtime = runtime().unwrap();
    let (_paused_clock, host, user) = (runtime.enter(), host_with(&[]), User::new("ann", PASSWORD));
    let stored = ScramMechanism::BOTH.map(|it| Credential::of_password(it, &user.password, b"salt"));
    let scram = SharedMap::from_iter([(user.name.clone(), stored.into())]);
    let credentials = Credentials { scram: &scram, tokens: &SharedMap::default(), token_key: None };
    let all = settings(&[("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER")]);
    let server = SaslServer::new(&all, &[user], &host).unwrap();
    let log_in = |text: &str| {
        let mut lines = text.split('\n');
        let Some(mechanism) = lines.next().and_then(Mechanism::named) else { return String::new() };
        let (mut exchange, mut nonce) = (Exchange::Begun(mechanism), String::new());
        for message in lines {
            match server.step(exchange, message.replace('#', &nonce).as_bytes(), &credentials, &host) {
                Ok(Step::Challenge(challenge, next)) => {
                    nonce = String::from_utf8_lossy(&challenge).split(',').next().unwrap().to_owned();
                    exchange = next;
                }
                Ok(Step::Done(..)) => {
                    assert!(mechanism == Mechanism::OauthBearer || text.contains(PASSWORD));
                    return format!("in by {}", mechanism.name());
                }
                Err(rejection) => return kind_of(rejection.reason),
            }
        }
        String::new()
    };
    let token = |header: &str, claims: &str| format!("OAUTHBEARER\n{}\n\x01", bearer(header, claims));
    let seeds = [
        "PLAIN\nann\0ann\0hunter2",
        &format!("SCRAM-SHA-256\nn,a=ann,n=ann,r=abc\nc=bixhPWFubiw=,#,p={}=", "A".repeat(43)),
        "SCRAM-SHA-512\nn,,n=a=2Cb=3D,r=abc,tokenauth=true\nc=biws,#,x=y,p=AAAA",
        &token(r#"{"alg":"none"}"#, CLAIMS),
    ];
    assert_eq!([seeds[0], seeds[3]].map(log_in), ["in by PLAIN", "in by OAUTHBEARER"]);
    assert_eq!(log_in(seeds[1]), kind_of("the password is wrong"));
    fuzz_text("login", 10_000, &seeds, log_in);
    fuzz_text("claims", 5000, &[CLAIMS], |claims| log_in(&token(r#"{"alg":"none"}"#, claims)));
}

#[test]
fn token_keys() {
    let runtime = runtime().unwrap();
    let _paused_clock = runtime.enter();
    let asked =
        settings(&[("sasl.enabled.mechanisms", "OAUTHBEARER"), ("sasl.oauthbearer.jwks.endpoint.url", "file:/keys")]);
    let credentials = Credentials { scram: &SharedMap::default(), tokens: &SharedMap::default(), token_key: None };
    let keys = r#"{"keys":[{"kty":"RSA","kid":"k","n":"AQAB","e":"AQAB"},{"kty":"EC","kid":"k","x":"AQ","y":"AQ"}]}"#;
    fuzz_text("token_keys", 2000, &[keys], |keys| {
        let host = host_with(&[("/keys", keys.as_bytes())]);
        SaslServer::new(&asked, &[], &host).map_or_else(kind_of, |server| {
            for algorithm in ["RS256", "PS512", "ES256", "EdDSA"] {
                let message =
                    bearer(&format!(r#"{{"alg":"{algorithm}","kid":"k"}}"#), CLAIMS).replace(".\x01", ".AQ\x01");
                let step =
                    server.step(Exchange::Begun(Mechanism::OauthBearer), message.as_bytes(), &credentials, &host);
                assert!(!matches!(step, Ok(Step::Done(..))));
            }
            String::new()
        })
    });
}

#[test]
fn key_store() {
    let runtime = runtime().unwrap();
    let (_paused_clock, host) = (runtime.enter(), host_with(&[]));
    let authority = Authority::new(Keys::Seeded, &host).unwrap();
    let claims = Claims::new("CN=broker".into(), vec!["broker".into()], &host);
    let identity = authority.issue(claims, Keys::Seeded, &host).unwrap();
    let pem = [identity.key.reveal(), &identity.certificate].concat();
    let pkcs12 = [0x30, 0x82, 0, 20, 2, 1, 3, 0x30, 15, 6, 9, 42, 134, 72, 134, 247, 13, 1, 7, 1, 0xa0, 2, 4, 0];
    let asked = settings(&[("ssl.keystore.location", "/store"), ("ssl.truststore.location", "/store")]);
    let open = |store: &[u8]| {
        TlsServer::new(&asked, &host_with(&[("/store", store)])).map_or_else(kind_of, |_| "read".to_owned())
    };
    assert_eq!(open(pem.as_bytes()), "read");
    fuzz("key_store", 300, vec![pem.into(), pkcs12.into()], open);
}

#[test]
fn jaas_line() {
    let line = r#"org.a.PlainLoginModule required username="a\"b" password='c\101' user_x=y;"#;
    assert_eq!(jaas::parse("sasl.jaas.config", line).unwrap().len(), 3);
    fuzz_text("jaas_line", 500, &[line], |line| {
        jaas::parse("sasl.jaas.config", line).map_or_else(kind_of, |options| options.len().to_string())
    });
}

/// An input is the rules, and on a second line a certificate's subject.
#[test]
fn principal_rules() {
    let seed = "RULE:^CN=(.*?),OU=(\\w+)\\/.*$/$1@$2\\$/L, RULE:^.*[Cc]N=([a-z]*).*$/$1/U, DEFAULT\nCN=ann,OU=a/b";
    fuzz_text("principal_rules", 1000, &[seed], |text| {
        let (rules, subject) = text.split_once('\n').unwrap_or((text, ""));
        let name = rules.parse::<MappingRules>().map_err(kind_of).map(|rules| rules.name_of(subject).is_ok());
        format!("{name:?}")
    });
}
