//! `snapshot`, `restore` and `reset`.

use tercet_api::{DeleteSnapshot, Reset, Restore, Snapshot, SnapshotList, SnapshotName, SnapshotsQuery, TakeSnapshot};
use tercet_text::{counted, printable, units};

use super::text::{Line, PLAIN, table};
use super::{Context, Failure, Format};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Up to 64 letters, digits, dots, dashes and underscores; with none, the snapshots are listed
    name: Option<String>,
    /// Remove this snapshot
    #[arg(long, requires = "name")]
    delete: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(Args { name, delete, format }: Args, context: Context<'_>) -> Result<(), Failure> {
    let Context { cluster, console, .. } = context;
    match name {
        None => list(&cluster.control.call(&SnapshotsQuery {}).await?, format, context).await,
        Some(name) if delete => {
            let left = cluster.control.call(&DeleteSnapshot(SnapshotName { name: name.clone() })).await?;
            format.print(console, &left, || format!("Deleted snapshot {name}.\n")).await
        }
        Some(name) => {
            let taken = cluster.control.call(&TakeSnapshot(SnapshotName { name })).await?;
            let (name, brokers, size) =
                (&taken.name, counted(taken.brokers as u64, "broker"), units::size(taken.bytes));
            format.print(console, &taken, || format!("Took snapshot {name}, of {brokers} and {size}.\n")).await
        }
    }
}

async fn list(list: &SnapshotList, format: Format, context: Context<'_>) -> Result<(), Failure> {
    let row = |it: &Snapshot| {
        let age = units::elapsed(context.host.wall_ms().saturating_sub(it.taken_at_ms).max(0).unsigned_abs());
        Vec::from(
            [printable(&it.name), age, it.brokers.to_string(), units::size(it.bytes)].map(|it| Line::new(PLAIN, it)),
        )
    };
    let text = || match list.snapshots.is_empty() {
        true => "There is no snapshot. `snapshot NAME` takes one.\n".to_owned(),
        false => context.look.render(&table(&["SNAPSHOT", "AGE", "BROKERS", "SIZE"], list.snapshots.iter().map(row))),
    };
    format.print(context.console, list, text).await?;
    for problem in &list.unreadable {
        context.console.eprintln(format!("warning: {}", printable(problem))).await;
    }
    Ok(())
}

pub(super) async fn restore(args: super::Args<SnapshotName>, context: Context<'_>) -> Result<(), Failure> {
    let restored = context.cluster.control.call(&Restore(args.request.clone())).await?;
    let (name, took) = (args.request.name, units::elapsed(restored.took_ms));
    args.format.print(context.console, &restored, || format!("Restored snapshot {name} in {took}.\n")).await
}

pub(super) async fn reset(format: Format, context: Context<'_>) -> Result<(), Failure> {
    let restored = context.cluster.control.call(&Reset {}).await?;
    let took = units::elapsed(restored.took_ms);
    format.print(context.console, &restored, || format!("Reset the cluster in {took}.\n")).await
}
