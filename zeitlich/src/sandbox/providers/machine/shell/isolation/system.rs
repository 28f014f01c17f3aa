//! The system's programs, and what they need of `/etc`. The rest of `/etc` may hold secrets.

use std::fs;
use std::path::Path;

use super::inherited;
use super::view::{Shown, View};
use crate::sandbox::providers::machine::platform;

pub(super) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const PROGRAMS: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/ld.so.cache"];

const BASICS: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "debian_version",
    "group",
    "host.conf",
    "hosts",
    "ld.so.conf",
    "ld.so.conf.d",
    "localtime",
    "magic",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "pki/ca-trust",
    "pki/java",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "resolv.conf",
    "services",
    "shells",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "timezone",
];

/// Programs in `/usr` link to these or read them. A version may follow the name.
const OF_PROGRAMS: &[&str] = &[
    "ImageMagick",
    "R",
    "chromium",
    "dotnet",
    "fonts",
    "ghostscript",
    "gradle",
    "groff",
    "groovy",
    "java",
    "maven",
    "mono",
    "perl",
    "php",
    "python",
    "texmf",
];

/// Where package managers that are installed for all users keep their registries' tokens.
const TOKENS: &[&str] = &["/usr/etc/npmrc", "/usr/local/etc/npmrc", "/usr/local/pip.conf"];

/// They name the certificates to trust.
const CERTIFICATES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

const PROXIES: &[&str] =
    &["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

/// What any shell needs in order to start.
pub(super) fn lend(view: &mut View<'_>) {
    for path in PROGRAMS {
        view.lend(Path::new(path));
    }
}

pub(super) fn lend_settings(view: &mut View<'_>, internet: bool) {
    let etc = Path::new("/etc");
    for name in BASICS {
        view.lend(&etc.join(name));
    }
    for entry in fs::read_dir(etc).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let program = name.split(|it: char| !it.is_ascii_alphabetic()).next().unwrap_or_default();
        if OF_PROGRAMS.contains(&program) {
            lend_without_secrets(view, &entry.path());
        }
    }
    for path in TOKENS {
        view.hide(Path::new(path));
    }
    view.set("LANG", "C.UTF-8");
    // Root's `tar` would try to give files away, and fail.
    view.set("TAR_OPTIONS", "--no-same-owner");
    view.env.extend(inherited(&["LOGNAME", "TZ", "USER"]));
    if internet {
        // An address with `@` in it has a password.
        view.env.extend(inherited(PROXIES).into_iter().filter(|(_, value)| !value.contains('@')));
        for (name, path) in inherited(CERTIFICATES) {
            if Path::new(&path).is_file() && view.lend(Path::new(&path)).is_some() {
                view.set(&name, path);
            }
        }
    }
}

/// Lends a program's small directory of settings.
pub(super) fn lend_without_secrets(view: &mut View<'_>, directory: &Path) {
    let mut pending = Vec::from_iter(view.lend(directory));
    while let Some(path) = pending.pop() {
        let Ok(status) = path.symlink_metadata() else { continue };
        if status.is_dir() {
            pending.extend(
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
        } else if status.is_file() && path.ends_with("settings.xml") {
            // Maven keeps its servers' passwords there.
            view.cover(&path, Shown::Text("<settings/>\n".to_owned()));
        } else if status.is_file() && is_private(&status) {
            view.hide(&path);
        }
    }
}

/// Whether other users may not read it.
pub(super) fn is_private(status: &fs::Metadata) -> bool {
    mode(status) & 0o004 == 0
}

pub(super) fn mode(status: &fs::Metadata) -> u32 {
    platform::mode(&cap_std::fs::Metadata::from_just_metadata(status.clone()))
}
