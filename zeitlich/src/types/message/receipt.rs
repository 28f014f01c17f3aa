use serde::{Deserialize, Serialize};

use super::repairs::Repairs;
use crate::types::Usage;
use crate::util::json::is_default;

/// What a service said of one of its replies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Receipt {
    /// The model that answered. An alias, a deployment or a router makes it differ from the one
    /// that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The service's id for the response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What the reply cost.
    pub usage: Usage,
    /// Whether the model read the thread more than once, so that `usage` overstates its length.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reread: bool,
    /// Of the pictures and documents, it names only those that no earlier reply does.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) repairs: Repairs,
}
