//! What a broker keeps for TLS, SASL, ACLs and quotas. `api` applies it to each connection and request.

mod listeners;
mod permissions;
mod usage;

pub(crate) use listeners::{ListenerSecurity, Listeners};
pub(crate) use permissions::Permissions;
pub(crate) use usage::Usage;
