//! `tercet --help`, with the commands grouped by job.

use clap::{Command, Subcommand};
use tercet_api::FaultCommand;
use tercet_shell::commands::Format;

use crate::tools::ToolCall;

struct Group {
    title: &'static str,
    commands: Members,
    example: &'static str,
}

enum Members {
    Named(&'static [&'static str]),
    /// Those of which this holds.
    Matching(fn(&str) -> bool),
}

const GROUPS: &[Group] = &[
    Group {
        title: "Test your application",
        commands: Members::Named(&["chaos", "incidents", "exec"]),
        example: "tercet chaos --feed orders --expect invoices -- python billing.py",
    },
    Group {
        title: "Learn",
        commands: Members::Named(&["demo", "scenarios", "run", "play", "export", "size"]),
        example: "tercet demo",
    },
    Group {
        title: "Start and use a cluster",
        commands: Members::Named(&["up", "down", "client-config", "load", "shell", "env", "completions", "schema"]),
        example: "tercet up --detach --topic orders",
    },
    Group {
        title: "Look at it",
        commands: Members::Named(&[
            "status",
            "replicas",
            "events",
            "logs",
            "clients",
            "trace",
            "least-acls",
            "why",
            "faults",
        ]),
        example: "tercet replicas orders",
    },
    Group {
        title: "Cause a fault",
        commands: Members::Matching(|name| FaultCommand::<Format>::has_subcommand(name) || name == "evict"),
        example: "tercet kill leader:orders-0 --for 10s",
    },
    Group {
        title: "Recover, and find out what was lost",
        commands: Members::Named(&["heal", "start", "resume", "wait", "check", "sim"]),
        example: "tercet heal && tercet wait healthy && tercet check",
    },
    Group {
        title: "Change its brokers",
        commands: Members::Named(&["add-broker", "remove-broker", "restart"]),
        example: "tercet remove-broker 4 --drain",
    },
    Group {
        title: "Go back to an earlier state",
        commands: Members::Named(&["snapshot", "restore", "reset"]),
        example: "tercet snapshot seeded && tercet restore seeded",
    },
    Group {
        title: "Age its data",
        commands: Members::Named(&["roll", "compact", "retain", "warp"]),
        example: "tercet warp 8d",
    },
    Group {
        title: "Kafka's tools",
        commands: Members::Matching(ToolCall::has_subcommand),
        example: "tercet topics --describe --topic orders",
    },
    Group {
        title: "Run nodes on separate hosts",
        commands: Members::Named(&["controller", "broker", "attach"]),
        example: "tercet broker server.properties",
    },
];

/// Replaces clap's single list of commands.
pub fn grouped(program: Command) -> Command {
    let mut text = String::new();
    for group in GROUPS {
        text += &format!("{}:\n", group.title);
        for command in group.members(&program) {
            text += &format!("  {:27}{}\n", command.get_name(), command.get_about().unwrap_or_default());
        }
        text += &format!("  Example: {}\n\n", group.example);
    }
    let closing = "`tercet COMMAND --help` lists a command's flags, with an example.";
    program
        .help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{text}Options:\n{{options}}\n\n{closing}"))
}

impl Group {
    fn members<'a>(&self, program: &'a Command) -> Vec<&'a Command> {
        match self.commands {
            Members::Named(names) => names.iter().filter_map(|name| program.find_subcommand(name)).collect(),
            Members::Matching(holds) => program.get_subcommands().filter(|it| holds(it.get_name())).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use tercet_admin::tools;

    use super::*;
    use crate::arguments::Arguments;

    #[track_caller]
    fn assert_runs(example: &str) {
        let line = example.trim_start_matches("eval \"$(").trim_end_matches(")\"");
        for command in line.split(" && ") {
            Arguments::command().try_get_matches_from(command.split(' ')).unwrap();
        }
    }

    #[test]
    fn every_command_is_in_one_group_and_has_an_example_that_parses() {
        let program = Arguments::command();
        GROUPS.iter().for_each(|group| assert_runs(group.example));
        for condition in program.find_subcommand("wait").unwrap().get_subcommands() {
            assert_runs(condition.get_after_help().unwrap().to_string().trim_start_matches("Example: "));
        }
        for command in program.get_subcommands().filter(|it| !it.is_hide_set()) {
            let name = command.get_name();
            let members = GROUPS.iter().flat_map(|group| group.members(&program));
            assert_eq!(members.filter(|it| it.get_name() == name).count(), 1, "{name}");
            if let Some(tool) = tools::find(name) {
                tool.check(&Vec::from_iter(tool.example.split(' ').map(str::to_owned))).unwrap();
            } else {
                let example = command.get_after_help().expect(name).to_string();
                assert!(example.contains(&format!("tercet {name}")), "{example}");
                assert_runs(example.rsplit("Example: ").next().unwrap());
            }
        }
    }
}
