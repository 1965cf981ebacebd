//! The table that describes a cluster. It is the whole of `tercet.toml`, and a scenario's `[cluster]`.

use std::path::{Path, PathBuf};

use tercet_api::{Error, parse_rack};
use tercet_host::Disk;
use tercet_settings::{Layers, Overrides, StaticSettings, Timing, check_static};
use tercet_supervisor::security::SecuritySpec;
use tercet_supervisor::{BROKERS_MAX, CONTROLLERS_MAX, Contents};

use crate::fields::{Field, Fields, Mistake};
use crate::{Location, rights, toml_file, topics};

/// Of `tercet.toml`.
pub(crate) const VERSION: i64 = 1;
const FILE_BYTES_MAX: u64 = 8 << 20;

pub(crate) const KEYS: &[&str] = &[
    "brokers",
    "controllers",
    "racks",
    "timing",
    "lenient",
    "tls",
    "mtls",
    "sasl",
    "acls",
    "users",
    "settings",
    "topic",
    "acl",
    "quota",
];
/// A scenario has neither.
pub(crate) const FILE_KEYS: &[&str] = &["version", "properties"];
/// Nor these settings, since virtual brokers have one listener.
const LISTENER_SETTINGS: [&str; 2] = ["listeners", "listener.security.protocol.map"];

/// What a table says. What it leaves out is for flags or defaults to decide.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterTable {
    pub brokers: Option<u16>,
    pub controllers: Option<u16>,
    pub racks: Vec<String>,
    pub timing: Option<Timing>,
    pub lenient: bool,
    pub settings: Overrides,
    /// A production broker's, which `settings` outrank.
    pub properties: Option<PathBuf>,
    pub security: SecuritySpec,
    pub contents: Contents,
}

/// A scenario's cluster, with nothing left open.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterSpec {
    pub controllers: u16,
    pub racks: Vec<String>,
    /// These also say how many brokers there are.
    pub settings: StaticSettings,
    pub security: SecuritySpec,
    pub contents: Contents,
}

impl ClusterTable {
    /// Reads a `tercet.toml`, and the files of records that it names.
    pub fn open(path: &Path, disk: &dyn Disk) -> Result<Self, Error> {
        let unreadable = |error| Error::invalid(format!("cannot read {}: {error}; name a TOML file", path.display()));
        let (bytes, location) =
            (disk.read(path, FILE_BYTES_MAX).map_err(unreadable)?, Location { disk: Some(disk), path });
        let table = toml_file::read(&bytes, VERSION, |root| {
            if let Some(field) = root.entries().into_iter().flatten().find(|field| field.key == "cluster") {
                return Err(field.mistake("only a scenario has [cluster]; here, write its keys with no such prefix"));
            }
            Self::read(&root.table(&[KEYS, FILE_KEYS].concat())?, location, &LISTENER_SETTINGS)
        });
        table.map_err(|mistake| Error::invalid(format!("{}:{mistake}", path.display())))
    }

    /// `unchecked` are settings that the caller judges.
    fn read(fields: &Fields<'_>, location: Location<'_>, unchecked: &[&str]) -> Result<Self, Mistake> {
        let check = |name: &str, value: &str| match unchecked.contains(&name) {
            true => Ok(()),
            false => check_static(name, value).map(drop).map_err(|error| error.to_string()),
        };
        let settings = fields.read("settings", |it| toml_file::settings(it, &check))?.unwrap_or_default();
        let contents = Contents {
            topics: topics::read(&fields.items("topic"), location)?,
            acls: rights::acls(&fields.items("acl"))?,
            quotas: fields.items("quota").into_iter().map(rights::quota).collect::<Result<_, _>>()?,
        };
        Ok(Self {
            brokers: fields.read("brokers", |it| it.number(1..=BROKERS_MAX))?,
            controllers: fields.read("controllers", |it| it.number(1..=CONTROLLERS_MAX))?,
            racks: racks(fields)?,
            timing: fields.read("timing", timing)?,
            lenient: fields.flag("lenient")?,
            properties: fields.read("properties", Field::text)?.map(|name| location.beside(name.trim())),
            security: security(fields, settings.contains_key("listeners"))?,
            settings,
            contents,
        })
    }
}

impl ClusterSpec {
    pub fn read(field: Field<'_>, location: Location<'_>) -> Result<Self, Mistake> {
        let (fields, default) = (field.table(KEYS)?, Self::default());
        let table = ClusterTable::read(&fields, location, &[])?;
        let brokers = table.brokers.unwrap_or(default.settings.brokers);
        // Settings that must agree with others are judged together.
        let settings = StaticSettings::new(table.timing.unwrap_or_default(), brokers, table.settings);
        let settings = settings.map_err(|error| fields.get("settings").unwrap_or(field).mistake(error))?;
        let settings = StaticSettings { lenient: table.lenient, ..settings };
        for seeded in &table.contents.topics {
            let checked = seeded.check(Layers::from(&settings), brokers.into(), None);
            checked.map_err(|misfit| Mistake { line: misfit.line, message: misfit.message })?;
        }
        let ClusterTable { controllers, racks, security, contents, .. } = table;
        Ok(Self { controllers: controllers.unwrap_or(default.controllers), racks, settings, security, contents })
    }
}

impl Default for ClusterSpec {
    fn default() -> Self {
        let (racks, settings, security, contents) = Default::default();
        Self { controllers: 3, racks, settings, security, contents }
    }
}

fn timing(field: Field<'_>) -> Result<Timing, Mistake> {
    match field.text().map(|text| text.trim().to_lowercase()).as_deref() {
        Ok("fast") => Ok(Timing::Fast),
        Ok("kafka") => Ok(Timing::Kafka),
        _ => Err(field.is_not("\"fast\" or \"kafka\"")),
    }
}

/// A list, or one text as `--racks` takes it.
fn racks(fields: &Fields<'_>) -> Result<Vec<String>, Mistake> {
    let names = |field: Field<'_>| field.parsed(|text| text.split(',').map(parse_rack).collect::<Result<Vec<_>, _>>());
    Ok(fields.items("racks").into_iter().map(names).collect::<Result<Vec<_>, _>>()?.concat())
}

fn security(fields: &Fields<'_>, has_listeners: bool) -> Result<SecuritySpec, Mistake> {
    if let Some(field) = fields.get("acls").filter(|it| it.items().iter().any(|item| item.entries().is_some())) {
        return Err(field.mistake("`acls` is true or false; write each ACL under [[acl]]"));
    }
    let user =
        |field: Field<'_>| field.text().map(Into::into).map_err(|_| field.is_not(r#"a list such as ["admin:secret"]"#));
    let spec = SecuritySpec {
        tls: fields.flag("tls")?,
        mtls: fields.flag("mtls")?,
        sasl: fields.flag("sasl")?,
        acls: fields.read("acls", Field::flag)?.unwrap_or(!fields.items("acl").is_empty()),
        users: fields.items("users").into_iter().map(user).collect::<Result<_, _>>()?,
    };
    fields.read("users", |field| spec.named_users().map_err(|problem| field.mistake(problem)))?;
    if let Some(field) = fields.get("acls").filter(|_| !spec.acls && !fields.items("acl").is_empty()) {
        return Err(field.mistake("the file has ACLs, so `acls` cannot be false; take it out, or them"));
    }
    let of_acls = fields.get("acls").or(fields.get("acl")).filter(|_| spec.acls);
    match of_acls.or(fields.get("users").filter(|_| !spec.users.is_empty())) {
        Some(field) if !spec.sasl && !spec.mtls && !has_listeners => {
            Err(field.mistake("users and ACLs need a way to log in; add sasl = true or mtls = true"))
        }
        _ => Ok(spec),
    }
}
