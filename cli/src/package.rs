//! Reads a host's package: a `.tar.gz` archive of the files that deploy it.

use crate::error::{CliResult, ExitKind};
use flate2::read::GzDecoder;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// The limit on the decompressed size. A release package is about 3 MB.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// Returns the contents of each file in the package at `path`. Every key is a relative path without
/// `..`, so it cannot escape the output directory.
pub fn read_package(path: &Path) -> CliResult<BTreeMap<PathBuf, Vec<u8>>> {
    unpack_archive(path).map_err(|error| {
        ExitKind::Invalid
            .with_message(format!("cannot read the package {}: {error}", path.display()))
    })
}

fn unpack_archive(path: &Path) -> io::Result<BTreeMap<PathBuf, Vec<u8>>> {
    // The decoder verifies the gzip checksum only when it is read to the end.
    let mut tar = Vec::new();
    if GzDecoder::new(File::open(path)?).take(MAX_UNPACKED_BYTES).read_to_end(&mut tar)? as u64
        == MAX_UNPACKED_BYTES
    {
        return Err(io::Error::other("it is larger than 64 MiB when decompressed"));
    }
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(tar.as_slice()).entries()? {
        let mut entry = entry?;
        let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        if kind.is_dir() {
            continue;
        }
        if !kind.is_file()
            || !name.components().all(|component| matches!(component, Component::Normal(_)))
        {
            return Err(io::Error::other(format!(
                "entry {} is not a regular file with a relative path",
                name.display()
            )));
        }
        entry.read_to_end(files.entry(name).or_default())?;
    }
    Ok(files)
}
