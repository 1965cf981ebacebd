//! Kafka's standard authorizer: super users pass, then any deny wins, then any allow.

use std::net::IpAddr;

use tercet_settings::AuthorizerSettings;

use crate::acl::{Acl, Acls, Operation, Resource, ResourceType, WILDCARD};

const EVERYONE: &str = "User:*";

/// One client's view of the ACLs.
#[derive(Clone, Copy)]
pub struct Authorizer<'a> {
    pub settings: &'a AuthorizerSettings,
    pub acls: &'a Acls,
    pub principal: &'a str,
    /// Its IP address.
    pub host: &'a str,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    NoAcl,
    By(Acl),
}

impl Authorizer<'_> {
    pub fn judge(&self, operation: Operation, resource: Resource<'_>) -> Result<(), Denial> {
        if self.settings.super_users.contains(self.principal) {
            return Ok(());
        }
        let (mut is_governed, mut is_allowed) = (false, false);
        for acl in self.acls.applying_to(resource) {
            is_governed = true;
            match acl.allows {
                _ if !self.is_named_in(acl) => {}
                true => is_allowed |= acl.operation.implies(operation),
                false if [operation, Operation::All].contains(&acl.operation) => return Err(Denial::By(acl.clone())),
                false => {}
            }
        }
        if is_allowed || !is_governed && self.settings.allows_if_no_acl { Ok(()) } else { Err(Denial::NoAcl) }
    }

    /// Whether there could be a topic that it may write.
    pub fn may_write_any_topic(&self) -> bool {
        // No real name has this character, so only a wildcard or a prefix covers it.
        const OTHER: &str = "\0";
        let granted = self.acls.iter().filter(|it| it.resource_type == ResourceType::Topic && self.is_named_in(it));
        let samples = granted.map(|acl| acl.name.clone() + if acl.is_prefixed { OTHER } else { "" });
        let mut samples = [OTHER.to_owned()].into_iter().chain(samples);
        samples.any(|name| self.judge(Operation::Write, ResourceType::Topic.named(&name)).is_ok())
    }

    fn is_named_in(&self, acl: &Acl) -> bool {
        // Java spells out every group of an IPv6 address.
        let is_same_ip = || acl.host.parse::<IpAddr>().is_ok_and(|ip| self.host.parse() == Ok(ip));
        (acl.principal == self.principal || acl.principal == EVERYONE)
            && (acl.host == WILDCARD || acl.host == self.host || is_same_ip())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is as in `+bob Read orders`; `-` denies, and a name that ends in `+` is a prefix.
    fn acls(text: &str) -> Acls {
        let acl = |line: &str| {
            let words = Vec::from_iter(line.split_whitespace());
            Acl {
                resource_type: ResourceType::Topic,
                name: words[2].trim_end_matches('+').into(),
                is_prefixed: words[2].ends_with('+'),
                principal: crate::principal(&words[0][1..]),
                host: (*words.get(3).unwrap_or(&"*")).into(),
                operation: Operation::named(words[1]).unwrap(),
                allows: words[0].starts_with('+'),
            }
        };
        Vec::from_iter(text.split_terminator(',').map(acl)).into()
    }

    fn of_bob<T>(stored: &str, allows_if_no_acl: bool, ask: impl Fn(Authorizer<'_>) -> T) -> T {
        let settings = AuthorizerSettings { super_users: ["User:root".into()].into(), allows_if_no_acl };
        ask(Authorizer { settings: &settings, acls: &acls(stored), principal: "User:bob", host: "::1" })
    }

    #[test]
    fn kafkas_rules_hold() {
        for (stored, is_open, wanted, is_allowed) in [
            ("", false, "Read", false),
            ("", true, "Read", true),
            ("+eve Read orders", true, "Read", false),
            ("+eve Read other", true, "Read", true),
            ("+bob Read orders", false, "Describe", true),
            ("+bob Create orders", false, "Describe", false),
            ("+bob AlterConfigs orders", false, "DescribeConfigs", true),
            ("+bob All ord+, -bob Read orders", false, "Read", false),
            ("+bob All ord+, -bob Read orders", false, "Describe", true),
            ("+bob Read *, -* All o+", false, "Read", false),
            ("+* Read *", false, "Read", true),
            ("+bob Read ord*", false, "Read", false),
            ("+bob Read *+", false, "Read", false),
            ("+Bob Read orders", false, "Read", false),
            ("+bob Read orders localhost", false, "Read", false),
            ("+bob Read orders 0:0:0:0:0:0:0:1", false, "Read", true),
        ] {
            let (operation, orders) = (Operation::named(wanted).unwrap(), ResourceType::Topic.named("orders"));
            assert_eq!(of_bob(stored, is_open, |it| it.judge(operation, orders).is_ok()), is_allowed, "{stored}");
            let root = |it: Authorizer<'_>| Authorizer { principal: "User:root", ..it }.judge(operation, orders);
            assert_eq!(of_bob(stored, is_open, root), Ok(()));
        }
    }

    #[test]
    fn a_write_that_is_denied_again_does_not_count() {
        for (stored, may) in [
            ("+bob Read a", false),
            ("+bob Write a", true),
            ("+bob Write a+, -bob Write a", true),
            ("+bob Write ab+, -bob Write a+", false),
        ] {
            assert_eq!(of_bob(stored, false, |it| it.may_write_any_topic()), may, "{stored}");
        }
    }
}
