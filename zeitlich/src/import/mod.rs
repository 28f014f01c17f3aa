//! Threads that the TypeScript package of the same name stored.
//!
//! Read one as a [`TypeScriptThread`], and store it with
//! [`Runtime::import_thread`](crate::Runtime::import_thread).

mod anthropic;
mod archive;
mod content;
mod gemini;
mod json;
mod langchain;
#[cfg(feature = "redis")]
mod redis;
mod state;
mod turns;

use std::io::Read;

use content::Omissions;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use turns::{Imported, Turns};

use crate::error::Error;
use crate::types::RequestErrorKind;
use crate::types::message::Message;

/// What is wrong with a part of the input.
type Reason = String;

/// A thread of the TypeScript package, converted so that any agent can continue it.
#[derive(Clone, Debug)]
pub struct TypeScriptThread {
    messages: Vec<Message>,
    pub(crate) state: Option<Value>,
    omissions: Vec<String>,
}

impl TypeScriptThread {
    /// Reads an archive of the package's cold tier: JSON of up to 256 MiB, gzipped or not.
    ///
    /// It blocks while it reads.
    ///
    /// # Errors
    ///
    /// [`Error::Request`], which names the message and the cause.
    pub fn from_archive(archive: impl Read) -> Result<Self, Error> {
        let archive = archive::read(archive).map_err(refusal)?;
        Self::convert(&archive.messages, archive.state.as_deref().map(RawValue::get))
    }

    /// Reads a thread from the package's Redis, and changes nothing there.
    ///
    /// `key` is the package's `threadKey`, which is `messages` unless the program chose another.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if Redis cannot be used, and [`Error::Request`] if it has no such thread
    /// or a message cannot be read.
    #[cfg(feature = "redis")]
    pub async fn from_redis(url: &str, key: &str, thread: &str) -> Result<Self, Error> {
        let (messages, state) = redis::read(url, key, thread).await?;
        Self::convert(&messages, state.as_deref())
    }

    /// Its messages, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// A line for each piece that a thread cannot hold, such as a PDF.
    pub fn omissions(&self) -> &[String] {
        &self.omissions
    }

    fn convert(stored: &[String], state: Option<&str>) -> Result<Self, Error> {
        let mut turns = Turns::default();
        let mut omissions = Vec::new();
        for (text, number) in stored.iter().zip(1..) {
            let place = |what| format!("message {number} of {}: {what}", stored.len());
            let mut omitted = Omissions::default();
            let entries = entries(text, &mut omitted).map_err(|reason| refusal(place(reason)))?;
            for imported in entries {
                turns.push(imported);
            }
            omissions.extend(omitted.0.into_iter().map(place));
        }
        let state = state.map(state::convert).transpose();
        let state = state.map_err(|reason| refusal(format!("its state: {reason}")))?;
        Ok(Self { messages: turns.finish(), state, omissions })
    }
}

/// The package stores no adapter's name, but each adapter has a field of its own.
fn entries(text: &str, omitted: &mut Omissions) -> Result<Vec<Imported>, Reason> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", expecting = "a message")]
    struct Stored {
        message: Option<anthropic::Turn>,
        #[serde(default)]
        is_system: bool,
        content: Option<gemini::Turn>,
        #[serde(rename = "type")]
        kind: Option<langchain::Kind>,
        data: Option<langchain::Data>,
    }

    match json::parse(&json::well_formed(text))? {
        Stored { is_system: true, .. } => Ok(Vec::new()),
        Stored { message: Some(turn), .. } => turn.entries(omitted),
        Stored { content: Some(turn), .. } => turn.entries(omitted),
        Stored { kind: Some(kind), data: Some(data), .. } => data.entries(kind, omitted),
        _ => Err("it has neither `message`, nor `content`, nor `type` and `data`".to_owned()),
    }
}

fn refusal(reason: Reason) -> Error {
    Error::request(
        RequestErrorKind::InvalidImport,
        format!("the thread cannot be imported: {reason}"),
    )
}
