//! Shows that each fake speaks its service's format, by driving it with the vendor's own SDK.

use std::process::Command;

use crate::hosted::fakes::{ARN, Cloud, Fault, Service, Status};

fn drive(cloud: &Cloud, script: &str) {
    let python = std::env::var_os("ZEITLICH_TEST_PYTHON")
        .expect("set ZEITLICH_TEST_PYTHON to a Python with tools/vendor-sdks/requirements.txt");
    let (mut command, home) = (Command::new(python), tempfile::tempdir().unwrap());
    command.arg(format!("{}/tools/vendor-sdks/{script}", env!("CARGO_MANIFEST_DIR")));
    command.env_clear().envs(cloud.variables()).env("HOME", home.path()).current_dir(home.path());
    command.env("DAYTONA_SANDBOX_EVENTS", "0");
    let output =
        command.envs([("E2B_HTTP_VERSION", "1.1"), ("RUNTIME_ARN", ARN)]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!cloud.statuses().is_empty() && !cloud.statuses().contains(&Status::Running));
}

#[test]
#[ignore = "needs bubblewrap and the vendors' SDKs"]
fn e2b() {
    let cloud = Cloud::start(Service::E2b);
    cloud.inject("POST /v2/sandboxes$", 1, Fault::Refuse(429, ""));
    cloud.inject("/pause", 1, Fault::Refuse(503, ""));
    drive(&cloud, "drive_e2b.py");
}

#[test]
#[ignore = "needs bubblewrap and the vendors' SDKs"]
fn daytona() {
    let cloud = Cloud::start(Service::Daytona);
    cloud.inject("POST /sandboxes$", 1, Fault::Refuse(429, "RATE_LIMITED"));
    drive(&cloud, "drive_daytona.py");
}

#[test]
#[ignore = "needs bubblewrap and the vendors' SDKs"]
fn bedrock() {
    let cloud = Cloud::start(Service::Bedrock);
    cloud.inject("/sessions/start", 1, Fault::Refuse(429, ""));
    cloud.inject("/commands", 1, Fault::InStream("throttlingException"));
    drive(&cloud, "drive_bedrock.py");
}
