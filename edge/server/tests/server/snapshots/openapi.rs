//! The names in `/openapi.json`, without its descriptions.

use super::{assert_snapshot, create_config};
use crate::fixture_scenario;
use crate::mock_host::MockHost;
use expect_test::expect_file;
use serde_json::Value;
use std::collections::BTreeSet;

/// Returns the members of `object`, or none if it is not an object.
pub fn get_entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Returns the property names, enum values and schema references anywhere in `node`, on one line.
fn describe_names(node: &Value) -> String {
    let mut names = BTreeSet::new();
    names.extend(node.as_array().into_iter().flatten().map(describe_names));
    for (keyword, value) in get_entries(node) {
        match keyword.as_str() {
            "$ref" => names.extend(value.as_str().unwrap().rsplit('/').next().map(String::from)),
            "const" => names.extend([value.to_string()]),
            "enum" => names.extend(value.as_array().unwrap().iter().map(Value::to_string)),
            "properties" => {
                let properties =
                    get_entries(value).map(|(name, schema)| describe_member(name, schema));
                names.insert(format!(
                    "{{{}}}",
                    Vec::from_iter(BTreeSet::from_iter(properties)).join(", ")
                ));
            }
            _ => names.extend([describe_names(value)]),
        }
    }
    names.remove("");
    Vec::from_iter(names).join(" | ")
}

/// Returns `name`, followed by the names in its schema `node` if there are any.
pub fn describe_member(name: &str, node: &Value) -> String {
    let names = describe_names(node);
    if names.is_empty() { name.into() } else { format!("{name}: {names}") }
}

#[test]
fn operations_and_schemas_match_snapshot() {
    let (host, client) = MockHost::new();
    host.deploy_config(
        &create_config(),
        &[("DOORWARD_OPERATOR_SECRET", fixture_scenario::OPERATOR_SECRET)],
    );
    let document = client.get("/openapi.json").send().assert_status(200).json();
    let mut lines = Vec::new();
    for (name, schema) in get_entries(&document["components"]["schemas"]) {
        lines.push(format!("schema {}", describe_member(name, schema)));
    }
    for (name, _) in get_entries(&document["components"]["securitySchemes"]) {
        lines.push(format!("security {name}"));
    }
    for (path, methods) in get_entries(&document["paths"]) {
        for (method, operation) in get_entries(methods) {
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            let parameters = parameters
                .map(|parameter| describe_member(parameter["name"].as_str().unwrap(), parameter));
            lines.push(format!(
                "operation {path} {method} {}({}) {} -> {}",
                operation["operationId"].as_str().unwrap(),
                Vec::from_iter(BTreeSet::from_iter(parameters)).join(", "),
                describe_member("body", &operation["requestBody"]),
                describe_member("responses", &operation["responses"]),
            ));
        }
    }
    assert_snapshot(expect_file!["openapi.txt"], lines);
}
