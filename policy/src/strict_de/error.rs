//! The error of strict deserialization. It never contains an input value, which may be a secret.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Display};
use serde::de::{self, Expected, Unexpected};

/// Why a [`StrictValue`](super::StrictValue) does not match a type, and at which path.
#[derive(Debug)]
pub struct DeserializeError(Box<(Vec<PathSegment>, DeserializeErrorKind)>);

/// One step of the path from the root value to the invalid one.
#[derive(Debug)]
pub enum PathSegment {
    /// The key of an object member.
    Key(String),
    /// The index of an array element.
    Index(usize),
}

/// What is wrong with the value at the path of a [`DeserializeError`].
#[derive(Debug)]
pub enum DeserializeErrorKind {
    /// The key is not one of these.
    UnknownKey(&'static [&'static str]),
    /// The enum variant is not one of these.
    UnknownVariant(&'static [&'static str]),
    /// A required key is absent.
    MissingKey,
    /// The key occurs more than once.
    DuplicateKey,
    /// The value has the wrong type.
    WrongType {
        /// A description of the actual type.
        found: &'static str,
        /// The required type.
        expected: ExpectedType,
    },
    /// A message from the target type's own validation.
    Custom(String),
}

/// The type that a value must have.
#[derive(Debug)]
pub enum ExpectedType {
    /// `true` or `false`.
    Boolean,
    /// A non-negative integer.
    Integer {
        /// The largest valid value.
        max: u64,
    },
    /// A string, which may name an enum variant.
    String,
    /// A JSON or TOML array.
    Array,
    /// A JSON object or a TOML table.
    Object,
    /// A type with its own description, from `#[serde(expecting)]`.
    Described(String),
}

impl DeserializeError {
    /// Returns the path to the invalid value, outermost segment first.
    pub fn path(&self) -> &[PathSegment] {
        &self.0.0
    }

    /// Returns what is wrong with the value.
    pub fn kind(&self) -> &DeserializeErrorKind {
        &self.0.1
    }

    /// Prepends `key` to the path.
    pub fn with_parent_key(self, key: &str) -> Self {
        self.with_parent_segment(PathSegment::Key(key.into()))
    }

    pub(super) fn with_parent_segment(mut self, segment: PathSegment) -> Self {
        self.0.0.insert(0, segment);
        self
    }
}

impl From<DeserializeErrorKind> for DeserializeError {
    fn from(kind: DeserializeErrorKind) -> Self {
        Self(Box::new((Vec::new(), kind)))
    }
}

/// Uses JSON's terms. [`ConfigError`](crate::ConfigError) has separate messages for TOML.
impl Display for DeserializeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.path().iter().enumerate() {
            match segment {
                PathSegment::Key(key) => write!(f, "{}{key}", if depth == 0 { "" } else { "." })?,
                PathSegment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        f.write_str(if self.path().is_empty() { "the input: " } else { ": " })?;
        match self.kind() {
            DeserializeErrorKind::UnknownKey(keys) => {
                write!(f, "is not among the keys [{}]", keys.join(", "))
            }
            DeserializeErrorKind::UnknownVariant(variants) => {
                write!(f, "must be one of {}", variants.join(", "))
            }
            DeserializeErrorKind::MissingKey => f.write_str("is missing"),
            DeserializeErrorKind::DuplicateKey => f.write_str("is repeated"),
            DeserializeErrorKind::Custom(message) => f.write_str(message),
            DeserializeErrorKind::WrongType { expected, .. } => match expected {
                ExpectedType::Boolean => f.write_str("must be true or false"),
                ExpectedType::Integer { max } => {
                    write!(f, "must be a whole number from 0 to {max}")
                }
                ExpectedType::String => f.write_str("must be a string"),
                ExpectedType::Array => f.write_str("must be a list"),
                ExpectedType::Object | ExpectedType::Described(_) => {
                    f.write_str("must be an object")
                }
            },
        }
    }
}

impl core::error::Error for DeserializeError {}

/// serde's default messages would quote the value, and would link the float formatting code.
impl de::Error for DeserializeError {
    fn custom<T: Display>(message: T) -> Self {
        DeserializeErrorKind::Custom(message.to_string()).into()
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        DeserializeErrorKind::WrongType {
            found: "this value",
            expected: ExpectedType::Described(expected.to_string()),
        }
        .into()
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, variants: &'static [&'static str]) -> Self {
        DeserializeErrorKind::UnknownVariant(variants).into()
    }

    fn missing_field(key: &'static str) -> Self {
        Self::from(DeserializeErrorKind::MissingKey).with_parent_key(key)
    }
}
