//! The six staging operations. One table defines both their parser and their JSON Schema.

use crate::asset::{AssetLink, is_valid_asset_id};
use crate::asset_type::{NAME_SYNTAX, build_object_schema, is_valid_name};
use crate::limits::{MAX_ID_CHARS, MAX_NOTE_CHARS, MAX_OPERATIONS};
use crate::paging::parse_u32;
use crate::{AssetTypes, Content};
use serde_json::{Map, Value, json};

/// A parsed operation on one asset.
pub(crate) struct Operation {
    /// `None` for a new asset whose id is to be generated.
    pub asset_id: Option<String>,
    /// `None` in an import, which edits the current version whatever it is.
    pub base_version: Option<u32>,
    pub edit: Edit,
}

/// The modification that an operation makes to a draft.
pub(crate) enum Edit {
    Upsert {
        asset_type: String,
        content: Content,
    },
    Patch {
        field: String,
        value: Value,
    },
    Delete,
    AddLink(AssetLink),
    RemoveLink(AssetLink),
    /// If `has_note` is false, the link keeps its existing note.
    UpdateLink {
        link: AssetLink,
        has_note: bool,
    },
    /// Used by imports: adds the link, or sets its note if it exists.
    EnsureLink(AssetLink),
}

/// The name, keys and parser of one operation.
struct OperationSpec {
    op: &'static str,
    description: &'static str,
    /// The required keys other than `op` and `base_version`.
    required: &'static [&'static str],
    optional: &'static [&'static str],
    parse_edit: fn(&mut OperationFields) -> Result<Edit, String>,
}

const UPSERT_OP: &str = "upsert_asset";
const LINK_KEYS: &[&str] = &["from_id", "predicate", "to_id"];
const OPERATION_SPECS: [OperationSpec; 6] = [
    OperationSpec {
        op: UPSERT_OP,
        description: "Creates an asset, or replaces all its content. A new one is given an id if it has none",
        required: &["asset_type", "content"],
        optional: &["asset_id"],
        parse_edit: |fields| match fields.take_value("content") {
            Value::Object(content) => {
                Ok(Edit::Upsert { asset_type: fields.take_string("asset_type")?, content })
            }
            _ => Err("content must be an object".into()),
        },
    },
    OperationSpec {
        op: "patch_asset",
        description: "Sets one field of an asset's content",
        required: &["asset_id", "field", "value"],
        optional: &[],
        parse_edit: |fields| {
            Ok(Edit::Patch {
                field: fields.take_string("field")?,
                value: fields.take_value("value"),
            })
        },
    },
    OperationSpec {
        op: "delete_asset",
        description: "Retires an asset and its own links. Remove the links to it in the same change request",
        required: &["asset_id"],
        optional: &[],
        parse_edit: |_| Ok(Edit::Delete),
    },
    OperationSpec {
        op: "add_link",
        description: "Links one asset to another. This edits the asset from_id",
        required: LINK_KEYS,
        optional: &["note"],
        parse_edit: |fields| fields.take_link().map(Edit::AddLink),
    },
    OperationSpec {
        op: "remove_link",
        description: "Removes a link. This edits the asset from_id",
        required: LINK_KEYS,
        optional: &[],
        parse_edit: |fields| fields.take_link().map(Edit::RemoveLink),
    },
    OperationSpec {
        op: "update_link",
        description: "Sets a link's note, or the predicate of the only link from from_id to to_id",
        required: LINK_KEYS,
        optional: &["note"],
        parse_edit: |fields| {
            let has_note = fields.has_value("note");
            Ok(Edit::UpdateLink { link: fields.take_link()?, has_note })
        },
    },
];

/// Formats the location of the operation at `index` for an error message.
pub(crate) fn format_location(index: usize, operation: &Value) -> String {
    let op = find_spec(operation).map(|spec| format!(" ({})", spec.op));
    format!("operations[{index}]{}", op.unwrap_or_default())
}

fn find_spec(operation: &Value) -> Option<&'static OperationSpec> {
    OPERATION_SPECS.iter().find(|spec| operation.get("op").is_some_and(|op| op == spec.op))
}

impl Operation {
    /// Parses one element of `operations`. A null value counts as absent for an optional key.
    pub fn parse(operation: Value) -> Result<Self, String> {
        let (Some(spec), Value::Object(fields)) = (find_spec(&operation), operation) else {
            let ops = OPERATION_SPECS.map(|spec| spec.op).join(", ");
            return Err(format!("the operation must be an object whose op is one of {ops}"));
        };
        let mut fields = OperationFields(fields);
        let known_keys = spec.list_keys();
        let unknown = fields
            .0
            .iter()
            .find(|(key, value)| !known_keys.contains(&key.as_str()) && !value.is_null());
        if let Some((key, _)) = unknown {
            return Err(format!(
                "unknown key {key:.80}; the valid keys are {}",
                known_keys.join(", ")
            ));
        }
        let mut missing = spec.list_required_keys();
        missing.retain(|key| !fields.0.contains_key(*key));
        if !missing.is_empty() {
            return Err(format!("missing {}", missing.join(", ")));
        }
        let base_version = parse_u32(&fields.take_value("base_version"))
            .ok_or("base_version must be the version that you read, or 0 for a new asset")?;
        let asset_id =
            if fields.has_value("asset_id") { Some(fields.take_string("asset_id")?) } else { None };
        let edit = (spec.parse_edit)(&mut fields)?;
        let asset_id = asset_id.or_else(|| edit.as_link().map(|link| link.from_id.clone()));
        if asset_id.is_none() && (spec.op != UPSERT_OP || base_version != 0) {
            return Err(
                "missing asset_id, which only a new asset with base_version 0 may omit".into()
            );
        }
        Ok(Self { asset_id, base_version: Some(base_version), edit })
    }

    /// Performs the checks that need no stored state.
    pub fn validate(&self, types: &AssetTypes) -> Result<(), String> {
        let check_id = |key, id: &str| {
            is_valid_asset_id(id).then_some(()).ok_or_else(|| {
                format!("{key} must be up to {MAX_ID_CHARS} lower-case letters, digits and - _ . that start with a letter or digit")
            })
        };
        if let Some(link) = self.edit.as_link() {
            check_id("from_id", &link.from_id)?;
            check_id("to_id", &link.to_id)?;
            if !is_valid_name(&link.predicate) {
                return Err(format!("predicate must be {NAME_SYNTAX}, such as depends_on"));
            } else if link.from_id == link.to_id {
                return Err("an asset cannot link to itself".into());
            } else if link.note.chars().count() > MAX_NOTE_CHARS {
                return Err(format!("note is longer than {MAX_NOTE_CHARS} characters"));
            }
        }
        self.asset_id.iter().try_for_each(|id| check_id("asset_id", id))?;
        match &self.edit {
            Edit::Upsert { asset_type, content } => {
                types.find_type(asset_type)?.validate_content(content)
            }
            _ => Ok(()),
        }
    }
}

impl Edit {
    /// Returns the link that this edit adds, removes or updates.
    pub fn as_link(&self) -> Option<&AssetLink> {
        match self {
            Self::AddLink(link)
            | Self::RemoveLink(link)
            | Self::EnsureLink(link)
            | Self::UpdateLink { link, .. } => Some(link),
            _ => None,
        }
    }
}

struct OperationFields(Map<String, Value>);

impl OperationFields {
    fn has_value(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| !value.is_null())
    }

    fn take_value(&mut self, key: &str) -> Value {
        self.0.remove(key).unwrap_or_default()
    }

    fn take_string(&mut self, key: &str) -> Result<String, String> {
        self.take_value(key)
            .as_str()
            .map(String::from)
            .ok_or_else(|| format!("{key} must be a string"))
    }

    fn take_link(&mut self) -> Result<AssetLink, String> {
        Ok(AssetLink {
            from_id: self.take_string("from_id")?,
            predicate: self.take_string("predicate")?,
            to_id: self.take_string("to_id")?,
            note: if self.has_value("note") { self.take_string("note")? } else { String::new() },
        })
    }
}

impl OperationSpec {
    fn list_required_keys(&self) -> Vec<&'static str> {
        [&["op", "base_version"], self.required].concat()
    }

    fn list_keys(&self) -> Vec<&'static str> {
        [&self.list_required_keys(), self.optional].concat()
    }

    /// Builds the operation's schema. `type_schemas` holds the schemas of the keys that depend on
    /// the asset type.
    fn build_schema(&self, type_schemas: &Value) -> Value {
        let property = |key: &str| match key {
            "op" => json!({ "type": "string", "enum": [self.op], "description": self.description }),
            "base_version" => {
                json!({ "type": "integer", "minimum": 0, "description": "The merged version of the asset that it edits, or 0 for a new one" })
            }
            "asset_id" | "from_id" | "to_id" => {
                json!({ "type": "string", "pattern": "^[a-z0-9][a-z0-9._-]*$", "maxLength": MAX_ID_CHARS })
            }
            "field" | "predicate" => {
                json!({ "type": "string", "pattern": "^[a-z][a-z0-9_]{0,39}$" })
            }
            "note" => json!({ "type": "string", "maxLength": MAX_NOTE_CHARS }),
            "value" => {
                json!({ "type": ["string", "number", "boolean", "array", "null"], "items": { "type": "string" }, "description": "Null removes an optional field" })
            }
            _ => type_schemas.get(key).cloned().unwrap_or_default(),
        };
        let properties = self.list_keys().into_iter().map(|key| (key.into(), property(key)));
        build_object_schema(properties.collect(), self.list_required_keys())
    }
}

/// Builds the JSON Schema of an array of operations, with one `upsert_asset` variant for each of
/// `types`.
pub fn build_operations_schema(types: &AssetTypes) -> Value {
    let [upsert, others @ ..] = &OPERATION_SPECS;
    let upserts = types.as_slice().iter().map(|asset_type| {
        let name =
            json!({ "type": "string", "enum": [asset_type.name], "description": asset_type.description });
        upsert.build_schema(&json!({ "asset_type": name, "content": asset_type.build_schema() }))
    });
    let schemas =
        Value::from_iter(upserts.chain(others.iter().map(|spec| spec.build_schema(&Value::Null))));
    json!({ "type": "array", "minItems": 1, "maxItems": MAX_OPERATIONS, "items": { "anyOf": schemas } })
}
