//! Reads a history as `temporal workflow show --output json` prints it.
//!
//! That is Protobuf's JSON. The SDK reads only a form of its own, in which every field must be
//! present, so histories in that form would not outlive the upgrades that they are there to check.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Value};
use temporalio_common::protos::temporal::api::enums::v1::EventType;

/// A value in which what is absent counts as zero or empty.
pub(super) struct Shown<'a>(pub(super) &'a Value);

type Names = &'static [&'static str];

impl Shown<'_> {
    /// Finds `eventId` as `event_id` or `EventId`.
    fn field(&self, name: &str) -> Option<Self> {
        let (name, mut fields) = (name.replace('_', ""), self.0.as_object()?.iter());
        fields.find(|(key, _)| key.eq_ignore_ascii_case(&name)).map(|(_, value)| Self(value))
    }

    /// Of the enumerations, these replays depend on the event's type alone.
    fn integer(&self) -> i64 {
        let parse =
            |text: &str| text.parse().ok().or(EventType::from_str_name(text).map(|it| it as i64));
        self.0.as_str().map_or(self.0.as_i64(), parse).unwrap_or_default()
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_i64(self.integer())
        }
    )*};
}

impl<'a> Deserializer<'a> for Shown<'a> {
    type Error = Error;

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 u8 u16 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier ignored_any
    }

    integers!(deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64);

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.0.as_bool().unwrap_or_default())
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.0.as_f64().unwrap_or_default())
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.0.as_str().unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(self.0.as_array().into_iter().flatten().map(Self)))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = self.0.as_object().into_iter().flatten();
        visitor.visit_map(MapDeserializer::new(entries.map(|(key, it)| (key.as_str(), Self(it)))))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        // The types with a full name, such as a payload, read Protobuf's JSON themselves.
        if name.contains('.') {
            return self.0.deserialize_struct(name, fields, visitor);
        }
        // An event's attributes are under the name of their kind.
        let absent = |field: &str| Self(if field == "attributes" { self.0 } else { &Value::Null });
        let entries =
            fields.iter().map(|&field| (field, self.field(field).unwrap_or(absent(field))));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let present = variants.iter().filter_map(|&variant| Some((variant, self.field(variant)?)));
        visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(present)))
    }
}

impl<'a> IntoDeserializer<'a, Error> for Shown<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
