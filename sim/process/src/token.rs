//! The token that guards a secured cluster, and what listens beyond loopback.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tercet_api::Error;
use tercet_host::Disk;
use tercet_host::live::LiveDisk;

use super::created::Record;
use super::{ClusterDir, cannot, created};

const VARIABLE: &str = "TERCET_TOKEN";
const FILE_VARIABLE: &str = "TERCET_TOKEN_FILE";
const BYTES: std::ops::RangeInclusive<usize> = 16..=512;
const FILE_BYTES_MAX: u64 = 4096;

pub fn given() -> Result<Option<String>, Error> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if let Some(token) = variable(VARIABLE) {
        return checked(&token.to_string_lossy(), VARIABLE).map(Some);
    }
    variable(FILE_VARIABLE).map(|path| shared_through(Path::new(&path))).transpose()
}

fn checked(token: &str, source: &str) -> Result<String, Error> {
    if BYTES.contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(token.to_owned());
    }
    Err(Error::invalid(format!("{source} must be 16 to 512 ASCII characters with no spaces; choose another")))
}

/// The token in a file. The first process to find the file missing puts a new token there, for all of them.
fn shared_through(path: &Path) -> Result<String, Error> {
    let failed = |error| Error::failed(format!("cannot use {}: {error}; change {FILE_VARIABLE}", path.display()));
    if !path.exists() {
        create_unless_present(path).map_err(failed)?;
    }
    let content = LiveDisk.read(path, FILE_BYTES_MAX).map_err(failed)?;
    checked(tercet_text::decode(&content).text.trim(), &format!("the token in {}", path.display()))
}

/// The file appears whole, and only its owner can read it.
fn create_unless_present(path: &Path) -> io::Result<()> {
    let mut staged = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    writeln!(staged, "{}", random())?;
    staged.as_file().sync_data()?;
    match staged.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => Err(refused.error),
        _ => Ok(()),
    }
}

fn random() -> String {
    rand::random::<[u8; 24]>().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn given_or_new() -> Result<String, Error> {
    Ok(given()?.unwrap_or_else(random))
}

/// What nodes that are started one by one share.
pub fn required_for(nodes: &str) -> Result<String, Error> {
    given()?.ok_or_else(|| {
        Error::invalid(format!(
            "{nodes} need a token; set {VARIABLE} to the same 16 or more characters for all of them, \
             or {FILE_VARIABLE} to a file that they share"
        ))
    })
}

/// Where the running supervisor has left its token for commands.
pub(super) fn file(dir: &ClusterDir) -> PathBuf {
    created::locate(dir, dir.token())
}

pub(super) fn read(dir: &ClusterDir) -> Result<String, Error> {
    let path = file(dir);
    Ok(fs::read_to_string(&path).map_err(cannot("read", &path))?.trim().to_owned())
}

/// As a new file, since an old one would keep its permissions.
pub(super) fn write(dir: &ClusterDir, record: &Record, token: &str) -> Result<(), Error> {
    remove(dir, record)?;
    let path = record.add_file_like(&dir.token()).map_err(|error| dir.unusable(&error))?;
    let file = fs::File::options().write(true).create_new(true).mode(0o600).open(&path);
    file.and_then(|mut file| writeln!(file, "{token}")).map_err(cannot("write", &path))
}

/// Removes the token that a supervisor has written here, if any.
pub(super) fn remove(dir: &ClusterDir, record: &Record) -> Result<(), Error> {
    let Some(path) = record.file_like(&dir.token()) else { return Ok(()) };
    super::remove(&path)?;
    record.forget(&path).map_err(|error| dir.unusable(&error))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn all_who_share_a_file_get_one_private_token_and_another_file_has_another() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("token");
        let ask = || shared_through(&path).unwrap();
        let tokens = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap()));
        assert_eq!(tokens, [(); 8].map(|()| ask()));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_ne!(shared_through(&dir.path().join("other")).unwrap(), ask());
    }

    #[test]
    fn a_file_that_is_there_is_read_and_never_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("token");
        fs::write(&path, "\u{feff}sixteen-characters \r\n").unwrap();
        assert_eq!(shared_through(&path).unwrap(), "sixteen-characters");
        fs::write(&path, "short").unwrap();
        assert!(shared_through(&path).unwrap_err().message.contains("must be 16 to 512"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "short");
    }
}
