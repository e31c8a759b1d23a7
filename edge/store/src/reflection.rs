//! Traces the serialized schemas of records and commands, for tests.
//!
//! serde-reflection does not fit: it rejects `serde_json::Value`, requires unique Rust type names, and
//! needs each nested enum listed, although most of these types are private.

use crate::engine::{Command, Record};
use crate::records::list_commands;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, IntoDeserializer,
    VariantAccess, Visitor,
};
use std::any::type_name;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// One `path: type` line for each value in a type. A path starts with a table's or a command's name.
pub type Schema = BTreeSet<String>;

/// A function that returns the schema of one record type or command.
pub(crate) type TraceFn = fn() -> Result<Schema, Error>;

thread_local! {
    static RECORD_TYPES: RefCell<BTreeMap<&'static str, TraceFn>> = RefCell::default();
}

/// Adds `R` to the record types that [`trace_accessed_records`] reports.
pub(crate) fn register_record<R: Record>() {
    RECORD_TYPES.with_borrow_mut(|types| types.insert(type_name::<R>(), trace_record::<R>));
}

/// Returns the schema of each record type that the current thread has accessed.
pub fn trace_accessed_records() -> Result<Vec<Schema>, Error> {
    RECORD_TYPES.with_borrow(|types| types.values().map(|trace| trace()).collect())
}

/// Returns the name of every command.
pub fn list_command_names() -> impl Iterator<Item = &'static str> {
    list_commands().map(|command| command.name)
}

/// Returns the schema of each command's arguments and output.
pub fn trace_commands() -> Result<Vec<Schema>, Error> {
    list_commands().map(|command| (command.trace_schema)()).collect()
}

/// Returns the schema of the arguments and the output of `C`.
pub(crate) fn trace_command<C: Command>() -> Result<Schema, Error> {
    Ok(&trace_type::<C>(C::NAME)? | &trace_type::<C::Output>(&format!("{}->", C::NAME))?)
}

fn trace_record<R: Record>() -> Result<Schema, Error> {
    trace_type::<R>(R::TABLE)
}

/// Deserializes `T` repeatedly, until every enum in it has taken each of its variants.
fn trace_type<T: DeserializeOwned>(root_path: &str) -> Result<Schema, Error> {
    let state = RefCell::default();
    loop {
        T::deserialize(Tracer { path: root_path.into(), state: &state })
            .map_err(|error| Error::custom(format!("cannot trace {root_path}: {error}")))?;
        if state.borrow().enums.values().all(|progress| progress.is_complete) {
            return Ok(state.into_inner().schema);
        }
    }
}

#[derive(Default)]
struct TraceState {
    schema: Schema,
    /// The progress of the enum at each path.
    enums: BTreeMap<String, EnumProgress>,
}

#[derive(Default)]
struct EnumProgress {
    next_index: usize,
    is_complete: bool,
}

/// A deserializer that records what the type at `path` requests, and supplies a placeholder value.
struct Tracer<'a> {
    path: String,
    state: &'a RefCell<TraceState>,
}

impl Tracer<'_> {
    fn create_child(&self, suffix: &str) -> Self {
        Self { path: format!("{}{suffix}", self.path), state: self.state }
    }

    fn record_type(&self, description: &str) {
        self.state.borrow_mut().schema.insert(format!("{}: {description}", self.path));
    }
}

macro_rules! trace_scalars {
    ($($method:ident $description:literal $visit:ident($($value:expr)?))*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.record_type($description);
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    trace_scalars! {
        deserialize_any    "any"     visit_u64(0)
        deserialize_unit   "null"    visit_unit()
        deserialize_bool   "boolean" visit_bool(false)
        deserialize_i64    "integer" visit_i64(0)
        deserialize_u8     "integer" visit_u8(0)
        deserialize_f64    "number"  visit_f64(0.0)
        deserialize_u32    "integer" visit_u32(0)
        deserialize_u64    "integer" visit_u64(0)
        deserialize_string "string"  visit_str("")
    }

    // No record or command has one of these types. The schema would describe it as "any".
    serde::forward_to_deserialize_any! {
        i8 i16 i32 u16 f32 char str bytes byte_buf identifier ignored_any
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.create_child("?"))
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new([self.create_child("[]")].into_iter()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let elements = (0..length).map(|index| self.create_child(&format!("[{index}]")));
        visitor.visit_seq(SeqDeserializer::new(elements))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entry = (self.create_child("{key}"), self.create_child("{value}"));
        visitor.visit_map(MapDeserializer::new([entry].into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if fields.is_empty() {
            self.record_type("{}");
        }
        let entries = fields.iter().map(|field| (*field, self.create_child(&format!(".{field}"))));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut names = variants.to_vec();
        names.sort_unstable();
        self.record_type(&names.join(" | "));
        let mut state = self.state.borrow_mut();
        let progress = state.enums.entry(self.path.clone()).or_default();
        let name =
            names.get(progress.next_index).ok_or_else(|| Error::custom("an enum is empty"))?;
        progress.next_index = (progress.next_index + 1) % names.len();
        progress.is_complete |= progress.next_index == 0;
        drop(state);
        visitor.visit_enum(Variant { name, content: self.create_child(&format!("::{name}")) })
    }
}

impl IntoDeserializer<'_> for Tracer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Variant<'a> {
    name: &'a str,
    content: Tracer<'a>,
}

impl<'de, 'a> EnumAccess<'de> for Variant<'a> {
    type Error = Error;
    type Variant = Tracer<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Tracer<'a>), Error> {
        seed.deserialize(self.name.into_deserializer()).map(|tag| (tag, self.content))
    }
}

impl<'de> VariantAccess<'de> for Tracer<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}
