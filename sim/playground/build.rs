//! Lists the playground's files, so that the binary carries them.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../web");
    let mut names = Vec::new();
    for entry in fs::read_dir("../web")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if [".js", ".css"].iter().any(|suffix| name.ends_with(suffix)) {
            names.push(name);
        }
    }
    names.sort();
    let row =
        |name| format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../web/\", {name:?}))),\n");
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo did not set OUT_DIR"))?;
    fs::write(Path::new(&out).join("assets.rs"), format!("&[\n{}]", names.iter().map(row).collect::<String>()))
}
