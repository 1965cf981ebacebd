//! The token that guards what listens beyond loopback.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use tercet_host::Host;

use super::dir::is_absent;
use super::{ClusterDir, cannot};
use crate::control::Error;

const VARIABLE: &str = "TERCET_TOKEN";
const BYTES: std::ops::RangeInclusive<usize> = 16..=512;

pub(super) fn given() -> Result<Option<String>, Error> {
    let Some(given) = std::env::var_os(VARIABLE).filter(|given| !given.is_empty()) else { return Ok(None) };
    let is_usable = |token: &String| BYTES.contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic());
    given.into_string().ok().filter(is_usable).map(Some).ok_or_else(|| {
        Error::invalid(format!("{VARIABLE} must be 16 to 512 ASCII characters with no spaces; choose another"))
    })
}

pub(super) fn given_or_new(host: &Host) -> Result<String, Error> {
    Ok(given()?.unwrap_or_else(|| host.random_bytes::<24>().iter().map(|byte| format!("{byte:02x}")).collect()))
}

/// What nodes on different hosts share.
pub(super) fn across_hosts() -> Result<String, Error> {
    given()?.ok_or_else(|| {
        Error::invalid(format!(
            "nodes beyond loopback need a token; set {VARIABLE} to the same 16 or more characters for all of them"
        ))
    })
}

pub(super) fn read(dir: &ClusterDir) -> Result<String, Error> {
    Ok(fs::read_to_string(dir.token()).map_err(cannot("read", &dir.token()))?.trim().to_owned())
}

/// As a new file, since an old one would keep its permissions.
pub(super) fn write(dir: &ClusterDir, token: &str) -> Result<(), Error> {
    let path = dir.token();
    let write = || {
        fs::remove_file(&path).or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) })?;
        writeln!(fs::File::options().write(true).create_new(true).mode(0o600).open(&path)?, "{token}")
    };
    write().map_err(cannot("write", &path))
}
