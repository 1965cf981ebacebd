//! A group as others are shown it.

use super::Group;
use crate::classic::ClassicGroup;
use crate::consumer::{PROTOCOL_TYPE, Stored};

/// A consumer group is shown as far as it is committed.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Classic(&'a ClassicGroup),
    Consumer(&'a Stored),
}

/// What ListGroups says of a group.
#[derive(Clone)]
pub struct Listing {
    pub id: String,
    pub kind: &'static str,
    pub protocol_type: String,
    pub state: &'static str,
}

impl Group {
    /// `None` until its first record is committed.
    pub fn view(&self) -> Option<View<'_>> {
        match self.consumer.committed.is_blank() {
            true => self.exists.then_some(View::Classic(&self.classic)),
            false => Some(View::Consumer(&self.consumer.committed)),
        }
    }

    pub fn listing(&self) -> Option<Listing> {
        let view = self.view()?;
        let (kind, protocol_type) = match view {
            View::Classic(group) => ("classic", group.protocol_type.clone()),
            View::Consumer(_) => ("consumer", PROTOCOL_TYPE.to_owned()),
        };
        Some(Listing { id: self.id.clone(), kind, protocol_type, state: view.state() })
    }
}

impl View<'_> {
    pub fn state(self) -> &'static str {
        match self {
            Self::Classic(group) => group.state_name(),
            Self::Consumer(group) => group.state().name(),
        }
    }

    /// Or the epoch of a consumer group.
    pub fn generation(self) -> i32 {
        match self {
            Self::Classic(group) => group.generation,
            Self::Consumer(group) => group.epoch(),
        }
    }

    pub fn member_ids(self) -> Vec<String> {
        match self {
            Self::Classic(group) => group.members().map(|member| member.id.clone()).collect(),
            Self::Consumer(group) => group.members.keys().cloned().collect(),
        }
    }
}
