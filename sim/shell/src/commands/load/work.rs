//! `load --group --protocol share`: working through a queue, and accepting each record.

use std::time::Duration;

use tercet_admin::{Acknowledge, Client, ConsumedRecord, ShareConfig, ShareConsumer};
use tercet_api::Error;

use super::Args;
use super::consume::{POLL_INTERVAL, Report};
use crate::commands::Context;

/// Well within the shortest lock, which is a second.
const RENEW_INTERVAL: Duration = Duration::from_millis(300);

pub(super) struct Worker<'a> {
    args: &'a Args,
    client: Client,
    group: &'a str,
    consumer: ShareConsumer,
}

impl<'a> Worker<'a> {
    pub fn new(args: &'a Args, group: &'a str, context: Context<'_>) -> Self {
        let (client, mut config) = (args.client(context.cluster, context.host), ShareConfig::new(group));
        // A record that it acquired and did not handle would have used up a delivery.
        if args.member.work.is_some() || args.count.is_some() || args.rate.is_some() {
            (config.records_max, config.is_exact, config.takes_turns) = (1, true, true);
        }
        let consumer = ShareConsumer::new(&client, config, [&args.topic]);
        Self { args, client, group, consumer }
    }

    /// Unless it `ends`, it waits out any lull or failure.
    pub async fn run(&mut self, ends: bool, report: &mut Report) -> Result<(), Error> {
        let (args, host) = (self.args, self.client.host().clone());
        let (count, mut progress_at) = (args.count.unwrap_or(u64::MAX), host.now());
        while report.read < count {
            let polled_at = host.now();
            let records = match self.consumer.poll(POLL_INTERVAL).await {
                Err(_) if !ends => {
                    host.sleep(POLL_INTERVAL).await;
                    continue;
                }
                polled => polled.map_err(|error| Error::failed(format!("cannot read {}: {error}", args.topic)))?,
            };
            let taken = &records[..records.len().min((count - report.read).try_into().unwrap_or(usize::MAX))];
            self.handle(taken, report).await;
            if let Some(rate) = args.rate {
                host.sleep_until(polled_at + Duration::from_secs_f64(taken.len() as f64 / rate)).await;
            }
            let is_joined = !self.consumer.assignment().is_empty();
            if !ends || !taken.is_empty() || args.count.is_none() && args.rate.is_some() && is_joined {
                progress_at = host.now();
            } else if args.count.is_none() && is_joined && self.is_drained().await {
                break;
            } else if host.now() - progress_at >= args.timeout() {
                return Err(args.no_record_came(self.consumer.last_error()));
            }
        }
        Ok(())
    }

    async fn handle(&mut self, records: &[ConsumedRecord], report: &mut Report) {
        let (member, host) = (&self.args.member, self.client.host().clone());
        let is_fatal = |record: &ConsumedRecord| {
            let value = String::from_utf8_lossy(record.value.as_deref().unwrap_or_default());
            member.crash_on.as_ref().is_some_and(|text| value.contains(text))
        };
        if records.iter().any(is_fatal) {
            report.crashes += 1;
            self.consumer.disconnect();
            return;
        }
        for record in records {
            let done_at = host.now() + member.work.unwrap_or_default();
            while member.renew && host.now() + RENEW_INTERVAL < done_at {
                host.sleep(RENEW_INTERVAL).await;
                self.consumer.acknowledge(record, Acknowledge::Renew);
                self.commit(report).await;
            }
            host.sleep_until(done_at).await;
            report.read += 1;
            report.redelivered += u64::from(record.deliveries > Some(1));
            self.consumer.acknowledge(record, Acknowledge::Accept);
        }
        self.commit(report).await;
    }

    async fn commit(&mut self, report: &mut Report) {
        self.consumer.commit().await;
        self.consumer.take_outcomes().into_iter().for_each(|it| report.note(it.outcome));
    }

    /// Whether the group has finished with all records of this member's partitions.
    async fn is_drained(&self) -> bool {
        let offsets = self.client.share_offsets(self.group).await.unwrap_or_default();
        self.consumer
            .assignment()
            .iter()
            .all(|it| offsets.get(it).copied().flatten().is_some_and(|it| it.lag == Some(0)))
    }

    pub async fn close(self, report: &mut Report) -> Result<(), tercet_admin::Error> {
        let (last, left) = self.consumer.close().await;
        last.into_iter().for_each(|it| report.note(it.outcome));
        left
    }
}
