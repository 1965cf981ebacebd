//! The entities of `configs` that are not resources: users, client ids and addresses, with quotas and credentials.

use tercet_security::Secret;
use tercet_security::quota::{CLIENT_ID, IP, QuotaKey, USER};
use tercet_security::sasl::Mechanism;
use tercet_security::sasl::scram::{ITERATIONS, ScramMechanism};
use tercet_settings::Overrides;
use tercet_text::printable;

use super::flags::Entities;
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::{Client, Console};

/// In the words of Kafka's requests.
fn parts<'a>(entities: &Entities<'a>) -> Vec<(&'a str, Option<&'a str>)> {
    let kind = |kind| match kind {
        "users" => USER,
        "clients" => CLIENT_ID,
        _ => IP,
    };
    entities.iter().map(|&(name, entity)| (kind(name), entity)).collect()
}

pub async fn describe(entities: &Entities<'_>, client: &Client, console: &Console) -> Result<(), Failure> {
    for (entity, mut rates) in client.describe_quotas(&parts(entities)).await? {
        java::sort_as_hash_map(&mut rates, java::DEFAULT_CAPACITY, |(key, _)| key);
        let rates = Vec::from_iter(rates.iter().map(|(key, rate)| format!("{key}={}", java::decimal(*rate))));
        console.println(printable(&format!("Quota configs for {entity} are {}", rates.join(", ")))).await?;
    }
    if let [("users", user)] = entities[..]
        && user != Some("")
    {
        for (user, infos) in client.describe_credentials(user).await? {
            let infos =
                Vec::from_iter(infos.iter().map(|(it, iterations)| format!("{}=iterations={iterations}", it.name())));
            console
                .println(printable(&format!(
                    "SCRAM credential configs for user-principal '{user}' are {}",
                    infos.join(", ")
                )))
                .await?;
        }
    }
    Ok(())
}

pub async fn alter(
    entities: &Entities<'_>,
    added: &Overrides,
    deleted: &[&str],
    client: &Client,
) -> Result<(), Failure> {
    let is_address = entities[0].0 == "ips";
    let is_quota =
        |name: &&str| name.parse().is_ok_and(|key: QuotaKey| (key == QuotaKey::ConnectionCreationRate) == is_address);
    let (quotas, others): (Vec<_>, Vec<_>) =
        added.keys().map(String::as_str).chain(deleted.iter().copied()).partition(is_quota);
    let mechanisms: Option<Vec<_>> = others.iter().map(|name| scram(name)).collect();
    let (kinds, kind) = match (&entities[..], mechanisms) {
        _ if others.is_empty() => return alter_quotas(entities, added, deleted, client).await,
        ([("users", Some(""))], Some(_)) => {
            return Err(Failure::new(
                "The use of --entity-default or --user-defaults is not allowed with User SCRAM Credentials using --bootstrap-server.",
            ));
        }
        ([("users", _)], Some(_)) if !quotas.is_empty() => {
            return Err(Failure::new(
                "Cannot alter both quota and SCRAM credential configs simultaneously for 'users' using --bootstrap-server.",
            ));
        }
        ([("users", Some(user))], Some(mechanisms)) => {
            // All are read first, so that a mistake in one changes nothing.
            let read =
                |it: ScramMechanism| Ok((it, added.get(it.name()).map(|text| credential(it, text)).transpose()?));
            for (mechanism, new) in mechanisms.into_iter().map(read).collect::<Result<Vec<_>, Failure>>()? {
                client
                    .alter_credential(
                        user,
                        mechanism,
                        new.as_ref().map(|(password, iterations)| (password, *iterations)),
                    )
                    .await?;
            }
            return Ok(());
        }
        ([("users", _)], _) => ("quota and SCRAM credential", "users"),
        _ if is_address => ("connection quota", "ips"),
        _ => ("quota", "clients"),
    };
    let names = others.join(", ");
    Err(Failure::new(format!(
        "Only {kinds} configs can be added for '{kind}' using --bootstrap-server. Unexpected config names: {names}"
    )))
}

async fn alter_quotas(
    entities: &Entities<'_>,
    added: &Overrides,
    deleted: &[&str],
    client: &Client,
) -> Result<(), Failure> {
    let parts = parts(entities);
    let stored = client.describe_quotas(&parts).await?;
    let is_unset = |name: &&str| !stored.iter().flat_map(|(_, rates)| rates).any(|(key, _)| key == name);
    if let unset @ [_, ..] = &Vec::from_iter(deleted.iter().copied().filter(is_unset))[..] {
        return Err(Failure::new(format!("Invalid config(s): {}", unset.join(","))));
    }
    let mut changes = Vec::from_iter(deleted.iter().map(|&name| (name, None)));
    for (name, value) in added {
        let rate = value
            .parse()
            .map_err(|_| Failure::new(format!("Cannot parse quota configuration value for {name}: {value}")))?;
        changes.push((name, Some(rate)));
    }
    Ok(client.alter_quotas(&parts, &changes).await?)
}

fn scram(name: &str) -> Option<ScramMechanism> {
    if let Mechanism::Scram(mechanism) = Mechanism::named(name)? { Some(mechanism) } else { None }
}

/// Reads `iterations=8192,password=secret`. Unlike Kafka's, the error does not repeat it.
fn credential(mechanism: ScramMechanism, text: &str) -> Result<(Secret, i32), Failure> {
    let (iterations, rest) =
        text.strip_prefix("iterations=").and_then(|rest| rest.split_once(',')).unwrap_or(("-1", text));
    let name = mechanism.name();
    match (iterations.parse(), rest.strip_prefix("password=")) {
        (Ok(-1), Some(password)) => Ok((password.into(), *ITERATIONS.start())),
        (Ok(count), Some(password)) if ITERATIONS.contains(&count) => Ok((password.into(), count)),
        (Ok(count), Some(_)) => Err(Failure::new(format!(
            "Iterations {count} is not from {} to {}, as {name} requires",
            ITERATIONS.start(),
            ITERATIONS.end()
        ))),
        _ => Err(Failure::new(format!(
            "Invalid credential property {name}; write {name}=[iterations=8192,password=SECRET]"
        ))),
    }
}
