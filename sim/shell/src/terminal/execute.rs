//! Running a parsed line. A pipeline's commands run side by side within the caller's task, so dropping it ends them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use tercet_admin::{Console, Input, Interrupt, Output, tools};
use tercet_host::sync::Watch;
use tercet_text::printable;

use super::builtins::{Builtin, Job};
use super::confined::Confined;
use super::meter::Meter;
use super::program::{Misuse, Program};
use super::syntax::{Pipeline, Stage, Stream, When};
use super::{Location, Session, meter, program};
use crate::commands::{Command, Context, Look, exit_code};

const PIPE_BYTES: usize = 64 << 10;
/// How long a consumer has to commit and leave its group, once it is told to stop.
const GRACE: Duration = Duration::from_secs(2);

/// What a command is run with.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub session: &'a Session,
    pub console: Console,
    pub look: Look,
    pub meter: &'a Meter,
    /// Set to end the whole line.
    pub stop: &'a Watch<Option<Interrupt>>,
    /// Set once the next command of the pipeline has ended.
    pub unread: Arc<Watch<bool>>,
}

impl Scope<'_> {
    pub(super) fn run<'a>(&'a self, list: &'a [Pipeline], location: &'a mut Location) -> BoxFuture<'a, u8> {
        Box::pin(async move {
            for Pipeline { when, stages } in list {
                if location.has_exited || self.stop.get().is_some() || self.meter.excess().is_some() {
                    break;
                }
                if *when == When::Always || (*when == When::Succeeded) == (location.code == 0) {
                    location.code = match &stages[..] {
                        [only] => self.clone().stage(only, location).await,
                        stages => self.pipeline(stages, location).await,
                    };
                }
            }
            location.code
        })
    }

    async fn pipeline(&self, stages: &[Stage], location: &Location) -> u8 {
        let (mut runs, mut stdin, mut unread_before) = (Vec::new(), self.console.stdin.clone(), None);
        for (index, stage) in stages.iter().enumerate() {
            let mut scope = self.clone();
            scope.console.stdin = stdin;
            stdin = Input::empty();
            if index + 1 < stages.len() {
                let (writer, reader) = tokio::io::duplex(PIPE_BYTES);
                stdin = Input::new(reader);
                scope.console.stdout = self.meter.piping(Output::new(writer));
                (scope.look, scope.unread) = (Look::default(), Arc::default());
            }
            // As in `sh`, a `cd` within a pipeline moves nobody else.
            let (feeder, mut location) = (unread_before.replace(scope.unread.clone()), location.clone());
            runs.push(async move {
                let code = scope.stage(stage, &mut location).await;
                feeder.inspect(|unread| unread.set(true));
                code
            });
        }
        join_all(runs).await.pop().unwrap_or(0)
    }

    async fn stage(mut self, stage: &Stage, location: &mut Location) -> u8 {
        let stream = |stream| match stream {
            Stream::Stdout => self.console.stdout.clone(),
            Stream::Stderr => self.console.stderr.clone(),
            Stream::Null => self.meter.piping(Output::new(tokio::io::sink())),
        };
        (self.console.stdout, self.console.stderr) = (stream(stage.stdout), stream(stage.stderr));
        match self.try_stage(stage, location).await {
            Ok(code) => code,
            Err(Misuse { message, code }) => {
                self.console.eprintln(printable(&message)).await;
                code
            }
        }
    }

    async fn try_stage(&self, stage: &Stage, location: &mut Location) -> Result<u8, Misuse> {
        if let Some((host, list)) = program::remote(stage)? {
            let mut visit = location.clone();
            let entered = program::broker_named(host).and_then(|broker| visit.enter(broker, &self.session.cluster));
            entered.map_err(|problem| Misuse::new(format!("ssh: {problem}")))?;
            visit.floor = visit.behind.len();
            return Ok(self.run(&list, &mut visit).await);
        }
        let (files, mut words) = (location.files(), Vec::<String>::new());
        for word in stage.words.iter().flat_map(|word| word.split_option("--files")) {
            let word = &word;
            let paths = files.expand(word).map_err(Misuse::new)?;
            // With no loops and no `$(…)`, this is the only way to dump every segment.
            let is_list = words.last().is_some_and(|flag| flag == "--files");
            words.extend(if is_list { vec![paths.join(",")] } else { paths });
        }
        let program = Program::named(&words, location.place.broker)?;
        Ok(self.supervise(program, words.first().map_or("", String::as_str), location).await)
    }

    /// Runs a program until it ends or is not wanted. One that listens for an interrupt then gets time to clean up.
    async fn supervise(&self, program: Program, name: &str, location: &mut Location) -> u8 {
        let (told, listens) = (Arc::new(Watch::new(None)), Arc::new(AtomicBool::new(false)));
        let mut console = self.console.clone();
        console.stdin = console.stdin.interrupts({
            let (told, listens) = (told.clone(), listens.clone());
            move || {
                listens.store(true, Ordering::Relaxed);
                let told = told.clone();
                Box::pin(async move { told.wait_map(|told| *told).await })
            }
        });
        let only_prints = program.only_prints();
        let unwanted = async {
            let interrupt = tokio::select! {
                biased;
                interrupt = self.stop.wait_map(|stop| *stop) => interrupt,
                () = self.unread.wait_for(|&unread| unread), if only_prints => Interrupt::Terminate,
            };
            told.set(Some(interrupt));
            if listens.load(Ordering::Relaxed) {
                self.session.host.sleep(GRACE).await;
            }
            interrupt as u8
        };
        tokio::select! {
            biased;
            code = Box::pin(self.start(program, name, console, location)) => code,
            code = unwanted => code,
        }
    }

    async fn start(&self, program: Program, name: &str, mut console: Console, location: &mut Location) -> u8 {
        let Session { host: outer, cluster, loads, .. } = self.session;
        // Commands escape what others wrote, and their colours must get through.
        if !matches!(program, Program::Command(_) | Program::Builtin(Builtin::Clear)) {
            (console.stdout, console.stderr) = (meter::harmless(&console.stdout), meter::harmless(&console.stderr));
        }
        let console = &console;
        match program {
            Program::Text(text) => exit_code(console.print(text).await.map_err(Into::into), console).await,
            Program::Builtin(builtin) => {
                let job = Job::new(name, console, self.look, location.files());
                builtin.run(job, self.session, location).await
            }
            Program::Tool(tool, args) => {
                let confined = Confined::new(outer, cluster, location.files());
                let mut context = cluster.tool_context(&confined.0, console);
                context.address_map = context.address_map.standing_on(location.place.broker);
                Box::pin(tools::run(tool, &args, &context)).await
            }
            Program::Command(command) => {
                let confined = Confined::new(outer, cluster, location.files());
                let context = Context { host: &confined.0, cluster, console, look: self.look };
                let outcome = match *command {
                    Command::Load(args) if args.needs_terminal() => {
                        Box::pin(loads.run(args, context, &self.session.loads_host.0)).await
                    }
                    command => Box::pin(command.run(context)).await,
                };
                exit_code(outcome, console).await
            }
        }
    }
}
