//! Keeps web pages from driving the control API through a browser on this machine.
//!
//! A page elsewhere sends its own `Origin`. One that has rebound its name to a loopback address
//! may send none, but its name is then in `Host`.

use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use http::header::{HOST, ORIGIN};
use http::{HeaderMap, HeaderValue};

use super::{Error, ErrorKind};

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// Makes `router` refuse requests that name another host or come from another origin.
pub fn loopback_only(router: axum::Router) -> axum::Router {
    router.layer(middleware::from_fn(async |request: Request, next: Next| -> Response {
        match admit(request.headers()) {
            Ok(()) => next.run(request).await,
            Err(problem) => Error::new(ErrorKind::Forbidden, problem).into_response(),
        }
    }))
}

fn admit(headers: &HeaderMap) -> Result<(), &'static str> {
    let port = match Vec::from_iter(headers.get_all(HOST))[..] {
        [host] => host.to_str().ok().and_then(loopback_port),
        _ => None,
    };
    let port = port.ok_or("the Host header must name this machine; use 127.0.0.1 or localhost")?;
    let is_ours = |origin: &HeaderValue| {
        origin.to_str().ok().and_then(|origin| loopback_port(origin.strip_prefix("http://")?)) == Some(port)
    };
    if headers.get_all(ORIGIN).iter().all(is_ours) {
        Ok(())
    } else {
        Err("a page from another Origin may not use the control API; call it from a program instead")
    }
}

/// The port of `HOST[:PORT]`, if the host is this machine.
fn loopback_port(authority: &str) -> Option<u16> {
    let authority = authority.to_ascii_lowercase();
    match LOOPBACK_NAMES.iter().find_map(|name| authority.strip_prefix(name))? {
        "" => Some(80),
        rest => rest.strip_prefix(':')?.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(host: Option<&'static str>, origin: Option<&'static str>) -> bool {
        let given = [(HOST, host), (ORIGIN, origin)].into_iter();
        admit(&given.filter_map(|(name, value)| Some((name, HeaderValue::from_static(value?)))).collect()).is_ok()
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
