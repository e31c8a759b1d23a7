//! Asset types: the fields of an asset's content, and their validation.

use crate::limits::MAX_TITLE_CHARS;
use crate::{WorkspaceError, WorkspaceErrorKind};
use doorward_policy::ConfigError;
use doorward_policy::config::{self, KeyPath, ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// An asset's fields, by name.
pub type Content = Map<String, Value>;

/// The field that every type has.
pub(crate) const TITLE_FIELD: &str = "title";
/// The field of the built-in type that records whether a human or a model wrote the page.
pub(crate) const AUTHOR_KIND_FIELD: &str = "last_updated_by";
const BUILTIN_TYPE_NAME: &str = "knowledge_page";
const MAX_TYPES: usize = 50;
const MAX_FIELDS: usize = 50;
const MAX_NAME_CHARS: usize = 40;
/// Describes the syntax that [`is_valid_name`] accepts, for error messages.
pub(crate) const NAME_SYNTAX: &str =
    "up to 40 lower-case letters, digits and underscores, starting with a letter";

/// The asset types of a deployment, starting with the built-in `knowledge_page`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssetTypes(Vec<AssetType>);

/// A validated type. Its first field is always `title`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AssetType {
    pub name: String,
    pub description: String,
    fields: Vec<(String, FieldDefinition)>,
}

/// An `[asset_types.<name>]` table, before validation.
#[derive(Deserialize)]
#[serde(expecting = "a table")]
struct AssetTypeConfig {
    description: String,
    #[serde(default)]
    fields: BTreeMap<String, FieldDefinition>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(expecting = r#"{ type = "text" }"#)]
struct FieldDefinition {
    r#type: FieldType,
    #[serde(default)]
    description: String,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    choices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FieldType {
    Text,
    Number,
    Boolean,
    Timestamp,
    Choice,
    List,
}

impl AssetTypes {
    /// Returns the built-in type and those under `[asset_types]` in `text`, the contents of
    /// `doorward.toml`.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        config::compile_section(
            text,
            "asset_types",
            |key, declared: BTreeMap<String, AssetTypeConfig>| {
                if declared.len() > MAX_TYPES {
                    return Err(key.create_error("there are more than 50 types", "remove some"));
                }
                let declared = declared.into_iter().map(|(name, config)| config.compile(key, name));
                [Ok(build_knowledge_page_type())]
                    .into_iter()
                    .chain(declared)
                    .collect::<Result<_, _>>()
                    .map(Self)
            },
        )
    }

    /// Returns the name of each type.
    pub fn list_names(&self) -> Vec<&str> {
        self.0.iter().map(|asset_type| asset_type.name.as_str()).collect()
    }

    /// Returns an error that lists the valid names if `name` is not a type.
    pub fn check_name(&self, name: &str) -> Result<(), WorkspaceError> {
        self.find_type(name)
            .map(drop)
            .map_err(|message| WorkspaceErrorKind::Invalid.with_message(message))
    }

    /// Returns all types, starting with the built-in one.
    pub(crate) fn as_slice(&self) -> &[AssetType] {
        &self.0
    }

    /// Returns the type `name`, or a message that lists the valid names.
    pub(crate) fn find_type(&self, name: &str) -> Result<&AssetType, String> {
        self.0.iter().find(|asset_type| asset_type.name == name).ok_or_else(|| {
            format!(
                "there is no asset_type {name:.80}; the types are {}",
                self.list_names().join(", ")
            )
        })
    }
}

fn build_knowledge_page_type() -> AssetType {
    let field =
        |name: &str, kind, description| (name.into(), FieldDefinition::new(kind, description));
    let author = FieldDefinition {
        choices: vec!["human".into(), "ai".into()],
        ..FieldDefinition::new(FieldType::Choice, "")
    };
    AssetType::new(
        BUILTIN_TYPE_NAME.into(),
        "A page of what the team knows".into(),
        vec![
            field("body", FieldType::Text, "The page's text"),
            field("owner", FieldType::Text, "The person or team responsible for the page"),
            field("last_updated", FieldType::Timestamp, ""),
            (AUTHOR_KIND_FIELD.into(), author),
        ],
    )
}

impl AssetTypeConfig {
    fn compile(self, parent_key: &KeyPath, name: String) -> Result<AssetType, ValidationError> {
        let key = parent_key.join(&name);
        let invalid_name =
            |key: &KeyPath| key.create_error("the name is invalid", format!("use {NAME_SYNTAX}"));
        if name == BUILTIN_TYPE_NAME {
            return Err(key.create_error("this type is built in", "use another name"));
        } else if !is_valid_name(&name) {
            return Err(invalid_name(&key));
        } else if self.fields.len() > MAX_FIELDS {
            return Err(key
                .join("fields")
                .create_error("there are more than 50 fields", "remove some"));
        }
        for (name, field) in &self.fields {
            let key = key.join("fields").join(name);
            let (problem, hint) =
                match (field.r#type == FieldType::Choice, field.choices.is_empty()) {
                    _ if !is_valid_name(name) => return Err(invalid_name(&key)),
                    _ if name == TITLE_FIELD => ("every type has a title already", "remove it"),
                    (true, true) => {
                        ("a choice field has no choices", r#"add choices = ["<one>", "<another>"]"#)
                    }
                    (false, false) => (
                        "only a choice field can have choices",
                        r#"write type = "choice", or remove them"#,
                    ),
                    _ => continue,
                };
            return Err(key.create_error(problem, hint));
        }
        Ok(AssetType::new(name, self.description, self.fields.into_iter().collect()))
    }
}

impl AssetType {
    fn new(name: String, description: String, mut fields: Vec<(String, FieldDefinition)>) -> Self {
        fields.insert(0, (TITLE_FIELD.into(), FieldDefinition::new(FieldType::Text, "One line")));
        Self { name, description, fields }
    }

    /// Validates `content`. The message lists up to 8 errors, so that a caller can fix them in one
    /// retry.
    pub fn validate_content(&self, content: &Content) -> Result<(), String> {
        let absent = self.fields.iter().filter(|(name, _)| !content.contains_key(name));
        let values = absent.map(|(name, _)| (name, &Value::Null)).chain(content);
        let errors = values.filter_map(|(name, value)| self.validate_field(name, value).err());
        let errors: Vec<String> =
            errors.take(8).map(|message| format!("content.{message}")).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
    }

    /// Validates one field. A null `value` means that the field is absent.
    pub fn validate_field(&self, name: &str, value: &Value) -> Result<(), String> {
        let field =
            self.fields.iter().find(|(field_name, _)| field_name == name).map(|(_, field)| field);
        let message = match field {
            _ if value.is_null() && field.is_none_or(|field| field.optional) => return Ok(()),
            None => {
                let names: Vec<&str> = self.fields.iter().map(|(name, _)| name.as_str()).collect();
                format!("is not a field of {}, which has {}", self.name, names.join(", "))
            }
            Some(field) if value.is_null() => {
                format!("is required, and must be {}", field.describe_expected())
            }
            Some(field) if !field.accepts_value(value) => {
                format!("must be {}", field.describe_expected())
            }
            Some(_) if name == TITLE_FIELD && !value.as_str().is_some_and(is_valid_title) => {
                format_title_requirement()
            }
            Some(_) => return Ok(()),
        };
        Err(format!("{name:.80} {message}"))
    }

    /// Builds the JSON Schema of this type's content.
    pub fn build_schema(&self) -> Value {
        let required = self.fields.iter().filter(|(_, field)| !field.optional);
        let properties =
            self.fields.iter().map(|(name, field)| (name.clone(), field.build_schema(name)));
        build_object_schema(properties.collect(), required.map(|(name, _)| name.as_str()).collect())
    }
}

impl FieldDefinition {
    fn new(kind: FieldType, description: &str) -> Self {
        Self { r#type: kind, description: description.into(), optional: false, choices: Vec::new() }
    }

    fn accepts_value(&self, value: &Value) -> bool {
        match self.r#type {
            FieldType::Text => value.is_string(),
            FieldType::Number => value.is_number(),
            FieldType::Boolean => value.is_boolean(),
            FieldType::Timestamp => value.as_str().is_some_and(is_timestamp),
            FieldType::Choice => self.choices.iter().any(|choice| value == choice),
            FieldType::List => {
                value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
            }
        }
    }

    fn describe_expected(&self) -> String {
        match self.r#type {
            FieldType::Text => "a string".into(),
            FieldType::Number => "a number".into(),
            FieldType::Boolean => "true or false".into(),
            FieldType::Timestamp => "a date and time such as 2026-10-21T00:00:00Z".into(),
            FieldType::Choice => format!("one of {}", self.choices.join(", ")),
            FieldType::List => "a list of strings".into(),
        }
    }

    fn build_schema(&self, name: &str) -> Value {
        let (kind, detail) = match self.r#type {
            FieldType::Text => {
                ("string", (name == TITLE_FIELD).then(|| ("maxLength", json!(MAX_TITLE_CHARS))))
            }
            FieldType::Number => ("number", None),
            FieldType::Boolean => ("boolean", None),
            FieldType::Timestamp => ("string", Some(("format", json!("date-time")))),
            FieldType::Choice => ("string", Some(("enum", json!(self.choices)))),
            FieldType::List => ("array", Some(("items", json!({ "type": "string" })))),
        };
        let description =
            (!self.description.is_empty()).then(|| ("description", json!(self.description)));
        [Some(("type", json!(kind))), detail, description].into_iter().flatten().collect()
    }
}

/// Builds the JSON Schema of an object that allows no other properties.
pub(crate) fn build_object_schema(properties: Map<String, Value>, required: Vec<&str>) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// Returns the `title` field, or an empty string if there is none.
pub(crate) fn get_title(content: &Content) -> &str {
    content.get(TITLE_FIELD).and_then(Value::as_str).unwrap_or_default()
}

/// Returns whether `text` is one non-blank line within the length limit.
pub(crate) fn is_valid_title(text: &str) -> bool {
    !text.trim().is_empty()
        && text.chars().count() <= MAX_TITLE_CHARS
        && !text.contains(char::is_control)
}

/// Describes what [`is_valid_title`] accepts, for error messages.
pub(crate) fn format_title_requirement() -> String {
    format!("must be one line of 1 to {MAX_TITLE_CHARS} characters")
}

/// Returns whether `text` is an RFC 3339 timestamp.
pub(crate) fn is_timestamp(text: &str) -> bool {
    OffsetDateTime::parse(text, &Rfc3339).is_ok()
}

/// Returns whether `text` is a valid name for a type, a field or a predicate.
pub(crate) fn is_valid_name(text: &str) -> bool {
    text.len() <= MAX_NAME_CHARS
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
}
