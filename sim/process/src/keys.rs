//! The files of a secured cluster: certificates and keys for clients, and the login of Tercet's own commands.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tercet_api::Error;
use tercet_host::live::LiveDisk;
use tercet_host::{Disk, Host};
use tercet_security::tls::authority::Authority;
use tercet_security::{ClientSecurity, Protocol, Secret, is_client_setting};
use tercet_settings::{Overrides, properties};
use tercet_supervisor::Layout;
use tercet_supervisor::security::CA_FILE;

use super::created::{self, Kind, Record, Writer};
use super::options::with_absolute_path;
use super::{ClusterDir, cannot};

const FILE_BYTES_MAX: u64 = 16 << 20;
const OWN_FILE: &str = "commands.properties";

/// Writes what clients and commands need. `given` is a file with the commands' login, and `authority` the control API's.
pub(super) fn install(
    layout: &mut Layout,
    (dir, record): (&ClusterDir, &Record),
    given: Option<&Path>,
    authority: Option<&Authority>,
    host: &Host,
) -> Result<(), Error> {
    let mut own = (layout.protocol() != Protocol::Plaintext && !layout.attached).then(|| layout.own_client_settings());
    if let Some(path) = given {
        let settings = own.insert(read_settings(path)?);
        layout
            .set_own_login(settings, host)
            .map_err(|problem| Error::invalid(format!("{}: {problem}", path.display())))?;
    }
    let mut files = layout.security.files();
    files.extend(
        authority.filter(|_| files.is_empty()).map(|it| (CA_FILE.to_owned(), it.0.certificate.as_str().into())),
    );
    replace_all(dir, record, &files, own.as_ref())
}

fn replace_all(
    dir: &ClusterDir,
    record: &Record,
    files: &[(String, Secret)],
    own: Option<&Overrides>,
) -> Result<(), Error> {
    let earlier = created::read(dir, Writer::Supervisor).map_err(|error| dir.unusable(&error))?;
    for path in earlier.keys().filter(|path| path.parent() == Some(&dir.keys())) {
        super::remove(path)?;
        record.forget(path).map_err(|error| dir.unusable(&error))?;
    }
    let own = own.map(|settings| (OWN_FILE.to_owned(), properties::write(settings).into()));
    files.iter().chain(&own).try_for_each(|(name, content)| add(dir, record, name, content.reveal()).map(drop))
}

/// Writes a new file that only its owner can read, and returns its path.
pub(super) fn add(dir: &ClusterDir, record: &Record, name: &str, content: &str) -> Result<String, Error> {
    let path = dir.keys().join(name);
    let recorded = record.create_dir_all(&dir.keys()).and_then(|()| record.require_available(&path));
    recorded.and_then(|()| record.add(&path, Kind::File)).map_err(|error| dir.unusable(&error))?;
    let file = fs::File::options().write(true).create_new(true).mode(0o600).open(&path);
    file.and_then(|mut file| file.write_all(content.as_bytes())).map_err(cannot("write", &path))?;
    Ok(path.display().to_string())
}

/// The security settings in a client's properties file, with paths that hold in any directory.
fn read_settings(path: &Path) -> Result<Overrides, Error> {
    let content = LiveDisk.read(path, FILE_BYTES_MAX).map_err(cannot("read", path))?;
    let settings =
        properties::parse(content).map_err(|error| Error::invalid(format!("{}: {error}", path.display())))?;
    Ok(settings.into_iter().filter(|(name, _)| is_client_setting(name)).map(with_absolute_path).collect())
}

fn client_security(settings: &Overrides, source: &Path, host: &Host) -> Result<ClientSecurity, Error> {
    ClientSecurity::new(settings, host).map_err(|problem| Error::invalid(format!("{}: {problem}", source.display())))
}

/// How the commands get into the running cluster.
pub(super) fn own_login(dir: &ClusterDir, host: &Host) -> Result<ClientSecurity, Error> {
    let path = dir.keys().join(OWN_FILE);
    if path.exists() { client_security(&read_settings(&path)?, &path, host) } else { Ok(ClientSecurity::default()) }
}
