//! `kafka-cluster.sh`.

use tercet_ids::BrokerId;

use super::connect::{BOOTSTRAP_CONTROLLER, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::table::{self, Width};
use super::{Tool, ToolContext, connect};
use crate::Endpoint;

pub const TOOL: Tool = Tool {
    name: "cluster",
    summary: "Show the cluster's id or its brokers' addresses, or unregister a broker",
    example: "cluster-id",
    commands: COMMANDS,
    options: &[INCLUDE_FENCED, ID, BOOTSTRAP_SERVER.or_short("b"), COMMAND_CONFIG.or_short("c"), CONFIG],
    lacks: &[BOOTSTRAP_CONTROLLER.or_short("C")],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const COMMANDS: &[&str] = &["cluster-id", "list-endpoints", "unregister"];
const ID: Opt = Opt::with_value("id", "number", "With unregister, the broker.").or_short("i");
const INCLUDE_FENCED: Opt = Opt::flag("include-fenced-brokers", "With list-endpoints, list fenced brokers too.");
const CONFIG: Opt = Opt::with_value("config", "file", "Deprecated name of --command-config.");

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let command = options.command(COMMANDS)?;
    let (lists, id) = (command == "list-endpoints", options.parsed(ID)?.map(BrokerId));
    if id.is_some() != (command == "unregister") {
        return Err(Failure::Usage("unregister needs --id, and nothing else takes it".to_owned()));
    }
    if options.has(INCLUDE_FENCED) && !lists {
        return Err(Failure::Usage("--include-fenced-brokers goes only with list-endpoints".to_owned()));
    }
    let client = connect::client_or_deprecated(options, CONFIG, context).await?;
    if let Some(id) = id {
        client.unregister_broker(id).await?;
        return Ok(context.console.println(format!("Broker {id} is no longer registered.")).await?);
    }
    let cluster = client.describe_cluster(options.has(INCLUDE_FENCED)).await?;
    let text = if lists { endpoints(&cluster.brokers) } else { format!("Cluster ID: {}\n", cluster.id) };
    Ok(context.console.print(text).await?)
}

fn endpoints(brokers: &[Endpoint]) -> String {
    let rack_width = brokers.iter().filter_map(|broker| broker.rack.as_deref()).map(table::length).max();
    let columns = [
        ("ID", Width::Fixed(10)),
        ("HOST", Width::Fit(0)),
        ("PORT", Width::Fixed(10)),
        ("RACK", Width::Fixed(rack_width.unwrap_or(10))),
        ("STATE", Width::Fixed(10)),
        ("ENDPOINT_TYPE", Width::Fixed(15)),
    ];
    let row = |broker: &Endpoint| {
        let (rack, state) = (broker.rack.as_deref(), if broker.is_fenced { "fenced" } else { "unfenced" });
        let (id, port) = (broker.id.to_string(), broker.port.to_string());
        [&id, &broker.host, &port, rack.unwrap_or("null"), state, "broker"].map(str::to_owned).into()
    };
    table::lines(&columns, &Vec::from_iter(brokers.iter().map(row)))
}
