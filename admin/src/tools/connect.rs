//! The options by which tools find a cluster.

use std::str::FromStr;
use std::time::Duration;

use tercet_host::Address;
use tercet_security::{ClientSecurity, is_client_setting};
use tercet_settings::Overrides;

use super::failure::Failure;
use super::options::{Opt, Options};
use super::{AddressMap, ToolContext, files};
use crate::{Client, ClientConfig};

/// The settings that every tool's client obeys.
pub const SETTINGS: &[&str] = &[
    "bootstrap.servers",
    "client.id",
    "default.api.timeout.ms",
    "metadata.max.age.ms",
    "request.timeout.ms",
    "retry.backoff.ms",
    "socket.connection.setup.timeout.ms",
];

pub const BOOTSTRAP_SERVER: Opt = Opt::with_value(
    "bootstrap-server",
    "host:port,...",
    "The brokers to ask first. By default, those of your cluster.",
);
pub const COMMAND_CONFIG: Opt = Opt::with_value(
    "command-config",
    "file",
    "A properties file for the client. It reads security.protocol, ssl.*, sasl.*, bootstrap.servers, client.id, \
     request.timeout.ms, default.api.timeout.ms, retry.backoff.ms and socket.connection.setup.timeout.ms.",
);
pub const BOOTSTRAP_CONTROLLER: Opt =
    Opt::flag("bootstrap-controller", "controllers do not speak Kafka's protocol. Use --bootstrap-server.");
pub const ADMIN_CLIENT_ID: &str = "adminclient-1";

pub async fn client(options: &Options, context: &ToolContext) -> Result<Client, Failure> {
    let settings = files::properties(options, COMMAND_CONFIG, context).await.map_err(usage)?;
    client_with(options, context, &settings, ADMIN_CLIENT_ID)
}

/// As [`client`], for a tool in which `--command-config` once had another name.
pub async fn client_or_deprecated(options: &Options, old: Opt, context: &ToolContext) -> Result<Client, Failure> {
    client_with(options, context, &settings_or_deprecated(options, old, context).await?, ADMIN_CLIENT_ID)
}

pub async fn settings_or_deprecated(options: &Options, old: Opt, context: &ToolContext) -> Result<Overrides, Failure> {
    let file = options.either(COMMAND_CONFIG, old)?;
    if options.has(old) {
        let warning = "has been deprecated and will be removed in a future version. Use --command-config instead.";
        context.console.println(format!("Option --{} {warning}", old.name)).await?;
    }
    files::properties(options, file, context).await.map_err(usage)
}

/// Kafka's tools report these on standard error, as they do mistakes in the command line.
fn usage(failure: Failure) -> Failure {
    Failure::Usage(failure.to_string())
}

pub fn client_with(
    options: &Options,
    context: &ToolContext,
    settings: &Overrides,
    default_id: &str,
) -> Result<Client, Failure> {
    let named =
        options.value(BOOTSTRAP_SERVER).map_err(usage)?.or(settings.get("bootstrap.servers").map(String::as_str));
    let bootstrap = match named {
        Some(list) => addresses(list, &context.address_map)?,
        None => context.bootstrap.clone(),
    };
    if bootstrap.is_empty() {
        let message = "--bootstrap-server must be specified, or a cluster started with `tercet up`";
        return Err(Failure::Usage(message.to_owned()));
    }
    let security = match settings.keys().any(|name| is_client_setting(name)) {
        true => ClientSecurity::new(settings, &context.host).map_err(Failure::new)?,
        false => context.login.towards(&bootstrap),
    };
    Ok(Client::with_config(&context.host, bootstrap, client_config(settings, default_id)?).secured(security))
}

/// A client setting's value, if it is set.
pub fn setting<T: FromStr>(settings: &Overrides, name: &str, expected: &str) -> Result<Option<T>, Failure> {
    let parse = |text: &String| text.trim().parse().map_err(|_| invalid(name, text, expected));
    settings.get(name).map(parse).transpose()
}

pub fn duration(settings: &Overrides, name: &str) -> Result<Option<Duration>, Failure> {
    // Some decades, which stands for Java's Long.MAX_VALUE and can still be added to a time.
    const MS_MAX: u64 = 1 << 40;
    let ms: Option<u64> = setting(settings, name, "a number of milliseconds")?;
    Ok(ms.map(|ms| Duration::from_millis(ms.min(MS_MAX))))
}

pub fn invalid(name: &str, text: &str, expected: &str) -> Failure {
    let hint = tercet_text::typing_hint(text).map(|hint| format!("; {hint}")).unwrap_or_default();
    Failure::Usage(format!("Invalid value {text} for configuration {name}: Not {expected}{hint}"))
}

fn addresses(list: &str, map: &AddressMap) -> Result<Vec<Address>, Failure> {
    let address = |item: &str| {
        let item = item.split_once("://").map_or(item, |(_listener, rest)| rest);
        let address = item.parse().map_err(|error| Failure::Usage(format!("{error}")))?;
        map.resolve(address).map_err(Failure::Usage)
    };
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(address).collect()
}

/// Like Kafka's clients, ignores settings that it does not know.
fn client_config(settings: &Overrides, default_id: &str) -> Result<ClientConfig, Failure> {
    let get = |name: &str| settings.get(name).map(|value| value.trim());
    let duration = |name, default| duration(settings, name).map(|set| set.unwrap_or(default));
    let defaults = ClientConfig::default();
    let request_timeout = duration("request.timeout.ms", defaults.request_timeout)?;
    Ok(ClientConfig {
        client_id: get("client.id").unwrap_or(default_id).to_owned(),
        connect_timeout: duration("socket.connection.setup.timeout.ms", defaults.connect_timeout)?,
        request_timeout,
        api_timeout: duration("default.api.timeout.ms", defaults.api_timeout.max(request_timeout))?,
        retry_backoff: duration("retry.backoff.ms", defaults.retry_backoff)?.max(Duration::from_millis(1)),
        metadata_max_age: duration("metadata.max.age.ms", defaults.metadata_max_age)?.max(defaults.retry_backoff),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bootstrap_list_may_name_listeners() {
        let parse = |list| addresses(list, &AddressMap::default());
        assert_eq!(parse("PLAINTEXT://a:1, b:2,"), Ok(vec![Address::new("a", 1), Address::new("b", 2)]));
        assert!(parse("localhost").is_err());
    }

    #[test]
    fn settings_are_read_or_refused() {
        let read = |text| client_config(&tercet_settings::properties::parse(text).unwrap(), "tool");
        let config = read("client.id=me\nrequest.timeout.ms=90000\nunknown=1").unwrap();
        assert_eq!((config.client_id.as_str(), config.api_timeout), ("me", Duration::from_secs(90)));
        assert!(read("request.timeout.ms=-1").is_err());
    }
}
