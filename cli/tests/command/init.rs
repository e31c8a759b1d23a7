//! Tests of `doorward init`.

use crate::sandbox::Sandbox;
use flate2::Compression;
use flate2::write::GzEncoder;
use std::fs;
use tar::{Builder, EntryType, Header};

/// Returns a gzipped tar archive of the empty files in `entries`.
pub fn build_package(entries: &[(&str, EntryType)]) -> Vec<u8> {
    let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, kind) in entries {
        let mut header = Header::new_old();
        // `set_path` would reject the invalid names that these tests need.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(0);
        header.set_cksum();
        archive.append(&header, [].as_slice()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

const MANIFEST: (&str, EntryType) = ("wrangler.toml", EntryType::Regular);

#[test]
fn init_generates_unique_secrets_with_mode_600() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file("dist/doorward-cloudflare.tar.gz", build_package(&[MANIFEST]))
        .write_file("b/.gitignore", "/mine");
    let mut secrets = Vec::new();
    for directory in ["a", "b"] {
        let output = sandbox
            .run_cli(&format!("init {directory} --host cloudflare --from dist"))
            .assert_exit(0, "Wrote");
        for file in [format!("{directory}/secrets.env"), format!("{directory}/.dev.vars")] {
            let text = sandbox.read_file(&file);
            let secret = text.lines().next().unwrap().strip_prefix("DOORWARD_SECRET=").unwrap();
            assert_eq!((secret.len(), sandbox.get_file_mode(&file)), (64, 0o600));
            assert!(!output.stdout.contains(secret) && !secrets.contains(&secret.to_owned()));
            secrets.push(secret.to_owned());
        }
    }
    assert!(sandbox.read_file("b/.gitignore").starts_with("/mine\n/secrets.env\n/.dev.vars\n"));
}

#[test]
fn init_does_not_overwrite_existing_files() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file("package.tgz", build_package(&[MANIFEST]))
        .write_file("site/secrets.env", "precious");
    sandbox
        .run_cli("init site --host cloudflare --from package.tgz")
        .assert_exit(3, "secrets.env exists");
    assert_eq!(sandbox.read_file("site/secrets.env"), "precious");
    assert_eq!(fs::read_dir(sandbox.resolve_path("site")).unwrap().count(), 1);
}

#[test]
fn invalid_package_writes_no_files() {
    let valid_package = build_package(&[MANIFEST]);
    for (bytes, expected_message) in [
        (build_package(&[MANIFEST, ("../outside", EntryType::Regular)]), "not a regular file"),
        (build_package(&[MANIFEST, ("link", EntryType::Symlink)]), "not a regular file"),
        (build_package(&[("spin.toml", EntryType::Regular)]), "not a package for cloudflare"),
        (valid_package[..valid_package.len() - 4].into(), "cannot read the package"),
        (b"<html>Not Found</html>".into(), "cannot read the package"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_file("package.tgz", bytes);
        sandbox
            .run_cli("init site --host cloudflare --from package.tgz")
            .assert_exit(3, expected_message);
        assert_eq!(fs::read_dir(sandbox.resolve_path("")).unwrap().count(), 1);
    }
}
