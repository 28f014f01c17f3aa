//! Servers that cannot be reached, and Temporal's variables.

use tokio::net::TcpSocket;
use zeitlich::Redis;
use zeitlich_tests::server;

use super::*;

const EXPECTED: &str = "ZEITLICH_TEST_EXPECTED";
const KEY: &str = "the-secret-key";

/// Holds a port on which connections are refused, until it listens.
fn port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// The errors of a worker and of a client, or `connected`.
async fn connect(settings: Temporal) -> [String; 2] {
    let open = async |settings| {
        let opened =
            tokio::time::timeout(Duration::from_secs(60), Site::new().builder().temporal(settings))
                .await;
        opened.expect("it hangs").map_or_else(|error| error.to_string(), |_| "connected".to_owned())
    };
    tokio::join!(open(settings.clone()), open(settings.client_only())).into()
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_server_that_refuses_or_never_answers_is_named() {
    let ((_held, refusing), (socket, silent)) = (port(), port());
    let _listener = socket.listen(16).unwrap();
    for address in [refusing, silent] {
        let redis = Temporal::new(Redis::new(format!("redis://:{KEY}@{address}")));
        let temporal = Site::new().settings().address(&address);
        let errors = tokio::join!(connect(temporal), connect(redis.address(server("TEMPORAL"))));
        for (errors, name) in [(errors.0, "Temporal"), (errors.1, "Redis")] {
            let is_clear =
                |it: &String| it.contains(name) && it.contains(&address) && !it.contains(KEY);
            assert!(errors.iter().all(is_clear), "{errors:?}");
        }
    }
}

/// Runs itself again for each case, since a test cannot set its own variables.
#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn temporals_variables_are_heeded_and_wrong_ones_are_explained() {
    if let Ok(expected) = std::env::var(EXPECTED) {
        let settings =
            Temporal::new(Redis::new(server("REDIS"))).task_queue(Site::new().stage.world.name);
        for told in connect(settings).await {
            assert!(told.contains(&expected) && !told.contains(KEY), "{told}");
        }
        return;
    }
    let (address, world) = (server("TEMPORAL"), Site::new().stage.world);
    let (tls, absent) =
        (format!("Temporal at https://{address} cannot be used"), world.path("absent.pem"));
    for (variables, expected) in [
        (&[][..], "connected"),
        (&[("TEMPORAL_NAMESPACE", "nope")], "has no namespace `nope`"),
        (&[("TEMPORAL_ADDRESS", "127.0.0.1:port")], "settings are not valid"),
        (&[("TEMPORAL_PROFILE", "nope")], "nope"),
        (&[("TEMPORAL_TLS", "true")], &tls),
        (&[("TEMPORAL_API_KEY", KEY)], &tls),
        (&[("TEMPORAL_API_KEY", KEY), ("TEMPORAL_TLS", "false")], "connected"),
        (
            &[("TEMPORAL_TLS_SERVER_CA_CERT_PATH", absent.to_str().unwrap())],
            "settings are not valid",
        ),
    ] {
        let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
        child.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored"]);
        child.env("TEMPORAL_ADDRESS", &address).envs(variables.iter().copied());
        let output = child.env(EXPECTED, expected).output().await.unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains(" 1 passed"), "{variables:?}: {printed}");
    }
}
