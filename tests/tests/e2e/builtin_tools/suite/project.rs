use serde_json::Value;
use tempfile::TempDir;
use zeitlich::sandbox::Sandbox;
use zeitlich::tool::{CallContext, Tool, ToolError, ToolOutput};

/// A sandbox with files, for tools to work on.
pub(crate) struct Project {
    sandbox: Sandbox,
    _directory: Option<TempDir>,
}

impl Project {
    pub(crate) async fn empty() -> Self {
        let (sandbox, _directory) = super::super::sandbox().await;
        Self { sandbox, _directory }
    }

    pub(crate) async fn with(files: &[(&str, &str)]) -> Self {
        let project = Self::empty().await;
        for (path, text) in files {
            project.put(path, text).await;
        }
        project
    }

    pub(crate) fn absolute(&self, path: &str) -> String {
        format!("{}/{path}", self.sandbox.files().unwrap().workspace())
    }

    pub(crate) async fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.sandbox.files().unwrap().write(path, bytes).await.unwrap();
    }

    pub(crate) async fn bytes(&self, path: &str) -> Vec<u8> {
        self.sandbox.files().unwrap().read(path).await.unwrap()
    }

    pub(crate) async fn text(&self, path: &str) -> String {
        String::from_utf8(self.bytes(path).await).unwrap()
    }

    pub(crate) async fn run(&self, script: &str) {
        let output = self.sandbox.shell().unwrap().exec(script).await.unwrap();
        assert_eq!(output.exit_code, 0, "{script}: {output:?}");
    }

    pub(crate) async fn call(&self, tool: impl Tool, with: Value) -> Result<ToolOutput, ToolError> {
        let call = CallContext::detached().with_sandbox(self.sandbox.clone());
        tool.call(with.as_object().unwrap().clone().into(), &call).await
    }

    /// What the model reads after a call that must succeed.
    pub(crate) async fn ok(&self, tool: impl Tool, with: Value) -> String {
        self.call(tool, with).await.unwrap().to_text()
    }

    /// What the model reads after a call that must fail.
    pub(crate) async fn error(&self, tool: impl Tool, with: Value) -> String {
        let error = self.call(tool, with).await.unwrap_err();
        assert!(!error.is_transient(), "{error}");
        error.to_string()
    }
}

#[track_caller]
pub(crate) fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}
