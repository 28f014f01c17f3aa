//! How values become parameters, and columns become values.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_postgres::types::{FromSql, ToSql, Type};

use crate::store::Result;
use crate::types::{RunId, StoreError, StoreErrorKind, ThreadId};

/// Stands before what replaces a NUL, which PostgreSQL has in no text, and before itself. The order
/// of texts stays the same.
const ESCAPE: char = '\u{1}';

fn escaped(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte > 1) {
        return text.into();
    }
    text.replace(ESCAPE, "\u{1}\u{2}").replace('\0', "\u{1}\u{1}").into()
}

fn unescaped(text: String) -> String {
    if !text.contains(ESCAPE) {
        return text;
    }
    let mut characters = text.chars();
    let next = || match characters.next()? {
        ESCAPE if characters.next() == Some(ESCAPE) => Some('\0'),
        other => Some(other),
    };
    std::iter::from_fn(next).collect()
}

/// A parameter. Its type goes with it, so that a statement needs no name and one round trip.
pub(super) struct Value<'a> {
    pub(super) sql: Box<dyn ToSql + Send + Sync + 'a>,
    pub(super) kind: Type,
    pub(super) bytes: usize,
}

pub(super) trait Scalar {
    type Sql<'a>: ToSql + Send + Sync + 'a
    where
        Self: 'a;
    /// Of one, and of an array.
    const TYPES: [Type; 2];

    fn sql(&self) -> Self::Sql<'_>;

    fn bytes(&self) -> usize {
        8
    }
}

macro_rules! texts {
    ($($text:ty => $as_str:path),*) => {$(
        impl Scalar for $text {
            type Sql<'a> = Cow<'a, str>;
            const TYPES: [Type; 2] = [Type::TEXT, Type::TEXT_ARRAY];

            fn sql(&self) -> Cow<'_, str> {
                escaped($as_str(self))
            }

            fn bytes(&self) -> usize {
                $as_str(self).len()
            }
        }
    )*};
}
texts! {
    str => AsRef::<str>::as_ref,
    String => String::as_str,
    std::sync::Arc<str> => AsRef::<str>::as_ref,
    RunId => RunId::as_str,
    ThreadId => ThreadId::as_str
}

macro_rules! numbers {
    ($($own:ty => $sql:ty, $types:expr, $convert:expr;)*) => {$(
        impl Scalar for $own {
            type Sql<'a> = $sql;
            const TYPES: [Type; 2] = $types;

            fn sql(&self) -> $sql {
                $convert(*self)
            }
        }
    )*};
}
numbers! {
    bool => bool, [Type::BOOL, Type::BOOL_ARRAY], bool::from;
    i32 => i32, [Type::INT4, Type::INT4_ARRAY], i32::from;
    i64 => i64, [Type::INT8, Type::INT8_ARRAY], i64::from;
    u32 => i64, [Type::INT8, Type::INT8_ARRAY], i64::from;
    u64 => i64, [Type::INT8, Type::INT8_ARRAY], u64::cast_signed;
}

impl<T: Scalar + ?Sized> Scalar for &T {
    type Sql<'a>
        = T::Sql<'a>
    where
        Self: 'a;
    const TYPES: [Type; 2] = T::TYPES;

    fn sql(&self) -> Self::Sql<'_> {
        T::sql(self)
    }

    fn bytes(&self) -> usize {
        T::bytes(self)
    }
}

impl<T: Scalar> Scalar for Option<T> {
    type Sql<'a>
        = Option<T::Sql<'a>>
    where
        Self: 'a;
    const TYPES: [Type; 2] = T::TYPES;

    fn sql(&self) -> Self::Sql<'_> {
        self.as_ref().map(T::sql)
    }

    fn bytes(&self) -> usize {
        self.as_ref().map_or(0, T::bytes)
    }
}

pub(super) trait Parameter: Sync {
    fn value(&self) -> Value<'_>;
}

impl<T: Scalar + Sync> Parameter for T {
    fn value(&self) -> Value<'_> {
        let [kind, _] = T::TYPES;
        Value { sql: Box::new(self.sql()), kind, bytes: self.bytes() }
    }
}

impl<T: Scalar + Sync> Parameter for Vec<T> {
    fn value(&self) -> Value<'_> {
        let ([_, kind], all) = (T::TYPES, Vec::from_iter(self.iter().map(T::sql)));
        Value { sql: Box::new(all), kind, bytes: self.iter().map(T::bytes).sum() }
    }
}

/// A row of an answer. It is read from left to right.
pub(super) struct Row {
    row: tokio_postgres::Row,
    next: usize,
}

impl Row {
    pub(super) fn new(row: tokio_postgres::Row) -> Self {
        Self { row, next: 0 }
    }

    /// For what is no text.
    pub(super) fn get<T: for<'a> FromSql<'a>>(&mut self) -> Result<T> {
        self.next += 1;
        self.row.try_get(self.next - 1).map_err(damaged)
    }

    pub(super) fn number<T: TryFrom<i64>>(&mut self) -> Result<T> {
        T::try_from(self.get()?).map_err(|_| damaged("a number is out of range"))
    }

    pub(super) fn text<T: From<String>>(&mut self) -> Result<T> {
        self.get().map(|text| unescaped(text).into())
    }

    pub(super) fn optional_text<T: From<String>>(&mut self) -> Result<Option<T>> {
        Ok(self.get::<Option<String>>()?.map(|text| unescaped(text).into()))
    }

    pub(super) fn texts<T: From<String>, All: FromIterator<T>>(&mut self) -> Result<All> {
        Ok(self.get::<Vec<String>>()?.into_iter().map(|text| unescaped(text).into()).collect())
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        parse(&self.get::<String>()?)
    }

    pub(super) fn optional_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.get::<Option<String>>()?.as_deref().map(parse).transpose()
    }
}

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(damaged)
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(damaged)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> StoreError {
    let message = format_args!(
        "a row in PostgreSQL is damaged ({cause}); restore the database from a backup"
    );
    StoreError::new(StoreErrorKind::Corrupt, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_text_comes_back_and_keeps_its_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || {
            String::from_iter(
                (0..random.usize(..5))
                    .map(|_| random.choice("\0\u{1}\u{2}aé".chars().collect::<Vec<_>>()).unwrap()),
            )
        };
        for _ in 0..5000 {
            let (one, other) = (text(), text());
            assert!(!escaped(&one).contains('\0'));
            assert_eq!(unescaped(escaped(&one).into_owned()), one);
            assert_eq!(escaped(&one).cmp(&escaped(&other)), one.cmp(&other));
        }
    }
}
