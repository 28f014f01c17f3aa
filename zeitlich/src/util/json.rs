//! Keeping JSON that users give within what can be read back.

use serde_json::Value;

/// serde_json reads 128 levels, and the stored formats add a few around a user's value.
const MAX_DEPTH: usize = 100;

/// Why a value could be stored but never read again, if it could.
pub(crate) fn too_deep(value: &Value) -> Option<String> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|it| fits(it, levels - 1)),
            _ => true,
        }
    }
    (!fits(value, MAX_DEPTH))
        .then(|| format!("nests more than {MAX_DEPTH} levels deep; flatten it"))
}

/// For `skip_serializing_if`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
