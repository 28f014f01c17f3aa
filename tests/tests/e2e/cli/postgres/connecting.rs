//! URLs, passwords, TLS and rights.

use std::os::unix::fs::PermissionsExt;

use super::own_server::{OwnPostgres, PASSWORD, as_postgres};
use crate::cli::process::{Ended, ask};
use crate::cli::scene::{AGENTS, Scene};

fn scene(url: &str) -> Scene {
    Scene::offline(AGENTS).embedded().postgres(url)
}

const RUN: [&str; 4] = ["run", "hi", "--agent", "Clerk"];

#[test]
#[ignore = "needs PostgreSQL"]
fn a_mistake_is_named_at_once_and_the_password_is_not() {
    let postgres = OwnPostgres::new();
    let (url, scene) = (postgres.url(), scene(&postgres.url()));
    postgres.sql("CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1");
    let closed = scene.url().replace("http://", "");
    let fails = |url: &str| scene.command(&["runs", "--json"]).env("ZEITLICH_DB", url).exits(1);
    let bare = url.replace(&format!(":{PASSWORD}"), "");
    let ends: [Ended; _] = [
        scene.done(&["--help"]).prints(&["ZEITLICH_DB"]),
        scene.command(&["copy", &url]).exits(2).says(&["<URL>"]),
        fails(&url).says(&["no tables", &scene.name]),
        fails(&url.replace('@', "x@")).says(&["password authentication failed"]),
        fails(&bare).says(&["asks for a password"]),
        fails(&format!("{url}x")).says(&["no such database"]),
        fails(&url.replace("/postgres", "/latin")).says(&["LATIN1"]),
        fails(&url.replace(&postgres.address(), &closed)).says(&["cannot be reached", &closed]),
        fails(&url.replace("pw-", "pw@x/pw-")).says(&["percent-encode"]),
        fails(&format!("{url}?sslmode=require")).says(&["TLS"]),
        scene.command(&["runs", "--schema", "a-b"]).exits(1).says(&["cannot name the schema"]),
        scene.done(&RUN).prints(&["the default model"]),
    ];
    assert!(ends.into_iter().all(|it| !(it.stdout + &it.stderr).contains(PASSWORD)));

    let runs = || scene.command(&["runs"]).env("ZEITLICH_DB", &bare);
    runs().env("PGPASSWORD", PASSWORD).exits(0);
    scene.write("pgpass", format!("\u{feff}127.0.0.1:*:*:admin:{PASSWORD}\r\n"));
    std::fs::set_permissions(scene.path("pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    runs().env("PGPASSFILE", "pgpass").exits(0);
    let socket =
        format!("postgresql:///postgres?host={}&port={}", postgres.directory, postgres.port);
    runs().env("ZEITLICH_DB", &socket).env("PGUSER", "admin").exits(0).prints(&["Clerk"]);
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn each_sslmode_accepts_what_psql_accepts() {
    let postgres = OwnPostgres::new();
    let (scene, file) =
        (scene(&postgres.url()), |name: &str| format!("{}/{name}", postgres.directory));
    let make = |name: &str, more: &[&str]| {
        let (key, certificate) = (file(&format!("{name}.key")), file(name));
        let new = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            &format!("/CN={name}"),
        ];
        as_postgres(&[&new[..], &["-keyout", &key, "-out", &certificate], more].concat());
    };
    make("authority", &[]);
    make("stranger", &[]);
    let leaf = ["-addext", "subjectAltName=DNS:db.test", "-addext", "basicConstraints=CA:FALSE"];
    make(
        "server",
        &[&["-CA", &file("authority"), "-CAkey", &file("authority.key")][..], &leaf].concat(),
    );
    scene.done(&RUN);
    postgres.stop();
    postgres.start(&format!(
        "-c ssl=on -c ssl_cert_file={} -c ssl_key_file={}",
        file("server"),
        file("server.key")
    ));

    let mut accepted = 0;
    for host in ["db.test", "other.test"] {
        for mode in ["prefer", "require", "verify-ca", "verify-full"] {
            for roots in ["", "authority", "stranger"] {
                let roots = if roots.is_empty() {
                    String::new()
                } else {
                    format!("&sslrootcert={}", file(roots))
                };
                let url = postgres.url().replace("127.0.0.1", host)
                    + &format!("?hostaddr=127.0.0.1&sslmode={mode}{roots}");
                let psql = ask("sh", &["-c", "psql -X \"$0\" -c '' 2>/dev/null; echo $?", &url]);
                accepted += usize::from(psql == "0\n");
                scene.command(&["runs"]).env("ZEITLICH_DB", &url).exits(i32::from(psql != "0\n"));
            }
        }
    }
    assert_eq!(accepted, 13);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_that_may_not_create_tables_gets_the_sql_to_run() {
    let postgres = OwnPostgres::new();
    postgres.sql(&format!("CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'"));
    let scene = scene(&postgres.url().replace("admin", "app"));
    scene.command(&RUN).exits(1).says(&["permission denied", "`zeitlich sql`"]);
    postgres.sql(&scene.done(&["sql"]).stdout);
    scene.done(&RUN).prints(&["the default model"]);
    scene.done(&["check"]);
    scene.done(&["prune", "--older-than", "0s"]);

    postgres.sql(&format!("CREATE ROLE second LOGIN PASSWORD '{PASSWORD}'"));
    let second = super::scene(&postgres.url().replace("admin", "second"));
    let on_same_schema = |command| [command, "--schema", &scene.name];
    second.command(&on_same_schema("runs")).exits(1).says(&["permission denied", "`zeitlich sql`"]);
    postgres.sql(&second.done(&on_same_schema("sql")).stdout);
    second.done(&on_same_schema("runs"));
}
