//! The serde `Deserializer` over a [`StrictValue`]. It gives a type only the representation that
//! the type requests.

use super::{
    DeserializeError, DeserializeErrorKind, ExpectedType, IsOptional, MAX_INTEGER, PathSegment,
    StrictValue,
};
use alloc::string::{String, ToString};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, Expected, IntoDeserializer, MapAccess,
    SeqAccess, Unexpected, VariantAccess, Visitor,
};

#[derive(Clone, Copy)]
pub(super) struct StrictDeserializer<'a> {
    pub value: &'a StrictValue,
    pub is_optional: IsOptional,
}

impl<'a> StrictDeserializer<'a> {
    fn read_integer(self, max: u64) -> Result<u64, DeserializeError> {
        match self.value {
            StrictValue::Integer(number) if *number <= max => Ok(*number),
            other => Err(other.create_type_error(ExpectedType::Integer { max })),
        }
    }

    fn read_fields(
        self,
        name: &str,
        keys: &'static [&'static str],
        expected: &dyn Expected,
    ) -> Result<ObjectAccess<'a>, DeserializeError> {
        if !matches!(self.value, StrictValue::Object(_)) {
            return Err(self
                .value
                .create_type_error(ExpectedType::Described(expected.to_string())));
        }
        Ok(ObjectAccess(
            self.value.check_members(keys, &|key| (self.is_optional)(name, key))?,
            self.is_optional,
        ))
    }

    /// Accepts `"name"` or `{"name": content}`.
    fn read_variant(self) -> Result<EnumVariant<'a>, DeserializeError> {
        match self.value {
            StrictValue::String(name) => return Ok(EnumVariant { name, content: None }),
            StrictValue::Object(members) => {
                if let [(name, value)] = members.as_slice() {
                    return Ok(EnumVariant { name, content: Some(Self { value, ..self }) });
                }
            }
            _ => {}
        }
        Err(self.value.create_type_error(ExpectedType::String))
    }
}

impl<'de> Deserializer<'de> for StrictDeserializer<'_> {
    type Error = DeserializeError;

    /// Supports a key whose value is either a string or an array.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        match self.value {
            StrictValue::String(_) => self.deserialize_string(visitor),
            StrictValue::Array(_) => self.deserialize_seq(visitor),
            _ => Err(DeserializeError::invalid_type(Unexpected::Unit, &visitor)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(
        self,
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        let StrictValue::Boolean(value) = self.value else {
            return Err(self.value.create_type_error(ExpectedType::Boolean));
        };
        visitor.visit_bool(*value)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        visitor.visit_u64(self.read_integer(u32::MAX.into())?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        visitor.visit_u64(self.read_integer(MAX_INTEGER)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        let StrictValue::String(text) = self.value else {
            return Err(self.value.create_type_error(ExpectedType::String));
        };
        visitor.visit_str(text)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        if matches!(self.value, StrictValue::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        let StrictValue::Array(items) = self.value else {
            return Err(self.value.create_type_error(ExpectedType::Array));
        };
        visitor.visit_seq(ArrayAccess { items, next_index: 0, is_optional: self.is_optional })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DeserializeError> {
        let StrictValue::Object(members) = self.value else {
            return Err(self.value.create_type_error(ExpectedType::Object));
        };
        visitor.visit_map(ObjectAccess(members, self.is_optional))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        let fields = self.read_fields(name, keys, &visitor)?;
        visitor.visit_map(fields)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        visitor.visit_enum(self.read_variant()?)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier
    }
}

struct ArrayAccess<'a> {
    items: &'a [StrictValue],
    next_index: usize,
    is_optional: IsOptional,
}

impl<'de> SeqAccess<'de> for ArrayAccess<'_> {
    type Error = DeserializeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DeserializeError> {
        let index = self.next_index;
        let Some(value) = self.items.get(index) else { return Ok(None) };
        self.next_index += 1;
        let item = seed.deserialize(StrictDeserializer { value, is_optional: self.is_optional });
        item.map(Some).map_err(|error| error.with_parent_segment(PathSegment::Index(index)))
    }
}

/// The members of an object that have not been read yet.
struct ObjectAccess<'a>(&'a [(String, StrictValue)], IsOptional);

impl<'a> ObjectAccess<'a> {
    fn take_member(&mut self) -> Result<(&'a str, StrictDeserializer<'a>), DeserializeError> {
        let ((key, value), rest) = self.0.split_first().ok_or(DeserializeErrorKind::MissingKey)?;
        self.0 = rest;
        Ok((key, StrictDeserializer { value, is_optional: self.1 }))
    }
}

impl<'de> MapAccess<'de> for ObjectAccess<'_> {
    type Error = DeserializeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, DeserializeError> {
        self.0
            .first()
            .map(|(key, _)| seed.deserialize(key.as_str().into_deserializer()))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, DeserializeError> {
        let (key, value) = self.take_member()?;
        seed.deserialize(value).map_err(|error| error.with_parent_key(key))
    }
}

struct EnumVariant<'a> {
    name: &'a str,
    content: Option<StrictDeserializer<'a>>,
}

impl<'a> EnumVariant<'a> {
    fn into_content(self) -> Result<StrictDeserializer<'a>, DeserializeError> {
        self.content.ok_or_else(|| {
            DeserializeErrorKind::WrongType { found: "text", expected: ExpectedType::Object }.into()
        })
    }
}

impl<'de> EnumAccess<'de> for EnumVariant<'_> {
    type Error = DeserializeError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self), DeserializeError> {
        let name = IntoDeserializer::<DeserializeError>::into_deserializer(self.name);
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'de> VariantAccess<'de> for EnumVariant<'_> {
    type Error = DeserializeError;

    fn unit_variant(self) -> Result<(), DeserializeError> {
        match self.content {
            None => Ok(()),
            Some(_) => Err(DeserializeErrorKind::WrongType {
                found: "a table",
                expected: ExpectedType::String,
            }
            .into()),
        }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<S::Value, DeserializeError> {
        seed.deserialize(self.into_content()?)
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        self.into_content()?.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DeserializeError> {
        self.into_content()?.deserialize_struct("", keys, visitor)
    }
}
