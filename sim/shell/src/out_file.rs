//! A file that the user has named for a command's result.

use std::fmt::Display;
use std::path::Path;

use tercet_api::Error;

/// Finds the usual mistakes before the work is done, and not after.
pub fn check(path: &Path) -> Result<(), Error> {
    match path.parent().filter(|dir| !dir.as_os_str().is_empty()) {
        _ if path.is_dir() => Err(unwritable(path, "it is a directory")),
        Some(dir) if !dir.is_dir() => Err(unwritable(path, "its directory does not exist")),
        _ => Ok(()),
    }
}

/// Writes in place, as a shell's `>` does, so that a link, a pipe or a device stays what it is.
pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    std::fs::write(path, text).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, problem: impl Display) -> Error {
    Error::failed(format!("cannot write {}: {problem}; name another file", path.display()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn a_link_is_written_through_and_nothing_beside_it_is_touched() {
        let dir = tempfile::tempdir().unwrap();
        let [target, link, beside] = ["target", "link", "link.tmp"].map(|name| dir.path().join(name));
        std::os::unix::fs::symlink(&target, &link).unwrap();
        fs::write(&beside, "mine").unwrap();
        super::write(&link, "result").unwrap();
        assert_eq!([target, beside].map(|path| fs::read_to_string(path).unwrap()), ["result", "mine"]);
    }
}
