//! Tests of configuration errors that only the server can detect, and of the configuration digest.

use crate::mock_host::{CONFIG, MockHost, SECRET, load_service};
use doorward_policy::config::compute_digest;
use doorward_policy::door::Builtin;
use doorward_server::Service;
use futures_executor::block_on;
use host_tests::{Browser, Flow};
use serde_json::json;
use std::cell::RefCell;

#[test]
fn rpc_door_at_an_own_path_fails_to_load_with_its_line() {
    let http = "kind = 'http'\nupstream = 'https://a.example'";
    for (addition, key) in [
        ("[doors.'/health']\nkind = 'mcp'\nbuiltin = 'docs'", r#"doors."/health""#),
        (
            "[doors.'/oauth/token']\nkind = 'a2a'\nbuiltin = 'policy-eval'",
            r#"doors."/oauth/token""#,
        ),
        ("[doors.'/console/a']\nkind = 'mcp'\nbuiltin = 'docs'", r#"doors."/console/a""#),
    ] {
        let config = format!("{CONFIG}{addition}");
        let line = CONFIG.lines().count() + 1;
        let error = load_service(&config, &[]).err().unwrap();
        assert!(error.contains(&format!("line {line}, {key}: Doorward itself takes")), "{error}");
    }
    for route in ["GET /live", "GET /{*path}", "GET /"] {
        let config =
            format!("{CONFIG}[doors.'/health']\n{http}\nroutes.'{route}'.scope = 'eval:read'");
        assert_eq!(load_service(&config, &[]).err(), None);
    }
}

#[test]
fn rule_for_a_tool_that_a_builtin_service_lacks_fails_to_load() {
    for pattern in ["stag", "get_*"] {
        let door = format!(
            "[doors.'/w']\nkind = 'mcp'\nbuiltin = 'workspace'\ntools.'{pattern}'.deny = true"
        );
        let error = load_service(&format!("{CONFIG}{door}"), &[]).err().unwrap();
        assert!(error.contains("has no such tool") && error.contains("changes, stage"), "{error}");
    }
}

#[test]
fn tool_names_in_the_policy_equal_those_of_the_builtin_services() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "eval:read");
    let scopes = "[scopes]\n'context:read'.description = 'A'\n'context:assets'.description = 'B'";
    for builtin in [Builtin::Setup, Builtin::Docs, Builtin::Workspace] {
        let door = format!(
            "[doors.'/b']\nkind = 'mcp'\nbuiltin = '{}'\ntools.'*'.scope = 'eval:read'",
            builtin.as_str()
        );
        host.deploy_config(&(CONFIG.replace("[scopes]", scopes) + &door), &[]);
        let list = client.post_rpc("/b", "tools/list", json!({})).bearer_auth(&token).send().json();
        let names = list["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap());
        assert_eq!(Vec::from_iter(names), builtin.list_tools());
    }
}

#[test]
fn no_setting_that_the_server_reads_can_be_a_door_secret() {
    let names = RefCell::new(Vec::new());
    let record_name = async |name: &str| {
        names.borrow_mut().push(name.to_owned());
        None
    };
    assert!(block_on(Service::load("[roles.owner]", record_name)).is_err());
    assert!(names.borrow().iter().any(|name| name == "DOORWARD_OPERATOR_SECRET"));
    for name in names.take() {
        let error = load_service(&CONFIG.replace("UPSTREAM_TOKEN", &name), &[]).err().unwrap();
        assert!(error.contains("one of Doorward's own settings"), "{name}: {error}");
    }
}

#[test]
fn copy_of_an_own_secret_is_rejected_as_a_door_secret() {
    let operator = "an-operator-secret-of-enough-length";
    for (value, name) in [(SECRET, "DOORWARD_SECRET"), (operator, "DOORWARD_OPERATOR_SECRET")] {
        let error =
            load_service(CONFIG, &[("DOORWARD_OPERATOR_SECRET", operator), ("GATEWAY_KEY", value)])
                .err()
                .unwrap();
        assert!(error.starts_with(&format!("GATEWAY_KEY has the value of {name}")), "{error}");
        assert!(!error.contains(value));
    }
}

#[test]
fn link_lookup_reports_the_digest_of_the_deployed_configuration() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "eval:read");
    for config in [CONFIG.into(), format!("{CONFIG}[log]")] {
        host.deploy_config(&config, &[]);
        let request = client.get("/api/doorward/projects/default/link?repository=a/b&root=.");
        assert_eq!(
            request.bearer_auth(&token).send().get_string("/configuration_digest"),
            compute_digest(&config)
        );
    }
}
