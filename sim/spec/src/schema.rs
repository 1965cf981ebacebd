//! The JSON Schema of `tercet.toml`, with which an editor completes and checks it.

use serde_json::{Map, Value, json};
use tercet_security::acl::{Operation, ResourceType};
use tercet_settings::{Described, Layers, Overrides, StaticSettings, check_static};
use tercet_supervisor::{BROKERS_MAX, CONTROLLERS_MAX};

use crate::cluster::VERSION;
use crate::topics::PARTITIONS_MAX;

pub fn schema() -> Value {
    let defaults = StaticSettings::default();
    let mut of_brokers = Layers::from(&defaults).describe_broker();
    of_brokers.retain(|it| !matches!(check_static(it.name, ""), Err(tercet_settings::SettingError::Reserved { .. })));
    let mut schema = table(
        &[],
        json!({
            "version": {"const": VERSION, "description": "Of the file's format."},
            "brokers": count(BROKERS_MAX, "How many brokers a new cluster has. The default is 3."),
            "controllers": count(CONTROLLERS_MAX, "How many controllers a new cluster has. The default is 3."),
            "racks": texts("The brokers take these in turn."),
            "timing": {"enum": ["fast", "kafka"], "description": "Short waits, or Kafka's own."},
            "lenient": flag("Allow what tutorials show and Kafka refuses."),
            "tls": flag("Client ports speak TLS."),
            "mtls": flag("As tls, and clients must show a certificate."),
            "sasl": flag("Client ports demand a login."),
            "acls": flag("Deny what no ACL allows. Any [[acl]] turns this on."),
            "users": texts("Each is NAME or NAME:PASSWORD. The first is a super user."),
            "properties": text("A production broker's properties file, relative to this file."),
            "settings": settings(of_brokers, "Broker settings, by Kafka's names."),
            "topic": {"type": "array", "items": topic(Layers::from(&defaults))},
            "acl": {"type": "array", "items": acl()},
            "quota": {"type": "array", "items": quota()},
        }),
    );
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "tercet.toml".into();
    schema
}

fn topic(defaults: Layers<'_>) -> Value {
    table(
        &["name"],
        json!({
            "name": {"type": "string", "pattern": "^[A-Za-z0-9._-]{1,249}$"},
            "partitions": count(PARTITIONS_MAX, "The default is num.partitions."),
            "replication_factor": count(BROKERS_MAX, "The default is default.replication.factor."),
            "settings": settings(defaults.describe_topic(&Overrides::new()), "Topic settings, by Kafka's names."),
            "records": texts("A JSON Lines file, relative to this file; or a list of such lines."),
        }),
    )
}

fn acl() -> Value {
    let kinds = [ResourceType::Topic, ResourceType::Cluster, ResourceType::TransactionalId];
    let mut operations = Vec::from_iter(kinds.iter().flat_map(|kind| kind.operations()).chain(&[Operation::All]));
    operations.sort();
    operations.dedup();
    let mut named = texts("What the user may do.");
    named["items"]["examples"] = operations.iter().map(|it| format!("{it:?}")).collect();
    table(
        &["user", "operations"],
        json!({
            "user": text("A user's name, a principal, or * for all."),
            "operations": named,
            "topic": texts("On these topics, or * for all."),
            "group": texts("On these groups, or * for all."),
            "transactional_id": texts("On these transactional ids, or * for all."),
            "cluster": flag("On the cluster."),
            "prefixed": flag("On all names that begin with those."),
            "deny": flag("Deny it, whatever other ACLs allow."),
            "host": text("Only from this IP address."),
        }),
    )
}

fn quota() -> Value {
    let rate = |description: &str| json!({"type": ["number", "string"], "description": description});
    table(
        &[],
        json!({
            "user": text("A user's name, or * for each user."),
            "client_id": text("A client id, or * for each."),
            "ip": text("An IP address, or * for each."),
            "producer_byte_rate": rate("Bytes a second to each broker, as in \"1MB\"."),
            "consumer_byte_rate": rate("Bytes a second from each broker."),
            "request_percentage": rate("A share of one thread's time."),
            "controller_mutation_rate": rate("Partitions created or deleted in a second."),
            "connection_creation_rate": rate("Connections a second. It goes with ip."),
        }),
    )
}

/// Other names pass, since one with dots and no quotes is a table within a table.
fn settings(known: Vec<Described>, description: &str) -> Value {
    let each = known.into_iter().map(|it| (it.name.to_owned(), json!({"description": it.documentation})));
    json!({"type": "object", "description": description, "properties": Map::from_iter(each)})
}

fn table(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
}

fn count(most: u16, description: &str) -> Value {
    json!({"type": "integer", "minimum": 1, "maximum": most, "description": description})
}

fn flag(description: &str) -> Value {
    json!({"type": "boolean", "description": description})
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn texts(description: &str) -> Value {
    json!({"type": ["array", "string"], "items": {"type": "string"}, "description": description})
}
