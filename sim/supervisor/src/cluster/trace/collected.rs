//! The brokers' pages, put together.

use std::collections::BTreeMap;

use tercet_ids::BrokerId;
use tercet_proto::pb::{ClientView, Ending, TracePage, TraceRequest, TracedRequest};
use tercet_proto::trace::{Clients, RequestLog};

use super::least_acls::Need;

/// What three brokers hold, and a little more.
const LOG_BYTES_MAX: usize = 4 << 20;
const NEEDS_MAX: usize = 200_000;

#[derive(Default)]
pub(in crate::cluster) struct Collected {
    finished: RequestLog<LOG_BYTES_MAX>,
    /// The latest of each broker's present process, without its finished requests.
    pages: BTreeMap<BrokerId, TracePage>,
    /// Those of processes that have ended.
    earlier_clients: Clients,
    missed_by_brokers: u64,
    is_unwanted: bool,
    /// Each with whether it was ever allowed.
    pub(super) needs: BTreeMap<Need, bool>,
    pub(super) lacks_needs: bool,
}

impl Collected {
    pub fn next_request(&self, broker: BrokerId) -> TraceRequest {
        let request = |page: &TracePage| TraceRequest {
            incarnation: page.incarnation.clone(),
            after: page.last,
            permissions_after: page.permission_count,
        };
        self.pages.get(&broker).map(request).unwrap_or_default()
    }

    /// Pages may overlap, and overtake each other.
    pub fn add(&mut self, broker: BrokerId, mut page: TracePage) {
        // A broker that someone else runs may have been started again.
        if self.pages.get(&broker).is_some_and(|known| known.incarnation != page.incarnation) {
            self.process_ended(broker);
        }
        self.lacks_needs |= page.lacks_permissions || self.needs.len() > NEEDS_MAX;
        for permission in
            std::mem::take(&mut page.permissions).into_iter().take(NEEDS_MAX.saturating_sub(self.needs.len()) + 1)
        {
            let was_allowed = permission.was_allowed;
            Need::of(permission).into_iter().for_each(|need| *self.needs.entry(need).or_default() |= was_allowed);
        }
        let known = self.pages.get(&broker).map_or(0, |known| known.last);
        let Some(new) = page.last.checked_sub(known) else { return };
        let sent = page.finished.len() as u64;
        self.missed_by_brokers += new.saturating_sub(sent);
        page.decode_finished().skip(sent.saturating_sub(new) as usize).for_each(|it| self.finished.push(&it));
        self.pages.insert(broker, TracePage { finished: Vec::new(), ..page });
    }

    pub fn process_ended(&mut self, broker: BrokerId) {
        let Some(page) = self.pages.remove(&broker) else { return };
        for mut request in page.waiting {
            request.set_ending(Ending::BrokerEnded);
            self.finished.push(&request);
        }
        page.clients.into_iter().for_each(|view| self.earlier_clients.add(&ClientView { connections: 0, ..view }));
    }

    /// Drops the requests that have finished, without counting them as missed.
    pub fn forget_requests(&mut self) {
        (self.finished, self.missed_by_brokers) = Default::default();
    }

    pub fn clear(&mut self) {
        *self = Self { is_unwanted: self.is_unwanted, ..Self::default() };
    }

    pub fn finished(&self) -> &RequestLog<LOG_BYTES_MAX> {
        &self.finished
    }

    pub fn waiting(&self) -> impl Iterator<Item = &TracedRequest> {
        self.pages.values().flat_map(|page| &page.waiting)
    }

    pub fn missed(&self) -> u64 {
        self.missed_by_brokers + self.finished.forgotten()
    }

    pub fn clients(&self) -> Vec<ClientView> {
        let mut clients = self.earlier_clients.clone();
        self.pages.values().flat_map(|page| &page.clients).for_each(|view| clients.add(view));
        clients.into_views()
    }

    pub fn is_wanted(&self) -> bool {
        !self.is_unwanted
    }

    pub fn set_unwanted(&mut self) {
        self.is_unwanted = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_is_kept_once_and_a_gap_is_counted() {
        let mut collected = Collected::default();
        for (incarnation, numbers) in [("a", 1..=2), ("a", 1..=3), ("a", 1..=2), ("a", 6..=6), ("b", 1..=1)] {
            let mut log = RequestLog::<1000>::default();
            numbers.clone().for_each(|at_us| log.push(&TracedRequest { at_us, ..Default::default() }));
            let page = TracePage { incarnation: incarnation.into(), last: *numbers.end() as u64, ..Default::default() };
            collected.add(BrokerId(1), TracePage { finished: log.encoded(), ..page });
        }
        let kept = Vec::from_iter(collected.finished().after(0).map(|(_, request)| request.at_us));
        assert_eq!((kept, collected.missed()), (vec![1, 2, 3, 6, 1], 2));
    }
}
