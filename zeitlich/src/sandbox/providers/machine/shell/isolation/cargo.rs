//! Rustup's toolchains, and Cargo's downloads and settings without its tokens.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use super::view::{Shown, View};
use crate::sandbox::providers::machine::programs::{in_home, path_in};
use crate::sandbox::providers::machine::without_password;

/// The tables that say where crates come from and how they are built.
const TABLES: &[&str] =
    &["alias", "build", "profile", "registries", "resolver", "source", "target", "unstable"];
/// Secrets, and places outside the workspace that could not be written.
const LEFT_OUT: &[&str] =
    &["build-dir", "credential-provider", "secret-key", "target-dir", "token"];

/// Cargo unpacks crates by itself, so `registry/src` is not among them and stays writable.
const DOWNLOADS: &[&str] = &["git/db", "registry/cache", "registry/index"];

pub(super) fn lend(view: &mut View<'_>, internet: bool) {
    if let Some(rustup) = path_in("RUSTUP_HOME").or_else(|| in_home(".rustup")) {
        view.lend(&rustup);
    }
    let home = path_in("CARGO_HOME").or_else(|| in_home(".cargo"));
    let (Some(home), Some(location)) = (home, view.location) else { return };
    let Some(real) = view.follow(&home).filter(|it| it.is_dir() && !view.holds_own_place(it))
    else {
        return;
    };
    // At the same path as on the host, or Cargo would build every dependency again.
    view.set("CARGO_HOME", &home);
    view.keep(&real, location.scratch.cargo());
    view.lend(&real.join("bin"));
    if !internet {
        for name in DOWNLOADS {
            view.lend(&real.join(name));
        }
    }
    if let Some(settings) = ["config", "config.toml"].iter().find_map(|it| settings(&real.join(it)))
    {
        view.show(&real.join("config.toml"), Shown::Text(settings));
    }
}

fn settings(file: &Path) -> Option<String> {
    let mut settings: Table = fs::read_to_string(file).ok()?.parse().ok()?;
    settings.retain(|name, _| TABLES.contains(&name));
    drop_secrets(&mut settings);
    toml::to_string(&settings).ok()
}

fn drop_secrets(table: &mut Table) {
    table.retain(|name, _| !LEFT_OUT.contains(&name));
    for (_, value) in table.iter_mut() {
        match value {
            Value::Table(table) => drop_secrets(table),
            Value::String(text) => *text = without_password(text),
            _ => {}
        }
    }
}
