//! An agent's `state` and its `former_states`, without their types.

use std::any::{Any, TypeId, type_name};
use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::AgentState;
use crate::util::json::too_deep;
use crate::util::lossless;

pub(crate) type AnyState = Box<dyn Any>;
type Read = fn(&Value) -> Result<AnyState, String>;

/// An [`AgentState`].
#[derive(Clone, Copy, Debug)]
pub struct StateType {
    pub(crate) id: TypeId,
    pub(crate) name: fn() -> &'static str,
    pub(crate) former: &'static [FormerState],
    pub(crate) initial: fn() -> AnyState,
    /// Passes over the fields that the type lacks.
    pub(crate) view: Read,
    pub(crate) write: fn(&dyn Any) -> Result<Value, String>,
    pub(crate) too_deep: fn(&dyn Any) -> Option<String>,
    whole: Read,
}

impl StateType {
    pub(crate) const fn of<T: AgentState>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>,
            former: &[],
            initial: || Box::new(T::default()),
            view: |json| Ok(Box::new(lossless::parse::<T>(json)?)),
            write: |state| lossless::write::<T>(state.downcast_ref().ok_or("it is another type")?),
            too_deep: |state| too_deep(&serde_json::to_value(state.downcast_ref::<T>()).ok()?),
            whole: |json| Ok(Box::new(lossless::parse_whole::<T>(json)?)),
        }
    }

    /// Reads all of a stored state, which is of this type or else of a former one.
    pub(crate) fn read(&self, json: &Value) -> Result<AnyState, String> {
        let mut problem = match (self.whole)(json) {
            Ok(state) => return Ok(state),
            Err(why) => format!("does not fit `{}` ({why})", (self.name)()),
        };
        for former in self.former {
            let converted = std::panic::catch_unwind(|| (former.read)(json));
            match converted.unwrap_or_else(|_| Err("its conversion panicked".to_owned())) {
                Ok(state) => return Ok(state),
                Err(why) => problem += &format!(", nor `{}` ({why})", (former.name)()),
            }
        }
        Err(problem)
    }

    /// Whether `json` fits, and not only because this type takes fields of any name, as a map does.
    pub(crate) fn recognises(&self, json: &Value) -> bool {
        let renamed = json.as_object().filter(|fields| !fields.is_empty()).map(|fields| {
            Value::from_iter(
                fields.iter().map(|(name, field)| (format!("other {name}"), field.clone())),
            )
        });
        self.read(json).is_ok() && renamed.is_none_or(|renamed| self.read(&renamed).is_err())
    }
}

/// An entry of `former_states: [...]`.
#[derive(Clone, Copy, Debug)]
pub struct FormerState {
    name: fn() -> &'static str,
    read: Read,
}

/// A type that a state which is now an `S` can have had.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a former shape of `{S}`",
    label = "needs `Serialize`, `Deserialize` and a conversion",
    note = "keep its derives, and write `impl From<{Self}> for {S}` or the same with `TryFrom`"
)]
pub trait FormerStateOf<S> {
    /// Its entry in the agent's `former_states`.
    const ENTRY: FormerState;
}

#[diagnostic::do_not_recommend]
impl<T, S: 'static> FormerStateOf<S> for T
where
    T: Serialize + DeserializeOwned + TryInto<S, Error: Display>,
{
    const ENTRY: FormerState = FormerState {
        name: type_name::<T>,
        read: |json| match lossless::parse_whole::<T>(json)?.try_into() {
            Ok(state) => Ok(Box::<S>::new(state)),
            Err(why) => Err(why.to_string()),
        },
    };
}
