//! Tests that each host reads the state that an earlier version wrote, from the host's own database
//! files.

use crate::deployment::{Deployment, HOST};
use host_tests::stored::Fixture;
use std::fs;
use std::process::Command;

/// Returns a stopped deployment whose database has the rows of `fixture`, marked as `later_format`
/// if that is set.
fn load_fixture(fixture: &Fixture, later_format: Option<&str>) -> Deployment {
    let server = Deployment::new_stopped();
    let mut load = Command::new("node");
    load.arg(Fixture::root_directory().join("load.ts"))
        .arg(&*HOST)
        .args([fixture.rows_path(), server.state_directory()]);
    assert!(load.args(later_format).status().unwrap().success());
    fs::write(server.state_directory().join("secret"), fixture.get_string("/secret")).unwrap();
    server
}

#[test]
fn every_stored_fixture_is_fully_readable() {
    for fixture in Fixture::load_all() {
        let (_server, client) =
            load_fixture(&fixture, None).start_with_config(&fixture.read_config());
        fixture.check_all(&client);
    }
}

#[test]
fn newer_database_format_is_rejected_and_logged() {
    let fixture = &Fixture::load_all()[0];
    let mut server = load_fixture(fixture, Some("2"));
    // Spin has one database, so its startup health check fails. On Cloudflare each partition is a
    // database, so the server starts and a request fails.
    if server.try_restart(&fixture.read_config()) {
        server.create_client().get_me(fixture.get_token("admin")).assert_status(503);
    }
    server.wait_for_log(
        "the database has format 2, and this version reads format 1; deploy a newer version",
    );
}
