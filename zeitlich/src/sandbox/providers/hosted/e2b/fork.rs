//! Forking, so that a request gets one fork however often it is repeated.
//!
//! E2B gives a fork the labels of its source, and forgets an idempotency key in time. So the
//! sandboxes keep the record, in `forks` in their scratch directory:
//!
//! ```text
//! <key>       for each attempt at a request, the times between which its fork starts; it is
//!             written in the source before the attempt, so the fork has it too
//! <id>.owner  in the fork of this id, a link to the key of the one request that has taken it
//! .taken      a line `<id>=<key>` for each sandbox that is known to be taken, so that a search
//!             need not wake it to ask
//! ```

use serde::{Deserialize, Serialize};

use super::api::{SandboxAddress, SandboxInfo};
use super::envd::Envd;
use super::{E2b, Result, settings};
use crate::sandbox::providers::hosted::KEY_LABEL;
use crate::sandbox::providers::hosted::attempt::{Attempt, AttemptError, retried};
use crate::sandbox::providers::hosted::remote::Remote;
use crate::sandbox::providers::script::{check_environment, quote};
use crate::sandbox::{Fork, Sandbox, SandboxError, SandboxRequest};
use crate::types::SandboxId;
use crate::util::sync::lock;
use crate::util::text::excerpt;

/// Adds the times of an attempt, and prints all, and what is taken. They span the longest attempt, and
/// a minute more at each end for clocks that differ.
const NOTE_ATTEMPT: &str = r#"echo "$(date -ud '-1 min' +%FT%TZ) $(date -ud '+7 min' +%FT%TZ)" >>"$key" &&
    { grep -qsxF "$own=" .taken || echo "$own=" >>.taken; } && cat "$key" .taken"#;
/// Prints the key that has taken this sandbox, or `-` if none has and `$key` could.
const OWNER: &str = r#"readlink "$own.owner" || if [ -e "$key" ]; then echo -; fi"#;
/// Takes this sandbox unless it is taken, and prints the key that has it.
const TAKE: &str = r#"ln -sT -- "$key" "$own.owner"; readlink "$own.owner""#;

/// How many forks one attempt may pay for.
const MOST_FORKS: u32 = 8;

/// The times between which the fork of one attempt starts. In UTC, they sort as text.
#[derive(Clone, Serialize, Deserialize)]
struct Window {
    from: String,
    until: String,
}

/// Where to look for a request's lost fork. It is the request's clue, since the source may go.
#[derive(Clone, Serialize, Deserialize)]
struct Search {
    /// Without the source's, a search would wake sandboxes that have nothing to do with it.
    label: Option<String>,
    attempts: Vec<Window>,
    /// The sandboxes that are known to be other requests'.
    #[serde(skip)]
    taken: Vec<String>,
}

impl Search {
    /// `noted` is what [`NOTE_ATTEMPT`] has printed.
    fn new(source: &SandboxInfo, key: &str, noted: &str) -> Self {
        let attempts = noted.lines().filter_map(|line| line.split_once(' '));
        let window =
            |(from, until): (&str, &str)| Window { from: from.into(), until: until.into() };
        let taken = noted.lines().filter_map(|line| line.split_once('='));
        Self {
            label: source.metadata[KEY_LABEL].as_str().map(str::to_owned),
            attempts: attempts.map(window).collect(),
            taken: taken.filter(|(_, owner)| *owner != key).map(|(id, _)| id.to_owned()).collect(),
        }
    }
}

impl Fork for E2b {
    async fn fork(&self, id: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        let options = &request.options;
        check_environment(&options.env)?;
        let fork = |source: SandboxInfo| async move {
            settings::check_fork(options, &source.settings()?, &source.metadata)?;
            self.find_or_fork(&source, request).await
        };
        let fork = match self.while_running(id, fork).await {
            Err(gone) if gone.is_gone() => {
                let clue = lock(&request.notes).clue.clone().unwrap_or_default();
                let Ok(search) = serde_json::from_str(&clue) else { return Err(gone) };
                retried(self.retry, || self.take_lost(&search, request)).await?.ok_or(gone)?
            }
            fork => fork?,
        };
        let fork_id = fork.id.clone();
        self.open(fork, options).await.map_err(|error| naming(&fork_id, &error))
    }
}

impl E2b {
    async fn find_or_fork(
        &self,
        source: &SandboxInfo,
        request: &SandboxRequest,
    ) -> Attempt<SandboxAddress> {
        let key = &request.key;
        let noted = self.in_record(&source.address, key, NOTE_ATTEMPT).await?;
        let all = Search::new(source, key, &noted);
        lock(&request.notes).clue = serde_json::to_string(&all).ok();
        let mut search = all.clone();
        search.attempts.pop();
        let mut idempotency_key = key.clone();
        for _ in 0..MOST_FORKS {
            let fork = match self.take_lost(&search, request).await? {
                Some(fork) => fork,
                None => {
                    let id = &source.address.id;
                    let fork = self.api.fork(id, &idempotency_key, source.lifetime()).await?;
                    if !self.take(&fork, request).await? {
                        // Another request took it for its own lost one, which may now be left for this.
                        idempotency_key = format!("{key}-{}", fork.id);
                        search = all.clone();
                        continue;
                    }
                    fork
                }
            };
            // Without this note, a search only has to ask the fork itself.
            let note = format!(r#"echo {}"=$key" >>.taken"#, quote(fork.id.as_str()));
            let _ = self.in_record(&source.address, key, &note).await;
            return Ok(fork);
        }
        Err(SandboxError::transient("other requests took each fork that this one made").into())
    }

    async fn take_lost(
        &self,
        search: &Search,
        request: &SandboxRequest,
    ) -> Attempt<Option<SandboxAddress>> {
        for id in self.lost_forks(search, &request.key).await? {
            let fork = self.api.wake(&id).await?.address;
            if self.take(&fork, request).await? {
                return Ok(Some(fork));
            }
        }
        Ok(None)
    }

    /// The fork that this request has taken before, or else those that it may take, oldest first.
    async fn lost_forks(&self, search: &Search, key: &str) -> Attempt<Vec<SandboxId>> {
        let attempts = &search.attempts;
        let (Some(first), Some(label)) = (attempts.first(), &search.label) else {
            return Ok(Vec::new());
        };
        let mut free = Vec::new();
        for found in self.api.started_after(label, &first.from).await? {
            let id = found.address.id;
            if search.taken.iter().any(|taken| taken == id.as_str()) {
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
    async fn take(&self, fork: &SandboxAddress, request: &SandboxRequest) -> Attempt<bool> {
        let key = request.key.as_str();
        lock(&request.notes).made = Some(fork.id.clone());
        let owner = self.in_record(fork, key, TAKE).await;
        let owner =
            owner.map_err(|failed| AttemptError::after_retries(naming(&fork.id, &failed.error)))?;
        if owner != key {
            lock(&request.notes).made = None;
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
        match remote.ask(&code).await.map_err(AttemptError::after_retries)? {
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
