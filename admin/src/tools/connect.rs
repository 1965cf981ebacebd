//! The options by which tools find a cluster.

use std::path::Path;
use std::time::Duration;

use tercet_host::Address;
use tercet_settings::{Overrides, properties};

use super::failure::Failure;
use super::options::{Opt, Options};
use super::{AddressMap, ToolContext};
use crate::{Client, ClientConfig};

const FILE_BYTES_MAX: usize = 16 << 20;

pub const BOOTSTRAP_SERVER: Opt = Opt::with_value(
    "bootstrap-server",
    "host:port,...",
    "The brokers to ask first. By default, those of your cluster.",
);
pub const COMMAND_CONFIG: Opt = Opt::with_value(
    "command-config",
    "file",
    "A properties file for the client. It reads bootstrap.servers, client.id, request.timeout.ms, \
     default.api.timeout.ms, retry.backoff.ms and socket.connection.setup.timeout.ms.",
);

pub async fn client(options: &Options, context: &ToolContext) -> Result<Client, Failure> {
    // Kafka's tools report these on standard error, as they do mistakes in the command line.
    let usage = |failure: Failure| Failure::Usage(failure.to_string());
    let mut settings = Overrides::new();
    if let Some(path) = options.value(COMMAND_CONFIG).map_err(usage)? {
        let contents = read_file(path, context).await?;
        settings = properties::parse(contents).map_err(|error| Failure::Usage(format!("{path}: {error}")))?;
    }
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
    Ok(Client::with_config(&context.host, bootstrap, client_config(&settings)?))
}

/// `/dev/stdin` means the console's input, which in the built-in terminal is not the process's.
async fn read_file(path: &str, context: &ToolContext) -> Result<Vec<u8>, Failure> {
    let failed = |error: std::io::Error| Failure::Usage(format!("cannot read {path}: {error}"));
    if path != "/dev/stdin" {
        return context.host.disk().read(Path::new(path), FILE_BYTES_MAX as u64).map(Vec::from).map_err(failed);
    }
    let mut contents = Vec::new();
    while let Some(chunk) = context.console.stdin.read().await.map_err(failed)? {
        contents.extend_from_slice(&chunk);
        if contents.len() > FILE_BYTES_MAX {
            return Err(failed(std::io::ErrorKind::FileTooLarge.into()));
        }
    }
    Ok(contents)
}

fn addresses(list: &str, map: &AddressMap) -> Result<Vec<Address>, Failure> {
    let address = |item: &str| {
        let item = item.split_once("://").map_or(item, |(_listener, rest)| rest);
        item.parse().map(|address| map.resolve(address)).map_err(|error| Failure::Usage(format!("{error}")))
    };
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(address).collect()
}

/// Like Kafka's clients, ignores settings that it does not know.
fn client_config(settings: &Overrides) -> Result<ClientConfig, Failure> {
    let get = |name: &str| settings.get(name).map(|value| value.trim());
    if let Some(protocol) = get("security.protocol").filter(|protocol| !protocol.eq_ignore_ascii_case("PLAINTEXT")) {
        return Err(Failure::Usage(format!("security.protocol is {protocol}, but Tercet speaks only PLAINTEXT")));
    }
    let duration = |name: &str, default: Duration| {
        let Some(text) = get(name) else { return Ok(default) };
        let invalid =
            |_| Failure::Usage(format!("Invalid value {text} for configuration {name}: Not a number of milliseconds"));
        text.parse::<u32>().map(|ms| Duration::from_millis(ms.into())).map_err(invalid)
    };
    let defaults = ClientConfig::default();
    let request_timeout = duration("request.timeout.ms", defaults.request_timeout)?;
    Ok(ClientConfig {
        client_id: get("client.id").unwrap_or("adminclient-1").to_owned(),
        connect_timeout: duration("socket.connection.setup.timeout.ms", defaults.connect_timeout)?,
        request_timeout,
        api_timeout: duration("default.api.timeout.ms", defaults.api_timeout.max(request_timeout))?,
        retry_backoff: duration("retry.backoff.ms", defaults.retry_backoff)?.max(Duration::from_millis(1)),
        ..defaults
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
        let read = |text| client_config(&properties::parse(text).unwrap());
        let config = read("client.id=me\nrequest.timeout.ms=90000\nunknown=1").unwrap();
        assert_eq!((config.client_id.as_str(), config.api_timeout), ("me", Duration::from_secs(90)));
        assert!(read("security.protocol=SSL").is_err());
        assert!(read("request.timeout.ms=-1").is_err());
    }
}
