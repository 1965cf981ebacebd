//! Securing a cluster from a few flags: its users, its CA, and the settings that follow from them.

mod client_settings;
mod secured;

use serde::{Deserialize, Serialize};
use tercet_host::Host;
use tercet_security::tls::authority::{Authority, subject_for};
use tercet_security::{Protocol, Secret, User};

pub use self::secured::{CA_FILE, Place, Secured};

/// The super user as which Tercet's commands log in.
pub const OWN_USER: &str = "tercet";
pub const USERS_VARIABLE: &str = "TERCET_USERS";
const FIRST_USER_DEFAULT: &str = "admin";
const USERS_MAX: usize = 100;
const NAME_BYTES_MAX: usize = 255;

/// What was asked for, by flags or by a scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Security")]
pub struct SecuritySpec {
    /// Client ports speak TLS, with a CA and certificates that Tercet makes
    #[arg(long)]
    pub tls: bool,
    /// As --tls, and clients must show a certificate
    #[arg(long)]
    pub mtls: bool,
    /// Client ports demand a login: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
    #[arg(long)]
    pub sasl: bool,
    /// Deny what no ACL allows
    #[arg(long)]
    pub acls: bool,
    /// A user; may be repeated. The first is a super user. With no password it gets a random one [default: admin]
    #[arg(
        long = "user",
        value_name = "NAME[:PASSWORD]",
        env = USERS_VARIABLE,
        hide_env_values = true,
        value_delimiter = '\n'
    )]
    pub users: Vec<Secret>,
}

/// What a cluster keeps from one start to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Security {
    pub tls: bool,
    pub mtls: bool,
    pub sasl: bool,
    pub acls: bool,
    pub users: Vec<User>,
    /// The file of `--command-config`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_config: Option<std::path::PathBuf>,
    /// These are made when they are first needed.
    pub own_user: Option<User>,
    pub token_key: Option<Secret>,
    pub authority: Option<Authority>,
}

impl SecuritySpec {
    /// With what `weaker` asks for too.
    #[must_use]
    pub fn over(self, weaker: &Self) -> Self {
        Self {
            tls: self.tls || weaker.tls,
            mtls: self.mtls || weaker.mtls,
            sasl: self.sasl || weaker.sasl,
            acls: self.acls || weaker.acls,
            users: if self.users.is_empty() { weaker.users.clone() } else { self.users },
        }
    }

    /// The flags that say the same, each after a space, with no password.
    pub fn flags(&self) -> String {
        let all = [
            (" --tls", self.tls && !self.mtls),
            (" --mtls", self.mtls),
            (" --sasl", self.sasl),
            (" --acls", self.acls),
        ];
        let users = self
            .named_users()
            .into_iter()
            .flatten()
            .map(|(name, _)| format!(" --user {}", shlex::try_quote(name).unwrap_or_default()));
        all.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()).chain(users).collect()
    }

    /// Each name, with its password if it has one.
    pub fn named_users(&self) -> Result<Vec<(&str, Option<&str>)>, String> {
        let mut users: Vec<(&str, Option<&str>)> = Vec::new();
        for text in self.users.iter().map(|it| it.reveal().trim_end_matches('\r')).filter(|it| !it.is_empty()) {
            let (name, password) = text.split_once(':').map_or((text, None), |(name, password)| (name, Some(password)));
            let (name, number) = (name.trim(), users.len() + 1);
            let problem = match name {
                _ if number > USERS_MAX => {
                    format!("give {USERS_MAX} users at most, and add the rest with `tercet configs`")
                }
                "" => format!("user {number} has no name; write NAME:PASSWORD"),
                "User" => "leave User: out, and write NAME:PASSWORD".to_owned(),
                OWN_USER | "ANONYMOUS" | "*" => format!("the name {name} is taken; give the user another"),
                _ if name.len() > NAME_BYTES_MAX || name.contains(';') || text.contains(char::is_control) => {
                    format!(
                        "user {number} cannot be; a name has {NAME_BYTES_MAX} bytes at most and no semicolon, and no part has a control character"
                    )
                }
                _ if password == Some("") => {
                    format!("the password of {name} is empty; give one, or leave the colon out")
                }
                _ if users.iter().any(|(other, _)| *other == name) => {
                    format!("the user {name} is there twice; give it once")
                }
                _ if let Some(hint) = tercet_text::typing_hint(name) => format!("check the user {name}: {hint}"),
                _ => {
                    users.push((name, password));
                    continue;
                }
            };
            return Err(problem);
        }
        Ok(users)
    }
}

impl Security {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }

    pub fn protocol(&self) -> Protocol {
        Protocol::with(self.tls || self.mtls, self.sasl)
    }

    /// What would ask for it, but for the users.
    pub fn spec(&self) -> SecuritySpec {
        SecuritySpec { tls: self.tls, mtls: self.mtls, sasl: self.sasl, acls: self.acls, users: Vec::new() }
    }

    /// Adds what `spec` asks for. Its users, if it has any, replace the others, and keep their passwords unless given one.
    pub fn add(&mut self, spec: &SecuritySpec, host: &Host) -> Result<(), String> {
        (self.tls, self.mtls) = (self.tls || spec.tls, self.mtls || spec.mtls);
        (self.sasl, self.acls) = (self.sasl || spec.sasl, self.acls || spec.acls);
        let mut named = spec.named_users()?;
        if named.is_empty() && self.users.is_empty() && (self.sasl || self.mtls) {
            named.push((FIRST_USER_DEFAULT, None));
        }
        let user = |&(name, password): &(&str, Option<&str>)| {
            let known = self
                .users
                .iter()
                .find(|it| it.name == name && password.is_none_or(|given| it.password == given.into()));
            known.cloned().unwrap_or_else(|| new_user(name, password, host))
        };
        if !named.is_empty() {
            self.users = named.iter().map(user).collect();
        }
        self.users.iter().filter(|_| self.mtls).try_for_each(|user| subject_for(&user.name).map(drop))
    }
}

fn new_user(name: &str, password: Option<&str>, host: &Host) -> User {
    let password = password.map_or_else(|| Secret::random(host), Secret::from);
    User { name: name.to_owned(), password, revision: host.random_below(1 << 52) }
}
