//! Reading a URL as libpq does, with its variables and defaults. No error repeats a part of it.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use super::parameters::{Parameters, invalid, wrong_value};
use super::password_file;
use super::tls::Tls;
use crate::store::Result;

/// The parameters that the driver reads itself, each with its variable.
const DRIVER: [(&str, &str); 16] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];
/// Those that are read here. The last four change nothing for this client.
const OWN: [(&str, &str); 13] = [
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("keepalives_count", ""),
    ("passfile", "PGPASSFILE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("tcp_user_timeout", ""),
    ("client_encoding", ""),
    ("krbsrvname", ""),
    ("sslcompression", ""),
    ("sslsni", ""),
];
/// Where distributions and PostgreSQL's own build put the socket.
const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const ENCODE: &str = "percent-encode any `@`, `/`, `?` or `%` in its user and its password";

/// A server, and how to reach it.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) config: Config,
    pub(super) tls: Tls,
    pub(super) user: String,
    /// `HOST:PORT/DATABASE`, for messages.
    pub(super) name: String,
}

pub(super) fn after_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = url.trim().split_once("://")?;
    ["postgres", "postgresql"].iter().any(|it| it.eq_ignore_ascii_case(scheme)).then_some(rest)
}

impl Target {
    pub(super) fn of(url: &str) -> Result<Self> {
        Self::with(url, |name| std::env::var(name).ok())
    }

    pub(super) fn with(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut all = parse(url)?;
        for (key, name) in DRIVER.iter().chain(&OWN).filter(|(_, name)| !name.is_empty()) {
            if let Some(value) = variable(name).filter(|it| !it.is_empty()) {
                all.entry((*key).to_owned()).or_insert(value);
            }
        }
        if all.get("gssencmode").is_some_and(|it| it == "require") {
            return Err(invalid("requires GSSAPI, which this client lacks; use `sslmode`"));
        }
        let mut unsupported = ["PGSERVICE", "PGSSLCRL", "PGSSLCRLDIR"].into_iter();
        if let Some(name) = unsupported.find(|it| variable(it).is_some_and(|it| !it.is_empty())) {
            return Err(invalid(format_args!(
                "goes with {name}, which this client lacks; unset it"
            )));
        }
        let home = variable("HOME").map(PathBuf::from).unwrap_or_default();
        add_defaults(&mut all, variable("USER").or_else(|| variable("USERNAME")), &home)?;
        let (tls, mode) = Tls::of(&all, &home)?;
        let mut config = driver_config(&all)?;
        // As in libpq, a socket has no TLS whatever the mode.
        let is_socket =
            all.get("host").is_some_and(|hosts| hosts.split(',').all(|it| it.starts_with('/')));
        config.ssl_mode(if is_socket { tokio_postgres::config::SslMode::Disable } else { mode });
        let part = |key: &str| all.get(key).map_or("", String::as_str);
        let host = if all.contains_key("host") { part("host") } else { part("hostaddr") };
        let name = format!("{host}:{}/{}", part("port"), part("dbname"));
        Ok(Self { config, tls, user: part("user").to_owned(), name })
    }
}

fn parse(url: &str) -> Result<Parameters> {
    let rest = after_scheme(url).ok_or_else(|| invalid("must begin with `postgres://`"))?;
    let (user, rest) = match rest.split_once('@') {
        Some((user, rest)) if !user.contains('/') && !is_in_query(user) => (user, rest),
        _ => ("", rest),
    };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // The rest of a password would otherwise be printed as a host or a database.
    if place.contains('@')
        || query.split('&').any(|pair| pair.contains('@') && !may_hold_at_sign(pair))
    {
        return Err(invalid(format_args!("has an `@` out of place; {ENCODE}")));
    }
    let (servers, database) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    if ports.iter().any(|port| !port.is_empty() && port.parse::<u16>().is_err()) {
        return Err(invalid(format_args!("has a port that is no number; {ENCODE}")));
    }
    let joined = |all: &[&str]| if all.concat().is_empty() { String::new() } else { all.join(",") };
    let (user, password) = user.split_once(':').unwrap_or((user, ""));
    let (hosts, ports) = (joined(&hosts), joined(&ports));
    let mut parts = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|it| !it.is_empty()) {
        parts.push(match pair.split_once('=') {
            Some(("ssl", "true")) => ("sslmode", "require"),
            Some((key, value)) if DRIVER.iter().chain(&OWN).any(|(known, _)| *known == key) => {
                (key, value)
            }
            Some((key, _)) => {
                return Err(invalid(format_args!(
                    "has the parameter `{key}`, which this client does not know; leave it out"
                )));
            }
            None => {
                return Err(invalid(format_args!("has a parameter that cannot be read; {ENCODE}")));
            }
        });
    }
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(key, value)| Ok((key.to_owned(), decoded(value)?))).collect()
}

/// Whether the text before a URL's first `@` reaches into its parameters, as in `?user=a@b`.
fn is_in_query(start: &str) -> bool {
    start.split_once('?').is_some_and(|(_, query)| query.split('&').any(may_hold_at_sign))
}

fn may_hold_at_sign(parameter: &str) -> bool {
    parameter.starts_with("user=") || parameter.starts_with("password=")
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|it| it.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decoded(text: &str) -> Result<String> {
    let is_escape = |after: &str| {
        after.get(..2).is_some_and(|it| it != "00" && it.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    let decoded = percent_decode_str(text)
        .decode_utf8()
        .ok()
        .filter(|_| text.split('%').skip(1).all(is_escape));
    decoded
        .map(Into::into)
        .ok_or_else(|| invalid(format_args!("has a `%` that begins no character; {ENCODE}")))
}

fn add_defaults(all: &mut Parameters, login: Option<String>, home: &Path) -> Result<()> {
    let user = all.get("user").cloned().or(login);
    let user = user.ok_or_else(|| invalid("names no user; write postgres://USER@HOST/DATABASE"))?;
    let program = all.remove("fallback_application_name").unwrap_or_else(|| "zeitlich".to_owned());
    let mut default = |key: &str, value: &str| {
        all.entry(key.to_owned()).or_insert_with(|| value.to_owned()).clone()
    };
    default("user", &user);
    default("application_name", &program);
    // Without these, a server that has gone is noticed after minutes or hours.
    default("connect_timeout", "10");
    default("keepalives_idle", "30");
    let (database, ports) = (default("dbname", &user), default("port", "5432"));
    let port = ports.split(',').next().filter(|it| !it.is_empty()).unwrap_or("5432");
    if !(all.contains_key("host") || all.contains_key("hostaddr")) {
        let has_socket = |it: &&str| Path::new(it).join(format!(".s.PGSQL.{port}")).exists();
        all.insert(
            "host".to_owned(),
            SOCKET_DIRECTORIES.into_iter().find(has_socket).unwrap_or("localhost").to_owned(),
        );
    }
    if !all.contains_key("password") {
        let file = all.get("passfile").map_or_else(|| home.join(".pgpass"), PathBuf::from);
        let hosts = all.get("host").or(all.get("hostaddr")).map_or("", String::as_str);
        let host = hosts.split(',').next().filter(|it| !SOCKET_DIRECTORIES.contains(it));
        let found =
            password_file::find(&file, [host.unwrap_or("localhost"), port, &database, &user]);
        all.extend(found.map(|password| ("password".to_owned(), password)));
    }
    Ok(())
}

fn driver_config(all: &Parameters) -> Result<Config> {
    let mut settings = Vec::new();
    for (key, value) in all {
        let (name, values) = match (key.as_str(), value.as_str()) {
            ("host", hosts) => ("host", Vec::from_iter(hosts.split(','))),
            ("keepalives_count", count) => ("keepalives_retries", vec![count]),
            ("target_session_attrs", "primary") => ("target_session_attrs", vec!["read-write"]),
            ("target_session_attrs", "standby") => ("target_session_attrs", vec!["read-only"]),
            (key, value) if DRIVER.iter().any(|(known, _)| *known == key) => (key, vec![value]),
            _ => continue,
        };
        for value in values {
            let setting = format!("{name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
            setting.parse::<Config>().map_err(|_| wrong_value(key))?;
            settings.push(setting);
        }
    }
    let mut config: Config = settings.join(" ").parse().map_err(|_| invalid("cannot be read"))?;
    // The driver would read seconds.
    if let Some(millis) = all.get("tcp_user_timeout") {
        let millis = millis.parse().map_err(|_| wrong_value("tcp_user_timeout"))?;
        config.tcp_user_timeout(std::time::Duration::from_millis(millis));
    }
    if config.get_ports().len() > 1
        && config.get_ports().len() != config.get_hosts().len().max(config.get_hostaddrs().len())
    {
        return Err(invalid("needs one port, or one for each host"));
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::{Host, SslMode};

    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Target> {
        Target::with(url, |name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, it)| (*it).to_owned())
        })
    }

    #[test]
    fn parts_come_from_the_url_and_then_from_the_variables() {
        let variables =
            [("PGHOST", "env"), ("PGPORT", "7"), ("PGUSER", "eve"), ("PGPASSWORD", "p")];
        for (url, name, user, password) in [
            ("postgres://", "env:7/eve", "eve", "p"),
            (" PostgreSQL://a:b@h/d\r\n", "h:7/d", "a", "b"),
            ("postgres://a%40x:b%2F'%5C@[::1]:9/d%20e", "::1:9/d e", "a@x", r"b/'\"),
            ("postgres://a:b?c:d#@h", "h:7/a", "a", "b?c:d#"),
            ("postgres://h1:1,h2:2/d?user=a@x&password=q", "h1,h2:1,2/d", "a@x", "q"),
            ("postgres://h?user=a@x", "h:7/a@x", "a@x", "p"),
            ("postgres://h/d?host=other&port=8&dbname=e", "other:8/e", "eve", "p"),
        ] {
            let it = read(url, &variables).unwrap();
            assert_eq!(
                (&*it.name, &*it.user, it.config.get_password()),
                (name, user, Some(password.as_bytes()))
            );
        }
        let two = read("postgres://a@h1,h2:2/d?sslmode=require", &[("PGSSLMODE", "disable")])
            .unwrap()
            .config;
        assert_eq!(two.get_hosts(), [Host::Tcp("h1".into()), Host::Tcp("h2".into())]);
        assert_eq!((two.get_ports(), two.get_ssl_mode()), (&[5432, 2][..], SslMode::Require));
    }

    #[test]
    fn a_mistake_is_named() {
        for (url, part) in [
            ("mysql://a@h/d", "`postgres://`"),
            ("postgres://h/d", "no user"),
            ("postgres://a@h/d?pgbouncer=true", "`pgbouncer`"),
            ("postgres://a@h/d?sslmode=verify", "`sslmode`"),
            ("postgres://a@h/d?sslmode=verify-full", "sslrootcert=system"),
            ("postgres://a@h/d?sslrootcert=system&sslmode=require", "verify-full"),
            ("postgres://a@h/d?connect_timeout=soon", "`connect_timeout`"),
            ("postgres://a@h:99999/d", "port"),
            ("postgres://a@h/d?port=1,2", "one for each"),
        ] {
            let error = read(url, &[]).err().unwrap().to_string();
            assert!(error.contains(part), "{url}: {error}");
        }
    }

    #[test]
    fn no_part_of_a_password_shows_however_it_is_written() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let marks = ["@", "/", "?", "%", ":", "&", "=", ",", "[", "]", " ", "'", "#", "é"];
            let password =
                String::from_iter((0..3).map(|_| format!("zz{}", random.choice(marks).unwrap())));
            let url = format!("postgres://a:{password}zz@h/d");
            let shown = read(&url, &[("USER", "u")])
                .map_or_else(|error| error.to_string(), |it| it.name + &it.user);
            assert!(!shown.contains("zz"), "{url}: {shown}");
        }
    }
}
