//! `completions`: a script for the user's shell.

use std::collections::BTreeMap;

use clap_complete::Shell;
use tercet_admin::Console;
use tercet_shell::commands::{Failure, Format};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, mut command: clap::Command, console: &Console) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "tercet", &mut script);
    let script = String::from_utf8_lossy(&script);
    args.format.print(console, &BTreeMap::from([("script", &script)]), || script.to_string()).await
}
