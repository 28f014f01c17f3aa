//! Makes a doc test of every Rust example in the README and in `docs/`.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    println!("cargo::rerun-if-changed=../docs");
    println!("cargo::rerun-if-changed=../README.md");
    let pages = fs::read_dir(root.join("docs"))?.map(|entry| entry.map(|entry| entry.path()));
    let mut pages = pages.collect::<Result<Vec<_>, _>>()?;
    pages.retain(|page| page.extension().is_some_and(|it| it == "md"));
    pages.retain(|page| cfg!(feature = "mcp") || !is_on_mcp(page));
    pages.push(root.join("README.md"));

    let mut modules = String::new();
    for page in pages {
        if needs_temporal(&fs::read_to_string(&page)?) {
            writeln!(modules, r#"#[cfg(feature = "temporal")]"#)?;
        }
        let name = page.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        writeln!(modules, "#[doc = include_str!({page:?})] mod page_{} {{}}", name.to_lowercase())?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("pages.rs"), modules)?)
}

/// Whether a page makes a value of a type that only the feature `temporal` brings.
fn needs_temporal(page: &str) -> bool {
    ["Temporal::new(", "Redis::new(", "Archive::new("].iter().any(|call| page.contains(call))
}

fn is_on_mcp(page: &Path) -> bool {
    page.file_name().is_some_and(|name| name.to_string_lossy().starts_with("mcp"))
}
