//! Giving a cluster the contents that it is to start with.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use tercet_admin::{Client, NewTopic};
use tercet_api::Error;
use tercet_security::acl::Acl;
use tercet_security::quota::Quota;

use super::Cluster;
use super::survey::Survey;
use crate::contents::{Contents, SeededTopic};

/// So that one request stays below the controller's limit on partitions.
const TOPICS_AT_ONCE: usize = 10;

impl Cluster {
    /// Adds what a ready cluster lacks of `contents`, now and at each reset. Returns a warning for all that
    /// exists already and differs.
    pub async fn fill(&self, contents: Contents) -> Result<Vec<String>, Error> {
        let mut warnings = self.layout().unknown_users(&contents);
        let with_records = contents.topics.iter().filter(|it| !it.records.is_empty());
        let mut unfinished = BTreeSet::from_iter(with_records.map(|it| it.topic.name.clone()));
        *self.0.contents.lock() = Arc::new(contents);
        let Some(store) = self.0.processes.store() else { return self.refill().await };
        warnings.extend(self.delete_unfinished(store.unfinished_topics()).await?);
        if !unfinished.is_empty() {
            let image = self.survey().await.image;
            unfinished.retain(|name| !image.topics.contains_key(name));
        }
        store.keep_unfinished_topics(unfinished)?;
        warnings.extend(self.refill().await?);
        store.keep_unfinished_topics(BTreeSet::new())?;
        Ok(warnings)
    }

    /// Or they would be taken to have all their records.
    async fn delete_unfinished(&self, names: BTreeSet<String>) -> Result<Vec<String>, Error> {
        let mut warnings = Vec::new();
        for name in names {
            if self.survey().await.image.topics.contains_key(&name) {
                let cannot = |error| Error::failed(format!("cannot delete the unfinished topic {name}: {error}"));
                let outcomes = self.client().delete_topics(&[&name]).await.map_err(cannot)?;
                outcomes.into_iter().try_for_each(|outcome| outcome.map(drop).map_err(cannot))?;
                warnings.push(format!(
                    "the last start ended before the topic {name} had all its records, so that topic was deleted"
                ));
            }
        }
        Ok(warnings)
    }

    pub(super) async fn refill(&self) -> Result<Vec<String>, Error> {
        let contents = self.0.contents.lock().clone();
        if *contents == Contents::default() {
            return Ok(Vec::new());
        }
        let (survey, fixed, client) = (self.survey().await, self.controller_settings(), self.client());
        let (existing, missing): (Vec<_>, Vec<_>) =
            contents.topics.iter().partition(|it| survey.image.topics.contains_key(&it.topic.name));
        let mut warnings = Vec::new();
        for SeededTopic { topic, must_match, .. } in existing {
            if *must_match {
                self.require_shape(&survey, &NewTopic { partitions: topic.partitions, ..NewTopic::new(&topic.name) })?;
            }
            let differences = self.differences(&survey, topic)?.join(", and ");
            let warning = format!("the topic {} exists already, and stays as it is: {differences}", topic.name);
            warnings.extend((!differences.is_empty()).then_some(warning));
        }
        for seeded in &missing {
            let (layers, now_ms) = (survey.image.settings(&fixed, None), Some(self.host().wall_ms()));
            seeded.check(layers, survey.image.brokers.len(), now_ms)?;
        }
        self.add_acls(&client, &contents.acls).await?;
        for some in missing.chunks(TOPICS_AT_ONCE) {
            self.add_topics(&client, some).await?;
        }
        // Last, since a default quota would slow the writing of the records.
        let quotas = try_join_all(contents.quotas.iter().map(|quota| self.add_quota(&client, &survey, quota))).await?;
        warnings.extend(quotas.into_iter().flatten());
        self.ready().await?;
        if missing.iter().any(|it| !it.records.is_empty()) {
            // A test that counts its program's writes must not find these.
            self.collect_all_traces().await;
            self.0.traces.lock().forget_requests();
        }
        Ok(warnings)
    }

    async fn add_topics(&self, client: &Client, topics: &[&SeededTopic]) -> Result<(), Error> {
        let cannot = |name: &str, error| Error::failed(format!("cannot create the topic {name}: {error}"));
        let wanted = Vec::from_iter(topics.iter().map(|it| it.topic.clone()));
        let outcomes = client.create_topics(&wanted).await.map_err(|error| cannot(&wanted[0].name, error))?;
        let mut writes = Vec::new();
        let mut refused = Ok(());
        for (seeded, outcome) in topics.iter().zip(outcomes) {
            match outcome {
                // A retry finds what its first try has made.
                Err(error) if error.name() != Some("TOPIC_ALREADY_EXISTS") => {
                    refused = refused.and(Err(cannot(&seeded.topic.name, error)));
                }
                _ => writes.push(self.add_records(client, seeded)),
            }
        }
        join_all(writes).await.into_iter().chain([refused]).collect()
    }

    async fn add_records(
        &self,
        client: &Client,
        SeededTopic { topic, records, .. }: &SeededTopic,
    ) -> Result<(), Error> {
        if records.is_empty() {
            return Ok(());
        }
        let written = self.write(&topic.name, records).await;
        if written.is_err() {
            // A topic with some of its records is worse than none.
            let _ = client.delete_topics(&[&topic.name]).await;
        }
        written.map(drop)
    }

    async fn add_acls(&self, client: &Client, acls: &[Acl]) -> Result<(), Error> {
        if acls.is_empty() {
            return Ok(());
        }
        let layout = self.layout();
        let acls = Vec::from_iter(
            acls.iter().map(|acl| Acl { principal: layout.principal_of(&acl.principal), ..acl.clone() }),
        );
        client.create_acls(&acls).await.map_err(|error| Error::failed(format!("cannot create the ACLs: {error}")))
    }

    /// A rate that is set already stays, with a warning if it differs.
    async fn add_quota(
        &self,
        client: &Client,
        survey: &Survey,
        Quota { entity, rates }: &Quota,
    ) -> Result<Vec<String>, Error> {
        let mut entity = entity.clone();
        if let Some(user) = entity.user.as_mut().filter(|user| !user.is_empty()) {
            *user = self.layout().principal_of(user).trim_start_matches("User:").to_owned();
        }
        let parts = Vec::from_iter(entity.parts().map(|(kind, name)| (kind, Some(name))));
        let has = |key| survey.image.security.quotas.0.get(&entity)?.get(key);
        let differing = rates.iter().filter_map(|(key, wanted)| Some((key, has(key).filter(|has| *has != wanted)?)));
        let warnings =
            differing.map(|(key, has)| format!("the {key} of {entity} is {has} already, and stays so")).collect();
        let rates = Vec::from_iter(
            rates.iter().filter(|(key, _)| has(key).is_none()).map(|(key, &rate)| (key.to_string(), rate)),
        );
        if rates.is_empty() {
            return Ok(warnings);
        }
        let changes = Vec::from_iter(rates.iter().map(|(key, rate)| (key.as_str(), Some(*rate))));
        let altered = client.alter_quotas(&parts, &changes).await;
        altered.map(|_| warnings).map_err(|error| Error::failed(format!("cannot set the quota of {entity}: {error}")))
    }
}
