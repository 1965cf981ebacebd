//! `kafka-features.sh`.

use std::collections::BTreeMap;

use tercet_ids::BrokerId;

use super::connect::{self, BOOTSTRAP_CONTROLLER, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext};
use crate::{FeatureChange, FeatureLevels};

pub const TOOL: Tool = Tool {
    name: "features",
    summary: "Show the cluster's features, or switch one on or off",
    example: "describe",
    commands: COMMANDS,
    options: &[FEATURE, RELEASE_VERSION, METADATA, DRY_RUN, UNSAFE, NODE_ID, BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[BOOTSTRAP_CONTROLLER],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const COMMANDS: &[&str] = &["describe", "upgrade", "downgrade", "disable", "version-mapping", "feature-dependencies"];
const FEATURE: Opt =
    Opt::with_value("feature", "name=level", "The feature. With disable, only its name. May be repeated.");
const RELEASE_VERSION: Opt =
    Opt::with_value("release-version", "version", "Every feature as in this release, such as 4.3.");
const METADATA: Opt = Opt::with_value("metadata", "version", "Deprecated: metadata.version as in this release.");
const DRY_RUN: Opt = Opt::flag("dry-run", "Check the change without making it.");
const UNSAFE: Opt = Opt::flag("unsafe", "Downgrade even if metadata would be lost.");
const NODE_ID: Opt = Opt::with_value("node-id", "id", "With describe, the broker to ask.");

const METADATA_VERSION: &str = "metadata.version";
/// The levels of `metadata.version`, from `FIRST_LEVEL` on.
const RELEASES: [&str; 24] = [
    "3.3-IV3", "3.4-IV0", "3.5-IV0", "3.5-IV1", "3.5-IV2", "3.6-IV0", "3.6-IV1", "3.6-IV2", "3.7-IV0", "3.7-IV1",
    "3.7-IV2", "3.7-IV3", "3.7-IV4", "3.8-IV0", "3.9-IV0", "4.0-IV0", "4.0-IV1", "4.0-IV2", "4.0-IV3", "4.1-IV0",
    "4.1-IV1", "4.2-IV0", "4.2-IV1", "4.3-IV0",
];
const FIRST_LEVEL: i16 = 7;
/// Each other feature's highest level, and the `metadata.version` from which a new cluster has it.
const FEATURES: [(&str, i16, i16); 6] = [
    ("kraft.version", 1, 21),
    ("transaction.version", 2, 24),
    ("group.version", 1, 22),
    ("eligible.leader.replicas.version", 1, 26),
    ("share.version", 1, 28),
    ("streams.version", 1, 29),
];

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let text = match options.command(COMMANDS)? {
        "version-mapping" => mapping(options.value(RELEASE_VERSION)?.unwrap_or(RELEASES[RELEASES.len() - 1]))?,
        "feature-dependencies" => {
            options.require(FEATURE)?;
            options.values(FEATURE).map(dependencies).collect::<Result<_, _>>()?
        }
        "describe" => {
            let broker = options.within(NODE_ID, 0..=i32::MAX)?.map(BrokerId);
            describe(&connect::client(options, context).await?.features(broker).await?)
        }
        command => return update(command, options, context).await,
    };
    Ok(context.console.print(text).await?)
}

fn release(level: i16) -> Option<&'static str> {
    RELEASES.get(usize::try_from(level.checked_sub(FIRST_LEVEL)?).ok()?).copied()
}

/// `4.2` and `4.2.1` mean the last level of that release.
fn level_of(version: &str) -> Result<i16, Failure> {
    let short = Vec::from_iter(version.split('.').take(2)).join(".");
    let place = RELEASES.iter().rposition(|known| *known == short || known.split('-').next() == Some(&short));
    place.map(|place| FIRST_LEVEL + place as i16).ok_or_else(|| {
        Failure::new(format!(
            "Unknown metadata.version '{version}'. Supported metadata.version are: {}",
            RELEASES.join(", ")
        ))
    })
}

fn defaults(metadata: i16) -> [(&'static str, i16); 6] {
    FEATURES.map(|(name, level, since)| (name, if metadata >= since { level } else { 0 }))
}

fn mapping(version: &str) -> Result<String, Failure> {
    let level = level_of(version)?;
    let others = defaults(level).map(|(name, level)| format!("{name}={level}\n"));
    Ok(format!("{METADATA_VERSION}={level} ({version})\n{}", others.concat()))
}

fn name_and_level(text: &str) -> Result<(&str, i16), Failure> {
    let wrong = |why: String| Failure::new(format!("Can't parse feature=level string {text}: {why}."));
    let (name, level) = text.split_once('=').ok_or_else(|| wrong("equals sign not found".to_owned()))?;
    Ok((name.trim(), level.trim().parse().map_err(|_| wrong(format!("unable to parse {} as a short", level.trim())))?))
}

fn dependencies(text: &str) -> Result<String, Failure> {
    let (name, level) = name_and_level(text)?;
    match (name, FEATURES.iter().find(|(known, ..)| *known == name)) {
        (METADATA_VERSION, _) => match release(level) {
            Some(release) => Ok(format!("{name}={level} ({release}) has no dependencies.\n")),
            None => Err(Failure::new(format!("Unknown metadata.version {level}"))),
        },
        (_, None) => Err(Failure::new(format!("Unknown feature: {name}"))),
        (_, Some(&(_, highest, _))) if !(0..=highest).contains(&level) => {
            Err(Failure::new(format!("No feature:{name} with feature level {level}")))
        }
        ("eligible.leader.replicas.version", _) if level == 1 => {
            Ok(format!("{name}=1 requires:\n    {METADATA_VERSION}=23 (4.0-IV1)\n"))
        }
        _ => Ok(format!("{name}={level} has no dependencies.\n")),
    }
}

fn describe(levels: &FeatureLevels) -> String {
    let epoch = levels.epoch.map_or("-".to_owned(), |epoch| epoch.to_string());
    let lines = levels.features.iter().map(|(name, (supported, level))| {
        let [min, max, level] = [*supported.start(), *supported.end(), *level].map(|level| match release(level) {
            _ if name != METADATA_VERSION => level.to_string(),
            release => release.map_or_else(|| format!("UNKNOWN {level}"), str::to_owned),
        });
        format!(
            "Feature: {name:<40}  SupportedMinVersion: {min:<15}  SupportedMaxVersion: {max:<15}  \
             FinalizedVersionLevel: {level:<15}  Epoch: {epoch}\n"
        )
    });
    lines.collect()
}

fn wanted_levels(command: &str, options: &Options) -> Result<BTreeMap<String, i16>, Failure> {
    options.forbid(RELEASE_VERSION, &[METADATA, FEATURE])?;
    let mut wanted = Vec::new();
    if let Some(version) = options.value(RELEASE_VERSION)?.or(options.value(METADATA)?) {
        let level = level_of(version)?;
        wanted.push((METADATA_VERSION, level));
        let is_meant = |&(_, level): &(&str, i16)| options.has(RELEASE_VERSION) && (command != "upgrade" || level > 0);
        wanted.extend(defaults(level).into_iter().filter(is_meant));
    }
    for text in options.values(FEATURE) {
        wanted.push(if command == "disable" { (text, 0) } else { name_and_level(text)? });
    }
    let mut levels = BTreeMap::new();
    match wanted.into_iter().find(|&(name, level)| levels.insert(name.to_owned(), level).is_some()) {
        Some((name, _)) => Err(Failure::new(format!("Feature {name} was specified more than once."))),
        None if levels.is_empty() => Err(Failure::new(format!("You must specify at least one feature to {command}"))),
        None => Ok(levels),
    }
}

async fn update(command: &str, options: &Options, context: &ToolContext) -> Result<(), Failure> {
    if options.has(METADATA) {
        context.console.println(" `metadata` flag is deprecated and may be removed in a future release.").await?;
    }
    let (levels, is_dry) = (wanted_levels(command, options)?, options.has(DRY_RUN));
    let change = match command {
        "upgrade" => FeatureChange::Upgrade,
        _ if options.has(UNSAFE) => FeatureChange::UnsafeDowngrade,
        _ => FeatureChange::Downgrade,
    };
    let outcome = connect::client(options, context).await?.update_features(&levels, change, is_dry).await;
    for (name, level) in &levels {
        if name != METADATA_VERSION && FEATURES.iter().all(|(known, ..)| known != name) {
            context
                .console
                .eprintln(format!("Warning: there is no feature {name}. `features describe` lists them."))
                .await;
        }
        let to = if command == "disable" { String::new() } else { format!(" to {level}") };
        let line = match &outcome {
            Ok(()) => format!("{name} {} {command}d{to}.", if is_dry { "can be" } else { "was" }),
            Err(error) => format!("{} not {command} {name}{to}. {error}", if is_dry { "Can" } else { "Could" }),
        };
        context.console.println(line).await?;
    }
    outcome.map_err(|_| Failure::new(format!("{0} out of {0} operation(s) failed.", levels.len())))
}
