//! The broker settings of TLS, SASL, ACLs and quotas that Tercet obeys.

use super::INT_MAX;
use crate::STANDARD_AUTHORIZER;
use crate::Type::{Boolean, Class, Int, List, Long, Password, String};
use crate::definition::Definition as Row;
use crate::definition::Valid::OneOf;

pub(super) static SECURITY: &[Row] = &[
    Row::new("authorizer.class.name", String, "Kafka's StandardAuthorizer, to enforce ACLs.")
        .default("")
        .valid(OneOf(&["", STANDARD_AUTHORIZER])),
    Row::new("allow.everyone.if.no.acl.found", Boolean, "Whether a resource that no ACL names is open to all.")
        .internal(),
    Row::new("super.users", String, "Principals that ACLs do not bind, with semicolons between them.").internal(),
    Row::new("connection.failed.authentication.delay.ms", Int, "How long a failed login waits for its answer.")
        .default("100")
        .at_least(0),
    Row::new("connections.max.reauth.ms", Long, "How long a login lasts; 0 for ever.").default("0"),
    Row::new("delegation.token.expiry.check.interval.ms", Long, "How often expired delegation tokens are removed.")
        .default("3600000")
        .at_least(1),
    Row::new("delegation.token.expiry.time.ms", Long, "How long a delegation token lasts unless it is renewed.")
        .default("86400000")
        .at_least(1),
    Row::new("delegation.token.max.lifetime.ms", Long, "How long a delegation token lasts at most.")
        .default("604800000")
        .at_least(1),
    Row::new("delegation.token.secret.key", Password, "Turns delegation tokens on. All brokers need the same."),
    Row::new("sasl.enabled.mechanisms", List, "Any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER.")
        .default("GSSAPI")
        .dynamic(),
    Row::new("sasl.jaas.config", Password, "PLAIN's users, or the options for unsigned tokens.").dynamic(),
    Row::new("sasl.oauthbearer.clock.skew.seconds", Int, "How far a signed token's times may be off.").default("30"),
    Row::new("sasl.oauthbearer.expected.audience", List, "A signed token must name one of these.").default(""),
    Row::new("sasl.oauthbearer.expected.issuer", String, "A signed token must name this issuer."),
    Row::new("sasl.oauthbearer.jwks.endpoint.url", String, "The keys that sign tokens, as file:PATH."),
    Row::new("sasl.oauthbearer.sub.claim.name", String, "The claim of a signed token that names the user.")
        .default("sub"),
    Row::new(
        "sasl.server.callback.handler.class",
        Class,
        "For OAUTHBEARER, any but Kafka's unsecured one demands signed tokens.",
    ),
    Row::new("sasl.server.max.receive.size", Int, "The largest request before login.").default("524288"),
    Row::new("ssl.cipher.suites", List, "The cipher suites to offer; empty for all.").default("").dynamic(),
    Row::new("ssl.client.auth", String, "Whether a client's certificate is required, requested or neither.")
        .default("none")
        .valid(OneOf(&["required", "requested", "none"]))
        .dynamic(),
    Row::new("ssl.enabled.protocols", List, "The versions of TLS to speak.").default("TLSv1.2,TLSv1.3").dynamic(),
    Row::new("ssl.key.password", Password, "Opens an encrypted PEM key.").dynamic(),
    Row::new("ssl.keystore.certificate.chain", Password, "The broker's certificate and its CAs, as PEM text.")
        .dynamic(),
    Row::new("ssl.keystore.key", Password, "The broker's key, as PEM text.").dynamic(),
    Row::new("ssl.keystore.location", String, "A PEM or PKCS#12 file with the broker's key and certificates.")
        .dynamic(),
    Row::new("ssl.keystore.password", Password, "Opens a PKCS#12 key store.").dynamic(),
    Row::new("ssl.keystore.type", String, "Any will do: a file is known by its content.").default("JKS").dynamic(),
    Row::new("ssl.principal.mapping.rules", String, "How a certificate's subject becomes a user's name.")
        .default("DEFAULT"),
    Row::new("ssl.truststore.certificates", Password, "The CAs of clients, as PEM text.").dynamic(),
    Row::new("ssl.truststore.location", String, "A PEM or PKCS#12 file with the CAs of clients.").dynamic(),
    Row::new("ssl.truststore.password", Password, "Opens a PKCS#12 trust store.").dynamic(),
    Row::new("ssl.truststore.type", String, "Any will do: a file is known by its content.").default("JKS").dynamic(),
];

pub(super) static QUOTAS: &[Row] = &[
    Row::new("controller.quota.window.num", Int, "How many samples controller_mutation_rate is measured over.")
        .default("11")
        .at_least(1),
    Row::new("controller.quota.window.size.seconds", Int, "How long each of those samples is.")
        .default("1")
        .at_least(1),
    Row::new("max.connection.creation.rate", Int, "How many connections a broker accepts in a second.")
        .default(INT_MAX)
        .at_least(0)
        .dynamic(),
    Row::new("max.connections.per.ip", Int, "How many connections a broker holds from one address.")
        .default(INT_MAX)
        .at_least(0)
        .dynamic(),
    Row::new("max.connections.per.ip.overrides", String, "Exceptions to that, as in 127.0.0.1:200,10.0.0.7:5.")
        .default("")
        .dynamic(),
    Row::new("quota.window.num", Int, "How many samples a client's rate is measured over.").default("11").at_least(1),
    Row::new("quota.window.size.seconds", Int, "How long each of those samples is.").default("1").at_least(1),
];
