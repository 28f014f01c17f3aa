//! Telling what is gone from what another account has.

use std::fmt::Display;

use super::Provider;
use crate::sandbox::{SandboxError, SandboxErrorKind};
use crate::session::ResourceKind;

impl Provider {
    pub(crate) async fn account(&self) -> Option<String> {
        self.manager.host()?.account().await
    }

    /// What was stored without an account counts as this one's.
    pub(crate) async fn is_other_account(&self, account: Option<&str>) -> bool {
        account.is_some() && self.account().await.as_deref() != account
    }

    /// Refuses to speak for what `account` had, unless this provider is known to see the same.
    pub(crate) async fn check_account(
        &self,
        item: &ResourceKind,
        account: Option<&str>,
    ) -> Result<(), SandboxError> {
        let Some(host) = self.manager.host() else { return Ok(()) };
        if !self.is_other_account(account).await {
            return Ok(());
        }
        match item {
            ResourceKind::Sandbox { id, .. } if !host.knows_sandbox(id).await? => {
                Err(self.not_found_here(format_args!("the sandbox `{id}`")))
            }
            ResourceKind::Snapshot { snapshot, .. } if !host.knows_snapshot(snapshot).await? => {
                Err(self.not_found_here(format_args!("a snapshot of `{}`", snapshot.sandbox_id)))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn not_found_here(&self, what: impl Display) -> SandboxError {
        let message = format!(
            "{what} was made under another key, project or region, and `{}` does not find it under \
             this one; go back to that, or if it is gone, forget it: `remove ID --forget`, or \
             `Runtime::forget_kept`",
            self.manager.info().id
        );
        SandboxError::new(SandboxErrorKind::Configuration, message)
    }
}
