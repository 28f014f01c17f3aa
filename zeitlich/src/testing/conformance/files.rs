//! The feature `files`.

use std::fmt::Debug;
use std::io::{self, ErrorKind};

use super::fixture::{Fixture, stdout};
use super::{CheckResult, ensure, same};
use crate::sandbox::{FileKind, Files};

async fn names(files: &Files, directory: &str) -> CheckResult<Vec<String>> {
    Ok(files.list(directory).await?.into_iter().map(|entry| entry.name).collect())
}

async fn expect_text(files: &Files, path: &str, text: &str) -> CheckResult {
    let found = files.read_to_string(path).await;
    same(path, found.map_err(|error| format!("cannot read `{path}`: {error}"))?, text)
}

fn expect_error(what: &str, result: io::Result<impl Debug>, kind: ErrorKind) -> CheckResult {
    let right = result.as_ref().is_err_and(|error| error.kind() == kind);
    ensure(right, format_args!("{what} gave {result:?}, not an error of the kind {kind:?}"))
}

pub(super) async fn contents_are_byte_exact(fixture: &Fixture) -> CheckResult {
    let mut files = fixture.sandbox().await?.files()?;
    let large: Vec<u8> = (0..=u8::MAX).cycle().take(300_000).collect();
    for bytes in [&large[..], b"\xef\xbb\xbfa\r\n\n", b"no newline", b""] {
        let what = format!("a file of {} bytes", bytes.len());
        files.write("file", bytes).await?;
        ensure(files.read("file").await? == bytes, format_args!("`write` changed {what}"))?;
        same("the size", files.stat("file").await?.size, bytes.len() as u64)?;
        files.append("file", bytes).await?;
        let doubled = files.read("file").await? == bytes.repeat(2);
        ensure(doubled, format_args!("`append` changed {what}"))?;
    }
    Ok(())
}

pub(super) async fn directories_are_made_listed_and_removed(fixture: &Fixture) -> CheckResult {
    use FileKind::{Directory, File};
    let mut files = fixture.sandbox().await?.files()?;
    files.write("top/c/written", "").await?;
    files.append("top/a/appended", "").await?;
    files.write("top/.hidden", "").await?;
    for _ in 0..2 {
        files.create_dir("top/b/made").await?;
    }
    same("the listing", names(&files, "top").await?, [".hidden", "a", "b", "c"])?;
    let kinds: Vec<_> = files.list("top").await?.iter().map(|it| it.metadata.kind).collect();
    same("the list of kinds", kinds, [File, Directory, Directory, Directory])?;
    let absolute = format!("{}/top/b/made", files.workspace());
    same("the kind at an absolute path", files.stat(&absolute).await?.kind, Directory)?;
    files.remove("top").await?;
    ensure(!files.exists("top").await?, "a removed directory still exists")
}

pub(super) async fn errors_are_those_of_a_local_disk(fixture: &Fixture) -> CheckResult {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound};
    let mut files = fixture.sandbox().await?.files()?;
    expect_error("reading a missing file", files.read("missing").await, NotFound)?;
    expect_error("`stat` of a missing file", files.stat("missing").await, NotFound)?;
    expect_error("listing a missing directory", files.list("missing").await, NotFound)?;
    expect_error("removing a missing file", files.remove("missing").await, NotFound)?;
    expect_error("copying a missing file", files.copy("missing", "to").await, NotFound)?;
    expect_error("moving a missing file", files.rename("missing", "to").await, NotFound)?;
    files.write("directory/file", "kept").await?;
    expect_error("reading a directory", files.read("directory").await, IsADirectory)?;
    expect_error("writing a directory", files.write("directory", "").await, IsADirectory)?;
    expect_error("listing a file", files.list("directory/file").await, NotADirectory)?;
    expect_text(&files, "directory/file", "kept").await
}

pub(super) async fn copies_and_moves_take_whole_trees(fixture: &Fixture) -> CheckResult {
    let mut files = fixture.sandbox().await?.files()?;
    files.write("tree/deep/file", "first").await?;
    files.copy("tree", "copied").await?;
    files.append("tree/deep/file", ", second").await?;
    files.rename("copied", "moved").await?;
    ensure(!files.exists("copied").await?, "a moved directory is still in its old place")?;
    expect_text(&files, "moved/deep/file", "first").await?;
    files.copy("tree/deep/file", "moved/deep/file").await?;
    expect_text(&files, "moved/deep/file", "first, second").await
}

pub(super) async fn nothing_is_lost_to_a_move_onto_itself(fixture: &Fixture) -> CheckResult {
    let mut files = fixture.sandbox().await?.files()?;
    files.write("a/file", "kept").await?;
    for (from, to) in [("a/file", "a/file"), ("a/file", "a/../a/file"), ("a", "./a")] {
        files.rename(from, to).await?;
        ensure(files.copy(from, to).await.is_err(), format!("`{from}` was copied onto itself"))?;
    }
    ensure(files.copy("a", "a/b/c").await.is_err(), "a directory was copied into itself")?;
    ensure(files.rename("a", "a/b/c").await.is_err(), "a directory was moved into itself")?;
    same("the listing", names(&files, "a").await?, ["file"])?;
    expect_text(&files, "a/file", "kept").await
}

pub(super) async fn no_shell_interprets_a_path(fixture: &Fixture) -> CheckResult {
    let mut files = fixture.sandbox().await?.files()?;
    for name in ["-rf", "*", "$(echo a)", "`echo a`", "it's \"a\"; b", "a\nb", "~", "%2F?#", "日本"]
    {
        let inside = format!("odd/{name}");
        files.write(name, name).await?;
        files.create_dir("odd").await?;
        files.rename(name, &inside).await?;
        same("the listing", names(&files, "odd").await?, [name])?;
        files.copy(&inside, name).await?;
        files.remove(&inside).await?;
        expect_text(&files, name, name).await?;
    }
    Ok(())
}

pub(super) async fn bulk_operations_agree_with_single_ones(fixture: &Fixture) -> CheckResult {
    fn kind<T>(result: io::Result<T>) -> Result<T, ErrorKind> {
        result.map_err(|error| error.kind())
    }
    let mut files = fixture.sandbox().await?.files()?;
    files.write("d/-a\nb", b"\0\xff").await?;
    files.write("d/empty", "").await?;
    let paths = ["d/-a\nb", "missing", "d", "d/empty", "d/empty/below", "d"].map(str::to_owned);
    let mut read = Vec::new();
    let mut stat = Vec::new();
    let mut list = Vec::new();
    for path in &paths {
        read.push(kind(files.read(path).await));
        stat.push(kind(files.stat(path).await));
        list.push(kind(files.list(path).await));
    }
    same("`read_many`", Vec::from_iter(files.read_many(&paths).await.into_iter().map(kind)), read)?;
    same("`stat_many`", Vec::from_iter(files.stat_many(&paths).await.into_iter().map(kind)), stat)?;
    same("`list_many`", Vec::from_iter(files.list_many(&paths).await.into_iter().map(kind)), list)
}

pub(super) async fn commands_see_the_same_files(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    let mut files = sandbox.files()?;
    same("`pwd`", stdout(&sandbox, "pwd").await?.trim_end(), files.workspace())?;
    files.write("in", "text").await?;
    stdout(&sandbox, "cat in in > out").await?;
    expect_text(&files, "out", "texttext").await
}

pub(super) async fn links_and_permissions_survive_a_write(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    let mut files = sandbox.files()?;
    stdout(&sandbox, "mkdir d; cd d; echo old > script; chmod +x script; ln -s script link")
        .await?;
    files.write("d/link", "new").await?;
    same("the link's target", files.read_link("d/link").await?, "script")?;
    same("the kind from `stat`", files.stat("d/link").await?.kind, FileKind::File)?;
    let listed = files.list("d").await?.first().map(|it| it.metadata.kind);
    same("the kind from `list`", listed, Some(FileKind::Symlink))?;
    stdout(&sandbox, "test -x d/script").await?;
    files.remove("d/link").await?;
    expect_text(&files, "d/script", "new").await
}
