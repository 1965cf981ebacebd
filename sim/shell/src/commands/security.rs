//! `client-config` and `least-acls`.

use tercet_api::{ClientConfigQuery, Error, LeastAclsQuery};
use tercet_settings::properties;
use tercet_text::counted;

use super::output::print_hints;
use super::{Args, Context, Failure, Format};

#[derive(Clone, Debug, clap::Args)]
pub struct ClientConfigArgs {
    #[command(flatten)]
    query: ClientConfigQuery,
    /// Whose names to use
    #[arg(long = "format", default_value = "java", ignore_case = true, conflicts_with = "json")]
    form: Form,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// A properties file for Java's clients, Kafka's tools and Tercet's
    Java,
    /// For kcat -F, confluent-kafka and the like
    Librdkafka,
    /// Lines for a shell: KAFKA_* variables, and Spring's
    Env,
}

pub(super) async fn client_config(args: ClientConfigArgs, context: Context<'_>) -> Result<(), Failure> {
    let settings = context.cluster.control.call(&args.query).await?;
    if args.form != Form::Java
        && settings.java.contains_key("ssl.truststore.type")
        && !settings.librdkafka.contains_key("ssl.ca.location")
    {
        return Err(Error::invalid("that format names files, and a virtual cluster has none; use --format java").into());
    }
    let text = || match args.form {
        Form::Java => properties::write(&settings.java),
        Form::Librdkafka => settings.librdkafka_file(),
        Form::Env => settings
            .env
            .iter()
            .map(|(name, value)| format!("export {name}='{}'\n", value.replace('\'', r"'\''")))
            .collect(),
    };
    args.format.print(context.console, &settings, text).await?;
    let hint = "add the client's own login or certificate; Tercet has only those of the users of `up --user`";
    print_hints(context.console, &Vec::from_iter(settings.lacks_login.then(|| hint.to_owned()))).await;
    Ok(())
}

pub(super) async fn least_acls(
    Args { request, format }: Args<LeastAclsQuery>,
    context: Context<'_>,
) -> Result<(), Failure> {
    let least = context.cluster.control.call(&request).await?;
    format
        .print(context.console, &least, || least.grants.iter().map(|it| format!("{}\n", it.command)).collect())
        .await?;
    let mut hints = Vec::from_iter(least.gaps.iter().map(|gap| format!("{gap}, so some may be missing")));
    if least.refused_left_out > 0 {
        hints.push(format!(
            "--refused also covers what was refused, on {}",
            counted(least.refused_left_out as u64, "resource")
        ));
    } else if least.grants.is_empty() {
        hints.push(
            "nothing is recorded yet; only a client that logs in is, from the start of the cluster, even without --acls"
                .to_owned(),
        );
    }
    print_hints(context.console, &hints).await;
    Ok(())
}
