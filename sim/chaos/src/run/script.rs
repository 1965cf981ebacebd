//! Causing an incident, line by line, and finding out whether it fired.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use tercet_api::{EventsQuery, NumberedEvent};
use tercet_checker::application::{Exchange, Outcome};
use tercet_ids::TopicPartition;
use tercet_proto::events::EventKind;
use tercet_shell::commands::Look;
use tercet_simulator::scenario::{Exit, Line, Observer, PlayEvent, Player, Scenario, Step};
use tercet_text::units;
use tercet_wire::api_name;

use super::{Halt, Normal, Run};
use crate::incident::{Action, Aim, Awaited, Incident, ProgramAction};

/// A request that has no answer after this long is being kept waiting.
const WAITING_US: i64 = 200_000;

/// Why a line failed, if it did.
type Unmet = Option<String>;

#[derive(Default)]
struct Failure(Unmet);

impl Run<'_> {
    /// Returns why it did not fire, if it did not.
    pub(super) async fn cause(&self, incident: &Incident, normal: &Normal) -> Result<Unmet, Halt> {
        let aim = Aim { commit: normal.aim.commit.clone(), ..self.activity().aim.clone() };
        let unmet = tokio::select! {
            biased;
            unmet = self.play_lines(incident, &aim) => unmet?,
            ended = self.until(Duration::MAX, || self.has_ended()) => ended.map(|_| None)?,
        };
        if unmet.is_some() {
            return Ok(unmet);
        }
        // The lines may have seen a rule act before its event came in.
        let _ = self.attached.control.call(&EventsQuery { tail: Some(1), ..EventsQuery::default() }).await;
        self.look()?;
        let unmet = self.why_harmless(&self.cluster.recent_events(usize::MAX));
        Ok(unmet.map(|unmet| if self.has_ended() { "the program ended first".to_owned() } else { unmet }))
    }

    async fn play_lines(&self, incident: &Incident, aim: &Aim) -> Result<Unmet, Halt> {
        let mut player = Player::new(self.host(), &self.attached, Look::default());
        let brokers = Vec::from_iter(self.attached.brokers().keys().map(|id| id.0));
        let began_us = self.host().wall_us();
        for step in &incident.scenario.steps {
            play(&mut player, step.at, None).await;
            for line in &step.lines {
                let texts = match aim.lines(&line.text, &brokers) {
                    Ok(texts) => texts,
                    Err(problem) => return Ok(Some(problem)),
                };
                for text in texts {
                    let unmet = match Action::parse(&text) {
                        None => play(&mut player, None, Some(Line { text: text.clone(), ..line.clone() })).await,
                        Some(Err(problem)) => Some(problem),
                        Some(Ok(action)) => {
                            play(&mut player, line.at, None).await;
                            self.act(action, began_us).await?.filter(|_| line.expect.exit != Exit::Any)
                        }
                    };
                    if let Some(unmet) = unmet {
                        return Ok(Some(format!("`{text}` failed: {unmet}")));
                    }
                }
            }
        }
        Ok(None)
    }

    async fn act(&self, action: Action, began_us: i64) -> Result<Unmet, Halt> {
        match action {
            Action::Program(ProgramAction::Kill) => self.kill_program().await?,
            Action::Program(ProgramAction::Pause) => self.pause_program().await,
            Action::Program(ProgramAction::Resume) => self.resume_program(),
            Action::Program(ProgramAction::Start) if self.is_running() => {
                return Ok(Some("the program is running; kill or pause it first".to_owned()));
            }
            Action::Program(ProgramAction::Start) => self.start_program()?,
            Action::Program(ProgramAction::Wait(awaited)) => return self.await_request(&awaited, began_us).await,
            Action::Feed { records } => return self.await_fed(records.into()).await,
        }
        Ok(None)
    }

    /// At least one in each partition.
    pub(super) async fn await_fed(&self, records: usize) -> Result<Unmet, Halt> {
        let Some(feed) = &self.feed else { return Ok(None) };
        let goal = feed.fed().len() + records.max(2 * feed.partitions as usize);
        let limit = self.setup.args.patience + feed.pace.get().max(super::PACE_MAX) * goal as u32;
        let in_time = self.until(limit, || feed.fed().len() >= goal).await?;
        Ok((!in_time).then(|| format!("{} takes no records", feed.topic)))
    }

    async fn await_request(&self, awaited: &Awaited, began_us: i64) -> Result<Unmet, Halt> {
        let from_us = if awaited.error.is_some() { began_us } else { self.host().wall_us() };
        let (mut looked_at, mut waiting) = (0, Vec::<usize>::new());
        let mut has_come = || {
            let observer = self.observer.borrow();
            let exchanges = observer.exchanges();
            waiting.extend(std::mem::replace(&mut looked_at, exchanges.len())..exchanges.len());
            let now_us = self.host().wall_us();
            let has_come = waiting.iter().any(|&index| is_awaited(&exchanges[index], awaited, from_us, now_us));
            waiting.retain(|&index| exchanges[index].outcome() == Outcome::Waiting);
            has_come
        };
        let (limit, mut came) = (awaited.timeout.unwrap_or(self.startup_limit()), false);
        let is_over = || {
            came = has_come();
            came || self.last_ending().is_some()
        };
        self.until(limit, is_over).await?;
        Ok(match self.last_ending() {
            _ if came => None,
            Some(_) if self.has_zombie.get() => {
                Some("a second copy of the program ends while the first exists".to_owned())
            }
            Some(_) => Some("the program is not running".to_owned()),
            None => Some(format!("no such {} came in {}", api_name(awaited.api as i16), units::span(limit))),
        })
    }

    /// An incident fired if it did something, and each of its rules acted.
    fn why_harmless(&self, events: &[NumberedEvent]) -> Unmet {
        let observer = self.observer.borrow();
        let mut acted = BTreeSet::from_iter(observer.exchanges().iter().filter_map(|it| it.request.fault));
        let (mut rules, mut has_done_something) =
            (Vec::new(), self.started.borrow().len() > 1 || !self.is_running() && !self.has_ended());
        for NumberedEvent { event, .. } in events {
            match &event.kind {
                EventKind::FaultInjected { id, fault } if fault.starts_with("rule ") => rules.push((*id, fault)),
                EventKind::FaultInjected { fault, .. } if let Some(client) = stranger(fault, observer.exchanges()) => {
                    return Some(format!(
                        "`{fault}` touched nobody, since the program has no client with the id {client}"
                    ));
                }
                EventKind::FaultFired { id } => _ = acted.insert(*id),
                EventKind::FaultInjected { .. }
                | EventKind::MemberRemoved { .. }
                | EventKind::LogStartRaised { .. }
                | EventKind::SettingsChanged { .. }
                | EventKind::PartitionsAdded { .. }
                | EventKind::ReplicasChanged { .. }
                | EventKind::TopicDeleted { .. }
                | EventKind::Warped { .. } => has_done_something = true,
                _ => {}
            }
        }
        match rules.iter().find(|(id, _)| !acted.contains(id)) {
            // What it met so far may be why it ended.
            Some(_) if self.has_ended() && !acted.is_empty() => None,
            Some((id, rule)) => Some(format!("`{rule}` met no request; follow it with `wait hits {id} 1`")),
            None => (rules.is_empty() && !has_done_something).then(|| "its lines caused no fault".to_owned()),
        }
    }
}

/// A client that a fault names, and that has sent nothing.
fn stranger<'a>(fault: &'a str, exchanges: &[Exchange]) -> Option<&'a str> {
    // An id may have spaces, so only its first word is compared.
    let mut named = fault.split(' ').filter_map(|word| word.strip_prefix("client:"));
    named.find(|&id| !exchanges.iter().any(|it| it.request.client_id.split(' ').next() == Some(id)))
}

fn is_awaited(exchange: &Exchange, awaited: &Awaited, from_us: i64, now_us: i64) -> bool {
    let names_it = |wanted: &TopicPartition| exchange.partitions().any(|(name, _)| name == *wanted);
    if !exchange.is(awaited.api) || !awaited.partition.as_ref().is_none_or(names_it) {
        return false;
    }
    let (request, is_new) = (&exchange.request, exchange.request.at_us >= from_us);
    match (awaited.error, exchange.outcome()) {
        (Some(code), _) => {
            let mut errors = request.entries.iter().map(|entry| entry.error).chain([request.error]);
            exchange.ended_us() >= from_us && errors.any(|error| error == i32::from(code))
        }
        (None, outcome) if awaited.ok => is_new && outcome == Outcome::Acknowledged,
        (None, Outcome::Waiting) => now_us - request.at_us.max(from_us) >= WAITING_US,
        (None, _) => is_new,
    }
}

/// Waits for a time, and types a line.
async fn play(player: &mut Player, at: Option<Duration>, line: Option<Line>) -> Unmet {
    let steps = vec![Step { at, lines: Vec::from_iter(line), ..Step::default() }];
    let mut failure = Failure::default();
    player.play(&Scenario { steps, ..Scenario::default() }, &mut failure).await;
    failure.0
}

impl Observer for Failure {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        if let PlayEvent::Entered(entered) = event
            && let Some(unmet) = entered.unmet.first()
        {
            let error = entered.output.lines().find_map(|line| line.strip_prefix("error: "));
            self.0 = Some(error.map_or_else(|| format!("expected {unmet}"), str::to_owned));
        }
        ControlFlow::Continue(())
    }
}
