//! A network with nothing but loopback, which the commands of one sandbox share while it has jobs.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::descriptors::path_to;
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::misconfigured;
use crate::sandbox::providers::machine::shell::launch::find;

/// Linux's namespaces. They last while a process holds them, so no crash leaves one behind.
pub(crate) struct Network {
    /// It owns `net`, and gives the right to enter it.
    user: File,
    net: File,
}

impl Network {
    /// Has bubblewrap make one. It blocks.
    pub(crate) fn new(workspace: &Path) -> Result<Self, SandboxError> {
        let mut maker = Command::new(find("bwrap", Some(workspace))?);
        maker.args(["--unshare-user-try", "--unshare-net", "--ro-bind", "/", "/"]);
        maker.arg(find("bash", Some(workspace))?).args(["-c", "echo $$; read -r"]).env_clear();
        maker.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut maker = maker.spawn()?;
        let mut process = String::new();
        if let Some(output) = maker.stdout.take() {
            // Without the number, opening fails below, and says what the program printed.
            _ = BufReader::new(output).read_line(&mut process);
        }
        let opened = Self::open(
            ["user", "net"].map(|it| format!("/proc/{}/ns/{it}", process.trim()).into()),
        );
        let said = maker.wait_with_output()?.stderr;
        opened.map_err(|error| {
            let said = String::from_utf8_lossy(&said);
            misconfigured(format_args!(
                "cannot make a network for background commands ({error}: {}); allow unprivileged \
                 user namespaces",
                said.trim()
            ))
        })
    }

    /// Opens what [`Self::paths`] gave, perhaps in another process.
    pub(crate) fn open([user, net]: [PathBuf; 2]) -> io::Result<Self> {
        Ok(Self { user: File::open(user)?, net: File::open(net)? })
    }

    /// They are valid for as long as this value lives.
    pub(crate) fn paths(&self) -> io::Result<[PathBuf; 2]> {
        Ok([path_to(&self.user)?, path_to(&self.net)?])
    }

    /// The start of a command line that runs the rest inside.
    pub(super) fn enter(
        &self,
        workspace: Option<&Path>,
        stays_root: bool,
    ) -> Result<Vec<OsString>, SandboxError> {
        let [user, net] = self.paths()?;
        let mut words =
            vec![find("nsenter", workspace)?.into(), format!("--net={}", net.display()).into()];
        // Root needs no user namespace, and may have got none.
        if !stays_root && std::fs::read_link(&user)? != std::fs::read_link("/proc/self/ns/user")? {
            words.extend([
                format!("--user={}", user.display()).into(),
                "--preserve-credentials".into(),
            ]);
        }
        Ok(words)
    }

    pub(super) fn into_files(self) -> [File; 2] {
        [self.user, self.net]
    }
}
