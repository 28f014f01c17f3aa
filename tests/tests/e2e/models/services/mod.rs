//! Strict fakes of the five services. `sdks.rs` shows that the vendors' SDKs take them for real.

mod anthropic;
#[cfg(feature = "bedrock")]
mod aws;
#[cfg(feature = "bedrock")]
mod bedrock;
mod chat;
mod claude;
mod framing;
mod gemini;
mod responses;
mod rules;

#[cfg(feature = "bedrock")]
pub use aws::{KEY_ID, SECRET, frame};
pub use framing::Event;
pub use rules::{PAGE, closed, nodes};
use serde_json::Value;
use zeitlich::testing::conformance::{Dialect, FakeService, Received, Refusal, Script, Trouble};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Anthropic,
    Chat,
    Responses,
    Gemini,
    #[cfg(feature = "bedrock")]
    Bedrock,
}

impl Api {
    pub const ALL: &[Self] = &[
        Self::Anthropic,
        Self::Chat,
        Self::Responses,
        Self::Gemini,
        #[cfg(feature = "bedrock")]
        Self::Bedrock,
    ];

    pub async fn serve(
        self,
        script: impl Fn(&Received) -> Script + Send + Sync + 'static,
    ) -> FakeService {
        FakeService::start(self, script).await.unwrap()
    }

    /// Whether a signature holds only after the very messages that it was made after.
    pub fn binds_signatures(self) -> bool {
        !matches!(self, Self::Chat | Self::Responses | Self::Gemini)
    }

    /// The schema of a request's first tool.
    pub fn schema(self, request: &Received) -> Value {
        let pointer = match self {
            Self::Anthropic => "/tools/0/input_schema",
            Self::Chat => "/tools/0/function/parameters",
            Self::Responses => "/tools/0/parameters",
            Self::Gemini => "/tools/0/functionDeclarations/0/parametersJsonSchema",
            #[cfg(feature = "bedrock")]
            Self::Bedrock => "/toolConfig/tools/0/toolSpec/inputSchema/json",
        };
        request.json().pointer(pointer).unwrap().clone()
    }

    fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Anthropic => &anthropic::Messages,
            Self::Chat => &chat::Completions,
            Self::Responses => &responses::Responses,
            Self::Gemini => &gemini::GenerateContent,
            #[cfg(feature = "bedrock")]
            Self::Bedrock => &bedrock::Converse,
        }
    }
}

/// Both of OpenAI's APIs at one address, as OpenAI and Azure serve them.
pub struct OpenAiServer;

impl Dialect for OpenAiServer {
    fn stream(&self, request: &Received, script: &Script) -> Result<Vec<u8>, String> {
        let api = if request.target.contains("/responses") { Api::Responses } else { Api::Chat };
        api.stream(request, script)
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        Api::Responses.refuse(trouble)
    }
}

impl Dialect for Api {
    fn stream(&self, request: &Received, script: &Script) -> Result<Vec<u8>, String> {
        let is_json = request.header("content-type") == Some("application/json");
        rules::require(is_json, "the body is not declared to be JSON")?;
        self.dialect().stream(request, script)
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        self.dialect().refuse(trouble)
    }

    fn content_type(&self) -> &'static str {
        self.dialect().content_type()
    }

    fn cached(&self, body: Value) -> Value {
        self.dialect().cached(body)
    }
}
