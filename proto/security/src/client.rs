//! What a client needs to reach a secured listener, from the settings of a Java client.

use std::sync::Arc;

use tercet_host::Host;
use tercet_settings::Overrides;

use crate::sasl::client::SaslClient;
use crate::tls::TlsClient;
use crate::{Protocol, given};

/// The default is PLAINTEXT.
#[derive(Clone, Default)]
pub struct ClientSecurity {
    pub tls: Option<Arc<TlsClient>>,
    pub sasl: Option<Arc<SaslClient>>,
}

impl ClientSecurity {
    pub fn new(settings: &Overrides, host: &Host) -> Result<Self, String> {
        let named = given(settings, "security.protocol").unwrap_or("PLAINTEXT");
        let unknown = |_| format!("security.protocol is {}; choose {}", named.escape_debug(), Protocol::CHOICES);
        let protocol: Protocol = named.parse().map_err(unknown)?;
        Ok(Self {
            tls: protocol.has_tls().then(|| TlsClient::new(settings, host)).transpose()?.map(Arc::new),
            sasl: protocol.has_sasl().then(|| SaslClient::new(settings, host)).transpose()?.map(Arc::new),
        })
    }
}

impl std::fmt::Debug for ClientSecurity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Protocol::with(self.tls.is_some(), self.sasl.is_some()).fmt(f)
    }
}

pub fn is_client_setting(name: &str) -> bool {
    ["security.", "ssl.", "sasl."].iter().any(|family| name.starts_with(family))
}
