//! A prompt or a message, as a body gives it.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;

use super::error::ApiError;
use crate::RunRequest;
use crate::message::{Document, Media};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Attachment {
    Image { media_type: String, data: String },
    Pdf { name: String, data: String },
    Text { name: String, text: String },
}

pub(super) fn prompt(text: String, attachments: Vec<Attachment>) -> Result<RunRequest, ApiError> {
    let mut request = RunRequest::new(text);
    for attachment in attachments {
        request = match attachment {
            Attachment::Image { media_type, data } => {
                request.image(Media::new(media_type, decode(&data)?))
            }
            Attachment::Pdf { name, data } => request.document(Document::pdf(name, decode(&data)?)),
            Attachment::Text { name, text } => request.document(Document::text(name, text)),
        };
    }
    Ok(request)
}

pub(super) fn decode(data: &str) -> Result<Vec<u8>, ApiError> {
    STANDARD.decode(data).map_err(|why| {
        ApiError::invalid(format_args!("an attachment's `data` is not standard base64: {why}"))
    })
}
