//! A server that one test may stop, copy and reconfigure.

use std::process::Command;

use zeitlich_tests::HeldPort;

use crate::cli::process::ask;

pub const PASSWORD: &str = "pw-9c41e7";

pub struct OwnPostgres {
    pub directory: String,
    pub port: HeldPort,
}

#[track_caller]
pub fn as_postgres(command: &[&str]) -> String {
    ask("as-postgres.sh", command).trim().to_owned()
}

impl OwnPostgres {
    fn empty() -> Self {
        Self { directory: as_postgres(&["mktemp", "-d"]), port: HeldPort::new() }
    }

    /// Its superuser is `admin`, who needs no password on the socket.
    pub fn new() -> Self {
        let server = Self::empty();
        let auth = ["--auth-local", "trust", "--auth-host", "scram-sha-256"];
        let password = format!("{}/password", server.directory);
        std::fs::write(&password, PASSWORD).unwrap();
        let rest = [
            "--no-sync",
            "-U",
            "admin",
            "--pwfile",
            &password,
            "-E",
            "UTF8",
            "--no-locale",
            &server.data(),
        ];
        as_postgres(&[&["initdb"][..], &auth, &rest].concat());
        server.start("");
        server
    }

    /// A replica that has all that this server has now, and gets no more. It is not started.
    pub fn lagging_replica(&self) -> Self {
        let (replica, port) = (Self::empty(), self.port.to_string());
        let from = ["-h", &self.directory, "-p", &port, "-U", "admin"];
        as_postgres(
            &[
                &["pg_basebackup", "--no-sync", "--checkpoint=fast", "-D", &replica.data()][..],
                &from,
            ]
            .concat(),
        );
        as_postgres(&["touch", &format!("{}/standby.signal", replica.data())]);
        replica
    }

    fn data(&self) -> String {
        format!("{}/data", self.directory)
    }

    pub fn start(&self, options: &str) {
        let Self { directory, port } = self;
        let options = format!("-h 127.0.0.1 -p {port} -k {directory} -c fsync=off {options}");
        self.control(&["start", "--log", &format!("{directory}/log"), "-o", &options]);
    }

    /// As a crash does.
    pub fn stop(&self) {
        self.control(&["stop", "--mode", "immediate"]);
    }

    pub fn control(&self, command: &[&str]) {
        as_postgres(&[&["pg_ctl", "--silent", "-D", &self.data()][..], command].concat());
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("postgres://admin:{PASSWORD}@{}/postgres", self.address())
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let place =
            format!("host={} port={} user=admin dbname=postgres", self.directory, self.port);
        ask("psql", &["-X", "-At", "-v", "ON_ERROR_STOP=1", &place, "-c", sql])
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        let stop = ["pg_ctl", "stop", "--silent", "--mode", "immediate", "-D", &self.data()];
        let _ = Command::new("as-postgres.sh").args(stop).output();
        let _ = std::fs::remove_dir_all(&self.directory);
    }
}
