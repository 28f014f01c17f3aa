//! Which file a name stands for, and what lies beside it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::errors::{error, explain_io};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};
use crate::util::disk::real_path;

pub(crate) const IN_MEMORY: &str = ":memory:";
pub(super) const DRIVERS: &str = "-drivers";
pub(super) const FILES: &str = "-files";

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Those whose locks and shared memory do not reach other machines, as Linux names them.
const NETWORK_FILE_SYSTEMS: &str = "afs beegfs ceph cifs coda gfs2 gpfs lustre nfs nfs4 ocfs2 \
    smb3 smbfs fuse.ceph-fuse fuse.gcsfuse fuse.glusterfs fuse.juicefs fuse.rclone fuse.s3fs \
    fuse.sshfs";

pub(crate) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The one absolute path under which all names of a database open it. It need not exist.
///
/// SQLite keeps a log beside the path that it is given, and two logs would corrupt the file.
pub(super) fn resolve(name: &Path) -> Result<PathBuf> {
    if name == Path::new(IN_MEMORY) {
        return Ok(name.to_owned());
    }
    if let Some(scheme) = url_scheme(name) {
        let fix = match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" if cfg!(feature = "postgres") => {
                "write it as postgres://USER@HOST/DATABASE"
            }
            "postgres" | "postgresql" => "build with zeitlich's feature `postgres`",
            _ => "give the path of a SQLite file, or a `postgres://` URL",
        };
        // The rest of a URL may hold a password.
        let message =
            format_args!("the database is given as a `{scheme}:` URL or connection string; {fix}");
        return Err(StoreError::new(StoreErrorKind::Configuration, message));
    }
    let path = follow_links(name).map_err(|why| explain_io(name, why))?;
    #[cfg(unix)]
    let path = super::copy::first_name(&path)?.unwrap_or(path);
    Ok(path)
}

/// `DATABASE-files`.
pub(crate) fn files(name: &Path) -> Result<PathBuf> {
    let files = beside(&resolve(name)?, FILES);
    // Earlier versions kept them beside a link.
    let beside_link = std::path::absolute(beside(name, FILES)).ok();
    Ok(beside_link.filter(|it| it.is_dir() && !files.exists()).unwrap_or(files))
}

pub(crate) fn url_scheme(name: &Path) -> Option<String> {
    let name = name.to_string_lossy();
    let name = name.trim();
    let has_keywords =
        name.contains("password=") || name.starts_with("host=") || name.starts_with("dbname=");
    let scheme = match name.split_once("://") {
        Some((before, _)) => before.rsplit(|it: char| !it.is_ascii_alphanumeric()).next()?,
        None if has_keywords => "postgres",
        None => name.split_once(':').map(|(scheme, _)| scheme).filter(|scheme| {
            ["file", "jdbc", "postgres", "postgresql", "sqlite", "sqlite3"]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(scheme))
        })?,
    };
    // One letter is a drive.
    (scheme.len() > 1).then(|| scheme.to_owned())
}

fn follow_links(name: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(name)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links lead in a circle"))
}

pub(crate) fn check_exists(name: &Path) -> Result<()> {
    let path = &resolve(name)?;
    match path.metadata() {
        Err(why) if why.kind() == io::ErrorKind::NotFound => {
            Err(error(StoreErrorKind::Configuration, path, "does not exist", "check its path"))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_is_local(path: &Path) -> Result<()> {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let Some(kind) = network_file_system(&mounts, &real_path(path)) else { return Ok(()) };
    Err(error(
        StoreErrorKind::Configuration,
        path,
        format_args!("is on a network file system ({kind}), where SQLite can corrupt it"),
        "keep it on a disk of this machine, and share runs between machines through PostgreSQL",
    ))
}

/// Of two mounts at one point, the later holds.
fn network_file_system<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    let holding = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let (point, kind) = (fields.next()?, fields.next()?);
        let point = point.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", r"\");
        path.starts_with(&point).then_some((point.len(), kind))
    });
    let (_, kind) = holding.max_by_key(|(depth, _)| *depth)?;
    NETWORK_FILE_SYSTEMS.split_whitespace().any(|it| it == kind).then_some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_mount_decides() {
        let mounts = "/dev/vda / ext4 rw 0 0\n\
            auto.home /home autofs rw 0 0\n\
            filer:/home /home nfs4 rw 0 0\n\
            tmpfs /home/ada/local tmpfs rw 0 0\n\
            //filer/team /mnt/our\\040team cifs rw 0 0\n";
        for (path, kind) in [
            ("/home/ada/a.db", Some("nfs4")),
            ("/home/ada/local/a.db", None),
            ("/homework/a.db", None),
            ("/mnt/our team/a.db", Some("cifs")),
        ] {
            assert_eq!(network_file_system(mounts, Path::new(path)), kind, "{path}");
        }
    }

    #[test]
    fn a_url_is_told_from_a_path() {
        for (name, scheme) in [
            ("postgres://ada:secret@host/db", Some("postgres")),
            ("postgres:/ada:secret@host/db", Some("postgres")),
            (" REDIS://host", Some("REDIS")),
            ("/srv/mysql://host", Some("mysql")),
            ("sqlite:agents.db", Some("sqlite")),
            ("file::memory:?cache=shared", Some("file")),
            ("./file:agents.db", None),
            ("backup-12:00.db", None),
            ("C://agents.db", None),
        ] {
            assert_eq!(url_scheme(Path::new(name)).as_deref(), scheme, "{name}");
        }
    }
}
