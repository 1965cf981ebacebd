//! `kafka-delegation-tokens.sh`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kafka_protocol::messages::create_delegation_token_request::CreatableRenewers;
use kafka_protocol::messages::describe_delegation_token_request::DescribeDelegationTokenOwner;
use kafka_protocol::messages::{
    CreateDelegationTokenRequest, DescribeDelegationTokenRequest, ExpireDelegationTokenRequest,
    RenewDelegationTokenRequest,
};
use kafka_protocol::protocol::StrBytes;

use super::acls::principals;
use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::java::DateFormat;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, connect};
use crate::{Client, Console, Error};

pub const TOOL: Tool = Tool {
    name: "delegation-tokens",
    summary: "Create, renew, expire or describe delegation tokens",
    example: "--create --max-life-time-period -1 --owner-principal User:billing",
    commands: &[],
    options: &[
        CREATE,
        RENEW,
        EXPIRE,
        DESCRIBE,
        OWNER,
        RENEWER,
        LIFETIME,
        RENEW_PERIOD,
        EXPIRY_PERIOD,
        HMAC,
        BOOTSTRAP_SERVER,
        COMMAND_CONFIG,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const CREATE: Opt =
    Opt::flag("create", "Create a token, and print its id and HMAC, which are a SCRAM user and password.");
const RENEW: Opt = Opt::flag("renew", "Make a token last longer.");
const EXPIRE: Opt = Opt::flag("expire", "End a token, now or later.");
const DESCRIBE: Opt = Opt::flag("describe", "List the tokens that you may see.");
const OWNER: Opt =
    Opt::with_value("owner-principal", "User:name", "Whom the token logs in as, or whose tokens to list.");
const RENEWER: Opt = Opt::with_value("renewer-principal", "User:name", "Who else may renew it. It may be repeated.");
const LIFETIME: Opt =
    Opt::with_value("max-life-time-period", "ms", "How long it can be renewed; -1 for the brokers' limit.");
const RENEW_PERIOD: Opt =
    Opt::with_value("renew-time-period", "ms", "How long it lasts from now; -1 for the brokers' limit.");
const EXPIRY_PERIOD: Opt =
    Opt::with_value("expiry-time-period", "ms", "How long it lasts from now; -1 ends it at once.");
const HMAC: Opt = Opt::with_value("hmac", "base64", "The token to renew or expire.");

/// The two responses have the same fields, but for the names of the times.
macro_rules! row {
    ($it:expr, $renewers:expr, $($time:ident),*) => {
        line([
            $it.token_id.to_string(),
            BASE64_STANDARD.encode(&$it.hmac),
            format!("{}:{}", $it.principal_type, $it.principal_name),
            format!("{}:{}", $it.token_requester_principal_type, $it.token_requester_principal_name),
            format!("[{}]", $renewers.join(", ")),
            $(date($it.$time)?),*
        ])
    };
}

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let usage = |_| {
        Failure::Usage("Command must include exactly one action: --create, --renew, --expire or --describe".to_owned())
    };
    let action = options.one_of(&[CREATE, RENEW, EXPIRE, DESCRIBE]).map_err(usage)?;
    options.forbid(CREATE, &[HMAC, RENEW_PERIOD, EXPIRY_PERIOD])?;
    options.forbid(RENEW, &[RENEWER, LIFETIME, EXPIRY_PERIOD, OWNER])?;
    options.forbid(EXPIRE, &[LIFETIME, RENEW_PERIOD, OWNER])?;
    options.forbid(DESCRIBE, &[RENEW_PERIOD, LIFETIME, HMAC, EXPIRY_PERIOD])?;
    let (client, console) = (&connect::client(options, context).await?, &context.console);
    match action {
        CREATE => create(options, client, console).await,
        DESCRIBE => describe(options, client, console).await,
        _ => set_expiry(action, options, client, console).await,
    }
}

async fn create(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let (renewers, lifetime) = (principals(options, RENEWER)?, period(options, LIFETIME)?);
    console
        .println(format!(
            "Calling create token operation with renewers :[{}] , max-life-time-period :{lifetime}",
            renewers.join(", ")
        ))
        .await?;
    let renewer = |(kind, name)| CreatableRenewers::default().with_principal_type(kind).with_principal_name(name);
    let mut request = CreateDelegationTokenRequest::default().with_max_lifetime_ms(lifetime);
    request.renewers = renewers.iter().map(|it| renewer(parts(it))).collect();
    (request.owner_principal_type, request.owner_principal_name) =
        principals(options, OWNER)?.first().map(|it| parts(it)).unzip();
    let token = client.ask_any(&request, |it| Error::check(it.error_code, None)).await?;
    let row = row!(token, renewers, issue_timestamp_ms, expiry_timestamp_ms, max_timestamp_ms);
    Ok(console.print(format!("Created delegation token with tokenId : {}\n{}{row}", token.token_id, heading())).await?)
}

async fn describe(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let owners = principals(options, OWNER)?;
    let whose = if owners.is_empty() { "current user.".to_owned() } else { format!("owners: [{}]", owners.join(", ")) };
    console.println(format!("Calling describe token operation for {whose}")).await?;
    let owner =
        |(kind, name)| DescribeDelegationTokenOwner::default().with_principal_type(kind).with_principal_name(name);
    let owners = (!owners.is_empty()).then(|| owners.iter().map(|it| owner(parts(it))).collect());
    let request = DescribeDelegationTokenRequest::default().with_owners(owners);
    let tokens = client.ask_any(&request, |it| Error::check(it.error_code, None)).await?.tokens;
    let mut text = format!("Total number of tokens : {}{}", tokens.len(), heading());
    for token in tokens {
        let renewers =
            Vec::from_iter(token.renewers.iter().map(|it| format!("{}:{}", it.principal_type, it.principal_name)));
        text += &row!(token, renewers, issue_timestamp, expiry_timestamp, max_timestamp);
    }
    Ok(console.print(text).await?)
}

async fn set_expiry(action: Opt, options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let (verb, typed, ms) = (
        action.name,
        options.required(HMAC)?,
        period(options, if action == RENEW { RENEW_PERIOD } else { EXPIRY_PERIOD })?,
    );
    console.println(format!("Calling {verb} token operation with hmac :{typed} , {verb}-time-period :{ms}")).await?;
    let hmac = BASE64_STANDARD
        .decode(typed.trim())
        .map_err(|_| Failure::new("--hmac is not base64; copy all of it again"))?
        .into();
    let expiry = if action == RENEW {
        let request = RenewDelegationTokenRequest::default().with_hmac(hmac).with_renew_period_ms(ms);
        client.ask_any(&request, |it| Error::check(it.error_code, None)).await?.expiry_timestamp_ms
    } else {
        let request = ExpireDelegationTokenRequest::default().with_hmac(hmac).with_expiry_time_period_ms(ms);
        client.ask_any(&request, |it| Error::check(it.error_code, None)).await?.expiry_timestamp_ms
    };
    Ok(console.print(format!("Completed {verb} operation. New expiry date : {}", date(expiry)?)).await?)
}

fn period(options: &Options, option: Opt) -> Result<i64, Failure> {
    options.require(option)?;
    Ok(options.parsed(option)?.unwrap_or(-1))
}

fn parts(principal: &str) -> (StrBytes, StrBytes) {
    let (kind, name) = principal.split_once(':').unwrap_or_default();
    (kind.to_owned().into(), name.to_owned().into())
}

fn date(ms: i64) -> Result<String, Failure> {
    Ok(DateFormat::new("yyyy-MM-dd'T'HH:mm")?.format(ms))
}

fn heading() -> String {
    line(["TOKENID", "HMAC", "OWNER", "REQUESTER", "RENEWERS", "ISSUEDATE", "EXPIRYDATE", "MAXDATE"].map(String::from))
}

fn line(cells: [String; 8]) -> String {
    let padded = cells
        .iter()
        .zip([15, 30, 15, 15, 25, 15, 15, 15])
        .map(|(cell, width)| format!("{:width$}", tercet_text::printable(cell)));
    format!("\n{}\n", Vec::from_iter(padded).join(" "))
}
