//! The Parameter Objects of an operation's path and query.

use serde_json::{Value, json};

/// Returns a required string parameter for each `{name}` or `{*name}` segment of `path`.
pub fn build_path_parameters(path: &str) -> Vec<Value> {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let schema = json!({ "type": "string" });
    names.map(|name| build_parameter(name.trim_start_matches('*'), "path", true, &schema)).collect()
}

/// Returns a parameter for each property of the object `schema`.
pub fn build_query_parameters(schema: &Value) -> Vec<Value> {
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)))
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties
        .map(|(name, schema)| build_parameter(name, "query", is_required(name), schema))
        .collect()
}

fn build_parameter(name: &str, location: &str, required: bool, schema: &Value) -> Value {
    json!({ "name": name, "in": location, "required": required, "schema": schema })
}
