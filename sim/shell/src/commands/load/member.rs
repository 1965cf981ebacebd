//! The flags of `load --group` that say what kind of member it is, and how it behaves.

use std::time::Duration;

use clap::ValueEnum;
use tercet_admin::{Assignor, GroupConfig, GroupProtocol};
use tercet_api::Error;

use super::patience;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "member", requires = "group", conflicts_with = "transactional_id")]
#[command(next_help_heading = "Members of groups")]
pub struct Args {
    /// The type of group [default: classic]
    #[arg(long, ignore_case = true)]
    pub protocol: Option<Protocol>,
    /// In a classic group range, roundrobin, sticky or cooperative-sticky; in a consumer group uniform or range
    #[arg(long, value_name = "NAME")]
    assignor: Option<String>,
    /// Be a static member
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    instance_id: Option<String>,
    /// How long the group waits for it in a rebalance, as max.poll.interval.ms [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = patience)]
    rebalance_timeout: Option<Duration>,
    /// Take one record at a time, spend this long on it without polling, and then commit or accept it
    #[arg(long, value_name = "DURATION", value_parser = patience, conflicts_with = "rate")]
    pub work: Option<Duration>,
    /// In a share group: renew the record's lock during --work
    #[arg(long, requires = "work")]
    pub renew: bool,
    /// In a share group: crash on each record that has this text, and start again
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub crash_on: Option<String>,
    /// End as a crash would, without leaving the group
    #[arg(long)]
    pub no_leave: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Protocol {
    Classic,
    Consumer,
    Share,
}

impl Args {
    pub fn is_share(&self) -> bool {
        self.protocol == Some(Protocol::Share)
    }

    pub fn check(&self) -> Result<(), Error> {
        if self.is_share()
            && (self.assignor.is_some() || self.instance_id.is_some() || self.rebalance_timeout.is_some())
        {
            return Err(Error::invalid(
                "a share group has no --assignor, --instance-id or --rebalance-timeout; leave it out",
            ));
        }
        if !self.is_share() && (self.renew || self.crash_on.is_some()) {
            return Err(Error::invalid("--renew and --crash-on are for share groups; add --protocol share"));
        }
        self.group_protocol().map(drop)
    }

    fn group_protocol(&self) -> Result<GroupProtocol, Error> {
        let name = self.assignor.as_deref();
        let unknown = |choices: &[&str]| {
            Error::unknown(format!("this type of group has no assignor {:?}", name.unwrap_or_default()), choices)
        };
        match (self.protocol, name) {
            (Some(Protocol::Consumer), None | Some("uniform" | "range")) => {
                Ok(GroupProtocol::Consumer { assignor: self.assignor.clone() })
            }
            (Some(Protocol::Consumer), _) => Err(unknown(&["uniform", "range"])),
            _ => {
                let found = Assignor::ALL.into_iter().find(|it| it.name() == name.unwrap_or("range"));
                found
                    .map(|it| GroupProtocol::Classic(vec![it]))
                    .ok_or_else(|| unknown(&Assignor::ALL.map(Assignor::name)))
            }
        }
    }

    pub fn config(&self, usual: GroupConfig) -> Result<GroupConfig, Error> {
        let rebalance_timeout = self.rebalance_timeout.unwrap_or(usual.rebalance_timeout);
        Ok(GroupConfig {
            protocol: self.group_protocol()?,
            instance_id: self.instance_id.clone(),
            rebalance_timeout,
            ..usual
        })
    }
}
