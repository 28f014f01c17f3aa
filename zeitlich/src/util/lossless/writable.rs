//! Finding the values that serde_json writes as `null`, although they are something else.

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

/// A serializer that writes nothing, and says whether the value is `null`.
pub(super) struct Check;

type IsNull = Result<bool, Error>;

macro_rules! not_null {
    ($($method:ident($($type:ty),*)),* $(,)?) => {
        $(fn $method(self, $(_: $type),*) -> IsNull { Ok(false) })*
    };
}

macro_rules! compound {
    ($($method:ident($($type:ty),*)),* $(,)?) => {
        $(fn $method(self, $(_: $type),*) -> Result<Self, Error> { Ok(self) })*
    };
}

type Name = &'static str;

impl ser::Serializer for Check {
    type Ok = bool;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    not_null! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128), serialize_unit_variant(Name, u32, Name),
    }

    compound! {
        serialize_seq(Option<usize>), serialize_tuple(usize), serialize_tuple_struct(Name, usize),
        serialize_tuple_variant(Name, u32, Name, usize), serialize_map(Option<usize>),
        serialize_struct(Name, usize), serialize_struct_variant(Name, u32, Name, usize),
    }

    fn serialize_f32(self, number: f32) -> IsNull {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> IsNull {
        if number.is_finite() {
            return Ok(false);
        }
        Err(Error::custom(format_args!("JSON has no number {number}")))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> IsNull {
        // A model may send `null` for a `Value`, and means nothing by it.
        let is_json = std::any::type_name::<T>() == std::any::type_name::<serde_json::Value>();
        if value.serialize(self)? && !is_json {
            return Err(Error::custom("a `Some` of `null` would come back as `None`"));
        }
        Ok(false)
    }

    fn serialize_none(self) -> IsNull {
        Ok(true)
    }

    fn serialize_unit(self) -> IsNull {
        Ok(true)
    }

    fn serialize_unit_struct(self, _: Name) -> IsNull {
        Ok(true)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> IsNull {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> IsNull {
        value.serialize(self).map(|_| false)
    }
}

macro_rules! parts {
    ($($trait:ident { $($method:ident($($type:ty)?)),* })*) => {$(
        impl ser::$trait for Check {
            type Ok = bool;
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $type,)? part: &T) -> Result<(), Error> {
                part.serialize(Self).map(drop)
            })*

            fn end(self) -> IsNull {
                Ok(false)
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
