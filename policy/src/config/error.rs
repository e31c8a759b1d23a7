//! Configuration errors. Each reports a key, a line number and a hint for fixing it.

use crate::strict_de::{DeserializeError, DeserializeErrorKind, ExpectedType, PathSegment};
use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use toml::de::DeValue;

/// Why a configuration is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, {key}: {problem}. To fix it, {hint}.")]
pub struct ConfigError {
    /// The key path in TOML syntax, as in `doors."/api".upstream`.
    pub key: String,
    /// The one-based line number. For a missing key, it is the line of the enclosing table.
    pub line: usize,
    /// What is wrong with the key or its value.
    pub problem: String,
    /// How to fix it, as an imperative phrase.
    pub hint: String,
}

/// The path of a key in the configuration.
#[derive(Clone)]
pub struct KeyPath {
    segments: Vec<String>,
    /// The index of the element, if the value is an array.
    array_index: Option<usize>,
}

/// A [`ConfigError`] without its line number: a key path, the problem and the hint. It is boxed
/// because every compile step returns it, which makes the WASM module smaller.
pub struct ValidationError(Box<(KeyPath, String, String)>);

impl KeyPath {
    /// The path of the top-level table.
    pub const ROOT: Self = Self { segments: Vec::new(), array_index: None };

    /// Returns the path of the key `name` in this table.
    #[inline(never)]
    pub fn join(&self, name: &str) -> Self {
        let mut key = self.clone();
        key.segments.push(name.into());
        key
    }

    /// Returns an error at this path. `hint` completes the sentence "To fix it, …".
    #[cold]
    #[inline(never)]
    pub fn create_error(&self, problem: impl ToString, hint: impl ToString) -> ValidationError {
        ValidationError(Box::new((self.clone(), problem.to_string(), hint.to_string())))
    }

    /// Applies `parse_entry` to each element of the array at this path, so that an error gets the
    /// line of its element.
    pub fn parse_entries<T>(
        &self,
        entries: &[String],
        parse_entry: impl Fn(&Self, &str) -> Result<T, ValidationError>,
    ) -> Result<Vec<T>, ValidationError> {
        let mut key = self.clone();
        let entries = entries.iter().enumerate().map(|(index, entry)| {
            key.array_index = Some(index);
            parse_entry(&key, entry)
        });
        entries.collect()
    }

    /// Returns the byte offset of the key or, if it is absent, of its deepest ancestor that is
    /// present.
    fn find_offset(&self, root: &DeValue) -> usize {
        let (mut value, mut offset) = (root, 0);
        for name in &self.segments {
            let Some((key, inner)) =
                value.as_table().and_then(|table| table.get_key_value(name.as_str()))
            else {
                break;
            };
            (value, offset) = (inner.get_ref(), key.span().start);
        }
        self.array_index
            .and_then(|index| value.get(index))
            .map_or(offset, |entry| entry.span().start)
    }

    fn to_toml_path(&self) -> String {
        let is_bare_key_character = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let format_segment = |name: &String| {
            if !name.is_empty() && name.chars().all(is_bare_key_character) {
                name.clone()
            } else {
                serde_json::to_string(name).unwrap_or_default()
            }
        };
        let names: Vec<String> = self.segments.iter().map(format_segment).collect();
        if names.is_empty() { "the file".into() } else { names.join(".") }
    }
}

impl ValidationError {
    /// Adds the line number. `root` is the parsed form of `text`.
    #[cold]
    #[inline(never)]
    pub(super) fn into_config_error(self, text: &str, root: &DeValue) -> ConfigError {
        let (key, problem, hint) = *self.0;
        ConfigError {
            key: key.to_toml_path(),
            line: get_line_number(text, key.find_offset(root)),
            problem,
            hint,
        }
    }
}

impl From<DeserializeError> for ValidationError {
    #[cold]
    #[inline(never)]
    fn from(error: DeserializeError) -> Self {
        let mut key = KeyPath::ROOT;
        for segment in error.path() {
            match segment {
                PathSegment::Key(name) => key = key.join(name),
                PathSegment::Index(index) => key.array_index = Some(*index),
            }
        }
        let format_one_of =
            |prefix, names: &[&str]| format!("{prefix} one of `{}`", names.join("`, `"));
        let (problem, hint): (String, String) = match error.kind() {
            DeserializeErrorKind::UnknownKey(keys) => {
                ("there is no such key".into(), format_one_of("remove it, or use", keys))
            }
            DeserializeErrorKind::UnknownVariant(variants) => {
                ("there is no such value".into(), format_one_of("write", variants))
            }
            DeserializeErrorKind::MissingKey => {
                let name = key.segments.last().map_or("", String::as_str);
                ("this key is missing".into(), format!("add {name} = {}", get_example_value(name)))
            }
            DeserializeErrorKind::DuplicateKey => {
                ("this key is repeated".into(), "keep only one of the two".into())
            }
            DeserializeErrorKind::WrongType { found, expected } => (
                format!("the value has the wrong type: found {found}"),
                format!("write {}", describe_type(expected)),
            ),
            DeserializeErrorKind::Custom(problem) => {
                (problem.clone(), "write another value".into())
            }
        };
        Self(Box::new((key, problem, hint)))
    }
}

fn describe_type(expected: &ExpectedType) -> String {
    match expected {
        ExpectedType::Integer { max } => format!("a whole number from 0 to {max}, without quotes"),
        ExpectedType::Boolean => "true or false, without quotes".into(),
        ExpectedType::Array => "a list in square brackets".into(),
        ExpectedType::String => "text in quotes".into(),
        ExpectedType::Described(description) if description != "a table" => description.clone(),
        ExpectedType::Object | ExpectedType::Described(_) => {
            "a table: keys under a [heading] in single brackets, or in { }".into()
        }
    }
}

/// Returns an example value for the required `key`.
fn get_example_value(key: &str) -> &'static str {
    match key {
        "kind" => r#""http", "mcp" or "a2a""#,
        "description" => r#""<what it lets an agent do>""#,
        "organization" => r#""<id from /console>""#,
        "role" => r#""<role>""#,
        "scopes" => r#"["<scope>"]"#,
        "secret" => r#""<NAME_OF_A_SECRET>""#,
        _ => "<value>",
    }
}

impl ConfigError {
    pub(super) fn from_nesting_offset(text: &str, offset: usize) -> Self {
        Self {
            key: KeyPath::ROOT.to_toml_path(),
            line: get_line_number(text, offset),
            problem: "the brackets are nested too deeply".into(),
            hint: "close each [ and { that comes before".into(),
        }
    }

    /// Converts a TOML syntax error. There is no key path, so it quotes the line up to its `=`.
    #[cold]
    #[inline(never)]
    pub(super) fn from_syntax_error(error: &toml::de::Error, text: &str) -> Self {
        let span = error.span().unwrap_or_default();
        let line = get_line_number(text, span.start);
        let line_text =
            text.lines().nth(line - 1).unwrap_or_default().trim_start_matches('\u{FEFF}');
        let key = match line_text.split(['=', '\r']).next().unwrap_or_default().trim() {
            start if start.is_empty() || start.starts_with(['#', '`']) => {
                KeyPath::ROOT.to_toml_path()
            }
            start => start.chars().take(80).collect(),
        };
        let message = error.message();
        let (problem, expected) = message.split_once(", expected ").unwrap_or((message, ""));
        // A curly quote elsewhere on the line may be an apostrophe in a valid string.
        let has_curly_quote =
            text.get(span.start..).is_some_and(|rest| rest.starts_with(['“', '”', '‘', '’']));
        let mut unquoted = line_text.split('"').step_by(2);
        let has_unusual_space =
            unquoted.any(|part| part.contains(|c: char| c.is_whitespace() && !c.is_ascii()));
        let (problem, hint) = match problem {
            _ if line_text.contains('\r') => (
                "the lines end in a bare carriage return",
                "save the file with LF or CRLF line endings".into(),
            ),
            _ if line_text.trim_start().starts_with("```") => {
                ("the line is a Markdown code fence", "remove it, and the one at the end".into())
            }
            _ if has_unusual_space => (
                "the line has a no-break or other unusual space",
                "type an ordinary space in its place".into(),
            ),
            _ if has_curly_quote => ("the quotes are curly", "use straight quotes".into()),
            "invalid unquoted key" => (
                "the key has a character that needs quotes",
                r#"put the name in straight quotes, as in "eval:read" or doors."/api""#.into(),
            ),
            "string values must be quoted" => {
                ("the value is missing, or is text without quotes", "write it in quotes".into())
            }
            "invalid basic string" | "invalid literal string" => {
                ("the text has no closing quote", format!("end it with {expected}"))
            }
            "unexpected key or value" => {
                ("there is extra text on the line", "remove it, or move it to a new line".into())
            }
            _ if problem.contains("duplicate") => (problem, "keep only one of the two".into()),
            _ if expected.is_empty() => (problem, "correct the TOML syntax of that line".into()),
            _ => (problem, format!("write {expected} there")),
        };
        Self { key, line, problem: problem.into(), hint }
    }
}

fn get_line_number(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Returns the end of a hint that lists the valid `names`, or an empty string if there are none.
pub(super) fn format_choices<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MAX_CHOICES: usize = 20;
    let mut text = String::new();
    for (index, name) in names.into_iter().enumerate() {
        text += if index == 0 { ", or use one of " } else { ", " };
        if index == MAX_CHOICES {
            return text + "…";
        }
        text += name;
    }
    text
}
