//! Who may use the control API.
//!
//! A page elsewhere sends its own `Origin`. One that has rebound its name to our address may send
//! none, but its name is then in `Host`. Neither stops a program on another machine; the token does.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, HeaderValue};
use tercet_host::net::is_same_token;

use super::{Error, ErrorKind};

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "::1"];

#[derive(Clone, Default)]
pub struct Guard {
    /// Our names besides loopback's, with no brackets or port.
    pub names: Vec<String>,
    pub token: Option<String>,
    pub has_tls: bool,
}

impl Guard {
    pub fn around(self, router: axum::Router) -> axum::Router {
        let guard = Arc::new(self);
        router.layer(middleware::from_fn(move |request: Request, next: Next| {
            // A browser cannot send a token with a page's address, so the page asks for it.
            let is_page = request.uri().path() == "/";
            let admitted = match guard.admit(request.headers()) {
                Err(error) if is_page && error.kind == ErrorKind::Unauthorized => Ok(()),
                admitted => admitted,
            };
            async move {
                match admitted {
                    Ok(()) => next.run(request).await,
                    Err(error) => error.into_response(),
                }
            }
        }))
    }

    fn scheme(&self) -> &'static str {
        if self.has_tls { "https://" } else { "http://" }
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Error> {
        let forbidden = |message| Error::new(ErrorKind::Forbidden, message);
        let port = match Vec::from_iter(headers.get_all(HOST))[..] {
            [host] => host.to_str().ok().and_then(|host| self.our_port(host)),
            _ => None,
        };
        let port = port.ok_or_else(|| {
            forbidden("the Host header must name this machine; use localhost, or give the name to `up --allow-host`")
        })?;
        let is_ours = |origin: &HeaderValue| {
            origin.to_str().ok().and_then(|origin| self.our_port(origin.strip_prefix(self.scheme())?)) == Some(port)
        };
        if !headers.get_all(ORIGIN).iter().all(is_ours) {
            return Err(forbidden(
                "a page from another Origin may not use the control API; call it from a program instead",
            ));
        }
        let shown = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let shown = shown.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        if self
            .token
            .as_ref()
            .is_some_and(|token| !shown.is_some_and(|shown| is_same_token(shown.as_bytes(), token.as_bytes())))
        {
            let message = "this cluster is secured, or listens beyond loopback; send `Authorization: Bearer TOKEN`, with the token \
                           from the file `token` in its directory";
            return Err(Error::new(ErrorKind::Unauthorized, message));
        }
        Ok(())
    }

    /// The port of `HOST[:PORT]`, if the host is this machine.
    fn our_port(&self, authority: &str) -> Option<u16> {
        let authority = authority.to_ascii_lowercase();
        let names = LOOPBACK_NAMES.into_iter().chain(self.names.iter().map(String::as_str));
        let mut names = names.map(|name| if name.contains(':') { format!("[{name}]") } else { name.to_owned() });
        names.find_map(|name| match authority.strip_prefix(&name.to_ascii_lowercase())? {
            "" => Some(if self.has_tls { 443 } else { 80 }),
            rest => rest.strip_prefix(':')?.parse().ok(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(host: Option<&'static str>, origin: Option<&'static str>) -> bool {
        let given = [(HOST, host), (ORIGIN, origin)].into_iter();
        Guard::default()
            .admit(&given.filter_map(|(name, value)| Some((name, HeaderValue::from_static(value?)))).collect())
            .is_ok()
    }

    #[test]
    fn only_this_machine_and_our_own_pages_get_in() {
        for host in ["127.0.0.1:7", "LOCALHOST:7", "[::1]:7"] {
            assert!(admitted(Some(host), None) && admitted(Some(host), Some("http://localhost:7")), "{host}");
        }
        for host in [None, Some(""), Some("example.test:7"), Some("localhost.example.test"), Some("127.0.0.1:7@x")] {
            assert!(!admitted(host, None), "{host:?}");
        }
        for origin in ["null", "http://example.test:7", "http://localhost:8", "http://localhost", "https://localhost:7"]
        {
            assert!(!admitted(Some("localhost:7"), Some(origin)), "{origin}");
        }
    }
}
