//! The tool with which an agent asks its user.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::within;
use crate::tool;
use crate::tool::ToolError;

/// One question of [`AskUserQuestion()`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// The whole question.
    pub question: String,
    /// Its topic, in a word or two.
    pub header: Option<String>,
    /// Answers to choose from. The user can always write another.
    pub options: Option<Vec<Choice>>,
    /// Whether several options can be chosen.
    pub multi_select: Option<bool>,
}

/// One option of a [`Question`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Choice {
    /// The answer, in a few words.
    pub label: String,
    /// What choosing it means.
    #[serde(default)]
    pub description: String,
}

/// Asks the user, and gives their answer as text. Use it only for what you cannot find out or
/// decide yourself, since the answer may take long.
#[tool(by_caller)]
pub async fn AskUserQuestion(
    /// The questions, at most 10.
    questions: Vec<Question>,
) -> Result<(), ToolError> {
    within("the number of questions", questions.len(), 1..=10)?;
    if questions.iter().any(|it| it.question.trim().is_empty()) {
        Err(ToolError::new("a `question` is blank; write it out"))
    } else {
        Ok(())
    }
}
