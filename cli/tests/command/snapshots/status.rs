//! A snapshot of the states of each section of `doorward status`. The unit snapshot `enums.txt` lists
//! the states of `checkout`.

use crate::checkouts::create_linked_repository;
use crate::mock_server::MockServer;
use expect_test::expect_file;
use serde_json::json;

#[test]
fn states_of_every_status_section_match_snapshot() {
    let unlinked_server = MockServer::start(|target| {
        target.starts_with("/api/doorward").then(|| (200, json!({ "link": null }), None))
    });
    let unlinked = format!("export DOORWARD_URL={}", unlinked_server.origin);
    let (passing_gate, no_gate) =
        ("sed -i.bak s/allow/deny/ api/*.gate.toml", "rm api/*.gate.toml");
    let mut snapshot = String::new();
    for (title, before_link, after_link) in [
        ("passing gate", passing_gate, "true"),
        ("failing gate", "true", "true"),
        ("invalid gate", "echo '[' >api/doorward.gate.toml", "true"),
        ("no gate", no_gate, "true"),
        (
            "undeployed configuration",
            &format!("{no_gate}; echo '[log]' >>api/doorward.toml"),
            "true",
        ),
        ("commit after the link", no_gate, "git commit -q --allow-empty -m second"),
        ("no link", no_gate, &unlinked),
        ("no credential", no_gate, "unset DOORWARD_API_KEY"),
        ("offline", no_gate, "export DOORWARD_OFFLINE=1"),
    ] {
        let (sandbox, _server) = create_linked_repository(before_link);
        let script = format!("cd repo; {after_link}; $0 status --json --root api");
        let status = sandbox.run_shell(&script).parse_json();
        let states = ["identity", "link", "checkout", "snapshot", "gate", "server"]
            .map(|section| format!("{section}={}", status[section]["state"]));
        snapshot += &format!("{title}\n  {}\n", states.join(" "));
    }
    expect_file!["status.txt"].assert_eq(&snapshot);
}
