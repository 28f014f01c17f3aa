//! Forking, so that a request gets one fork however often it is repeated.
//!
//! E2B gives a fork the labels of its source, and forgets an idempotency key in time. So the
//! sandboxes keep the record, in `forks` in their scratch directory:
//!
//! ```text
//! <key>       for each attempt at a request, the times between which its fork starts; it is
//!             written in the source before the attempt, so the fork has it too
//! <id>.owner  in the fork of this id, a link to the key of the one request that has taken it
//! ```

use super::api::{SandboxAddress, SandboxInfo};
use super::envd::Envd;
use super::{E2b, Result, settings};
use crate::sandbox::providers::hosted::KEY_LABEL;
use crate::sandbox::providers::hosted::attempt::{Attempt, AttemptError};
use crate::sandbox::providers::hosted::remote::Remote;
use crate::sandbox::providers::script::{check_environment, quote};
use crate::sandbox::{Fork, Sandbox, SandboxError, SandboxRequest};
use crate::types::SandboxId;
use crate::util::sync::lock;
use crate::util::text::excerpt;

/// Adds the times of an attempt, and prints all. They span the longest attempt, and a minute more
/// at each end for clocks that differ.
const NOTE_ATTEMPT: &str =
    r#"echo "$(date -ud '-1 min' +%FT%TZ) $(date -ud '+7 min' +%FT%TZ)" >>"$key" && cat "$key""#;
/// Prints the key that has taken this sandbox, or `-` if none has and `$key` could.
const OWNER: &str = r#"readlink "$own.owner" || if [ -e "$key" ]; then echo -; fi"#;
/// Takes this sandbox unless it is taken, and prints the key that has it.
const TAKE: &str = r#"ln -sT -- "$key" "$own.owner"; readlink "$own.owner""#;

/// How many forks one attempt may pay for.
const MOST_FORKS: u32 = 8;

/// The times between which the fork of one attempt starts. In UTC, they sort as text.
struct Window {
    from: String,
    until: String,
}

impl Fork for E2b {
    async fn fork(&self, id: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        let SandboxRequest { key, options, .. } = request;
        check_environment(&options.env)?;
        let fork = |source: SandboxInfo| async move {
            settings::check_fork(options, &source.settings()?, &source.metadata)?;
            self.find_or_fork(&source, key).await
        };
        let fork = self.while_running(id, fork).await?;
        let fork_id = fork.id.clone();
        let opened = self.open(fork, options).await.map_err(|error| naming(&fork_id, &error))?;
        lock(&self.unreached_forks).remove(key);
        Ok(opened)
    }
}

impl E2b {
    async fn find_or_fork(&self, source: &SandboxInfo, key: &str) -> Attempt<SandboxAddress> {
        let noted = self.in_record(&source.address, key, NOTE_ATTEMPT).await?;
        let windows = noted.lines().filter_map(|line| line.split_once(' '));
        let windows = Vec::from_iter(
            windows.map(|(from, until)| Window { from: from.to_owned(), until: until.to_owned() }),
        );
        let mut earlier = &windows[..windows.len().saturating_sub(1)];
        let mut idempotency_key = key.to_owned();
        for _ in 0..MOST_FORKS {
            for id in self.lost_forks(source, key, earlier).await? {
                let fork = self.api.wake(&id).await?.address;
                if self.take(&fork, key).await? {
                    return Ok(fork);
                }
            }
            let fork =
                self.api.fork(&source.address.id, &idempotency_key, source.lifetime()).await?;
            if self.take(&fork, key).await? {
                return Ok(fork);
            }
            // Another request took this fork for its own lost one, which may now be left for this.
            idempotency_key = format!("{key}-{}", fork.id);
            earlier = &windows;
        }
        Err(SandboxError::transient("other requests took each fork that this one made").into())
    }

    /// The fork that this request has taken before, or else those that it may take, oldest first.
    async fn lost_forks(
        &self,
        source: &SandboxInfo,
        key: &str,
        attempts: &[Window],
    ) -> Attempt<Vec<SandboxId>> {
        // Without the label, the search would wake sandboxes that have nothing to do with this one.
        let (Some(first), Some(label)) = (attempts.first(), source.metadata[KEY_LABEL].as_str())
        else {
            return Ok(Vec::new());
        };
        let mut free = Vec::new();
        for found in self.api.started_after(label, &first.from).await? {
            let id = found.address.id;
            if id == source.address.id {
                continue;
            }
            let ask =
                |info: SandboxInfo| async move { self.in_record(&info.address, key, OWNER).await };
            let owner = match self.while_running(&id, ask).await {
                Err(error) if error.is_gone() => continue,
                owner => owner.map_err(AttemptError::after_retries)?,
            };
            if owner == key {
                return Ok(vec![id]);
            }
            // A fork from another time is some other program's.
            let started = &found.started_at;
            if owner == "-" && attempts.iter().any(|it| (&it.from..=&it.until).contains(&started)) {
                free.push(id);
            }
        }
        Ok(free)
    }

    /// Says whether the fork is now this request's.
    async fn take(&self, fork: &SandboxAddress, key: &str) -> Attempt<bool> {
        lock(&self.unreached_forks).insert(key.to_owned(), fork.id.clone());
        let owner = self.in_record(fork, key, TAKE).await;
        let owner =
            owner.map_err(|failed| AttemptError::after_retries(naming(&fork.id, &failed.error)))?;
        if owner != key {
            lock(&self.unreached_forks).remove(key);
        }
        Ok(owner == key)
    }

    /// Runs a script in the directory of a sandbox's record, and gives what it prints.
    async fn in_record(
        &self,
        sandbox: &SandboxAddress,
        key: &str,
        script: &str,
    ) -> Attempt<String> {
        let id = &sandbox.id;
        let code = format!(
            r#"key={} own={}; ask() {{ mkdir -p "$scratch/forks" && cd "$scratch/forks" && {{ {script}; }}; }}"#,
            quote(key),
            quote(id.as_str())
        );
        let remote = Remote::new(Envd::new(&self.api, sandbox.clone()), id.clone(), self.retry);
        match remote.ask(&code, &[]).await.map_err(AttemptError::after_retries)? {
            Ok(printed) => Ok(String::from_utf8_lossy(&printed).trim_end().to_owned()),
            Err(why) => {
                let why = excerpt(&why, 500);
                let message =
                    format!("cannot record a fork in `{id}` at E2B: {why}; check its disk");
                Err(SandboxError::other(message).into())
            }
        }
    }
}

fn naming(fork: &SandboxId, error: &SandboxError) -> SandboxError {
    SandboxError::new(error.kind(), format_args!("{error}; the fork is `{fork}`"))
}
