//! A client against a server, over a stream in memory.

use tercet_host::Host;
use tercet_host::disk::Open;
use tercet_host::memory::{self, World};
use tercet_settings::Overrides;
use tokio::io::AsyncWriteExt;

use super::authority::{Authority, Claims, Identity, Keys, subject_for, trust_store};
use super::{TlsClient, TlsServer, explain};

struct Setup {
    host: Host,
    authority: Authority,
    server: Overrides,
    client: Overrides,
}

impl Setup {
    fn issue(&self, user: &str) -> Identity {
        let claims = Claims::new(subject_for(user).unwrap(), vec!["broker".into()], &self.host);
        self.authority.issue(claims, Keys::Live, &self.host).unwrap()
    }

    fn keep_in_file(&mut self, content: &[u8]) {
        self.host.disk().open("/store".as_ref(), Open::Truncate).unwrap().write_at(0, content).unwrap();
        self.server.retain(|name, _| !name.starts_with("ssl.keystore."));
        self.server.insert("ssl.keystore.location".into(), "/store".into());
    }
}

/// The client's name, or what either side says has failed.
fn connect(change: impl FnOnce(&mut Setup)) -> String {
    memory::runtime().unwrap().block_on(async {
        let world = World::new(1);
        let host = world.host("here", world.disk());
        let authority = Authority::new(Keys::Seeded, &host).unwrap();
        let trust = trust_store(&authority.0.certificate);
        let mut setup = Setup { host: host.clone(), authority, server: trust.clone(), client: trust };
        setup.server.extend(setup.issue("broker").key_store());
        setup.server.insert("ssl.client.auth".into(), "required".into());
        setup.client.extend(setup.issue("cn=carol, OU=R\\,D, o=Acme").key_store());
        change(&mut setup);
        let server = match TlsServer::new(&setup.server, &host) {
            Ok(server) => server,
            Err(problem) => return problem,
        };
        let (near, far) = tokio::io::duplex(1 << 16);
        let client = TlsClient::new(&setup.client, &host).unwrap();
        let calling = async {
            let mut stream = client.connect(Box::new(near), "broker").await?;
            stream.flush().await.map(|()| stream)
        };
        let serving = server.accept(super::buffered(Box::new(far)));
        match tokio::join!(calling, serving) {
            (Ok(_), Ok((_, name))) => name.unwrap_or(Ok("nobody".into())).unwrap_or_else(|problem| problem),
            (Err(error), _) => format!("client: {}", explain(&error).unwrap()),
            (_, Err(error)) => format!("server: {}", explain(&error).unwrap()),
        }
    })
}

const CAROL: &str = r"CN=carol,OU=R\,D,O=Acme";

#[test]
fn a_subject_is_written_as_java_writes_it_in_both_versions() {
    assert_eq!(subject_for("cn=carol, OU=R\\,D, o=Acme").unwrap(), CAROL);
    for version in ["TLSv1.2", "TLSv1.3"] {
        assert_eq!(connect(|it| _ = it.client.insert("ssl.enabled.protocols".into(), version.into())), CAROL);
    }
}

#[test]
fn each_flaw_is_named() {
    let serve = |change: fn(&mut Claims)| {
        connect(|it| {
            let mut claims = Claims::new("CN=broker".into(), vec!["broker".into()], &it.host);
            change(&mut claims);
            it.server.extend(it.authority.issue(claims, Keys::Seeded, &it.host).unwrap().key_store());
        })
    };
    assert_eq!(serve(|it| it.hosts[0] = "other".into()), "client: its certificate is not for broker");
    assert_eq!(
        serve(|it| it.valid_ms.end = it.valid_ms.start + 1000),
        "client: its certificate expired at 2025-12-31T00:00:01Z"
    );
    let foreign =
        connect(|it| it.client.extend(trust_store(&Authority::new(Keys::Live, &it.host).unwrap().0.certificate)));
    assert_eq!(foreign, "client: its certificate is from no CA in the trust store");
    let unnamed = |it: &mut Setup| it.client.retain(|name, _| !name.starts_with("ssl.keystore."));
    assert_eq!(connect(unnamed), "server: it sent no certificate, and ssl.client.auth is required");
    let requested = connect(|it| {
        unnamed(it);
        it.server.insert("ssl.client.auth".into(), "requested".into());
    });
    assert_eq!(requested, "nobody");
}

#[test]
fn a_pem_file_is_read_however_it_was_saved() {
    let ways: [fn(String) -> String; 3] =
        [|it| format!("\u{feff}Bag Attributes\n{}", it.replace('\n', "\r\n")), |it| it.replace('\n', " "), |it| it];
    for save in ways {
        let outcome = connect(|it| {
            let Identity { certificate, key } = it.issue("broker");
            it.keep_in_file(save(certificate + key.reveal()).as_bytes());
        });
        assert_eq!(outcome, CAROL);
    }
}

#[test]
fn a_store_that_cannot_be_used_says_why() {
    assert!(connect(|it| it.keep_in_file(&[0xfe, 0xed, 0xfe, 0xed, 0])).contains("keytool -importkeystore"));
    assert!(connect(|it| it.keep_in_file(b"hello")).contains("neither PEM nor PKCS#12"));
    assert!(connect(|it| it.keep_in_file(&[0x30, 0x82, 1, 1])).contains("check ssl.keystore.password"));
    assert!(connect(|it| it.keep_in_file(it.issue("a").certificate.as_bytes())).contains("no private key"));
    let mixed = connect(|it| it.keep_in_file((it.issue("a").certificate + it.issue("b").key.reveal()).as_bytes()));
    assert!(mixed.contains("is not for its key"), "{mixed}");
}
