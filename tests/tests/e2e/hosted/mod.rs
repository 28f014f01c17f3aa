//! The hosted sandbox providers, against fakes of their services.

/// Makes a test of each generic function for each of the providers.
macro_rules! on {
    (all: $($test:ident),+) => {
        on!([e2b E2b, daytona Daytona]: $($test),+);
        #[cfg(feature = "bedrock")]
        on!([interpreter BedrockCodeInterpreter, runtime BedrockRuntime]: $($test),+);
    };
    ([$($module:ident $provider:ident),+]: $($test:ident),+) => {
        on!(@each [$($module $provider),+] [$($test),+]);
    };
    (@each [$($module:ident $provider:ident),+] $tests:tt) => {$(on!(@one $module $provider $tests);)+};
    (@one $module:ident $provider:ident [$($test:ident),+]) => {
        mod $module {$(
            #[tokio::test]
            #[ignore = "needs bubblewrap"]
            async fn $test() {
                super::$test::<zeitlich::sandbox::$provider>().await;
            }
        )+}
    };
}

mod accounts;
mod copies;
pub mod fakes;
mod forks;
mod keep_alive;
mod lifecycle;
mod live;
mod lost_answers;
mod providers;
mod secrets;

use std::time::Duration;

use fakes::{Cloud, HOME, KEY, Service, Status};
use zeitlich::RetryPolicy;
use zeitlich::sandbox::{Daytona, E2b, Sandbox, SandboxOptions, SandboxProvider, SandboxRequest};

const RETRY: RetryPolicy = RetryPolicy::new().attempts(3).waits(Duration::ZERO, Duration::ZERO);

/// A provider, and what tests need to know of its service.
pub trait Hosted: SandboxProvider + Clone + std::fmt::Debug {
    const SERVICE: Service;
    /// How errors name the service.
    const NAME: &str;
    /// A part of the request that makes a sandbox, and of the one that runs a command.
    const CREATE: &str;
    const COMMAND: &str;
    const WORKSPACE: &str = HOME;
    const DESTROYED: Status = Status::Gone;

    fn with_key(cloud: &Cloud, key: &str) -> Self;

    fn start() -> (Cloud, Self) {
        let cloud = Cloud::start(Self::SERVICE);
        let provider = Self::with_key(&cloud, KEY);
        (cloud, provider)
    }

    async fn with_sandbox() -> (Cloud, Self, Sandbox) {
        let (cloud, provider) = Self::start();
        let sandbox = provider.create(&request()).await.unwrap();
        (cloud, provider, sandbox)
    }
}

fn request() -> SandboxRequest {
    SandboxRequest::new(SandboxOptions::new())
}

impl Hosted for E2b {
    const SERVICE: Service = Service::E2b;
    const NAME: &str = "E2B";
    const CREATE: &str = "POST /v2/sandboxes$";
    const COMMAND: &str = "/Start";

    fn with_key(cloud: &Cloud, key: &str) -> Self {
        Self::new(key).api_url(cloud.url()).sandbox_url(cloud.url()).retry(RETRY)
    }
}

impl Hosted for Daytona {
    const SERVICE: Service = Service::Daytona;
    const NAME: &str = "Daytona";
    const CREATE: &str = "POST /sandboxes$";
    const COMMAND: &str = "/processes$";

    fn with_key(cloud: &Cloud, key: &str) -> Self {
        Self::new(key).api_url(cloud.url()).retry(RETRY)
    }
}

#[cfg(feature = "bedrock")]
mod bedrock {
    use aws_config::{Region, SdkConfig};
    use aws_credential_types::Credentials;
    use aws_credential_types::provider::SharedCredentialsProvider;
    use zeitlich::sandbox::{BedrockCodeInterpreter, BedrockRuntime};

    use super::fakes::{
        ACCESS_KEY_ID, ARN, Cloud, KEY, OTHER_REGION, OTHER_TEAMS_KEY, REGION, Service, Status,
    };
    use super::{Hosted, RETRY};

    /// It looks for nothing in the environment. Another region stands for another team.
    fn config(cloud: &Cloud, key: &str) -> SdkConfig {
        let (key, region) =
            if key == OTHER_TEAMS_KEY { (KEY, OTHER_REGION) } else { (key, REGION) };
        let credentials = Credentials::new(ACCESS_KEY_ID, key, None, None, "test");
        let config = SdkConfig::builder().region(Region::new(region)).endpoint_url(cloud.url());
        config.credentials_provider(SharedCredentialsProvider::new(credentials)).build()
    }

    impl Hosted for BedrockCodeInterpreter {
        const SERVICE: Service = Service::Bedrock;
        const NAME: &str = "Bedrock Code Interpreter";
        const CREATE: &str = "/sessions/start";
        const COMMAND: &str = "/tools/invoke";
        const WORKSPACE: &str = "/home/user/workspace";

        fn with_key(cloud: &Cloud, key: &str) -> Self {
            Self::new().aws_config(&config(cloud, key)).retry(RETRY)
        }
    }

    impl Hosted for BedrockRuntime {
        const SERVICE: Service = Service::Bedrock;
        const NAME: &str = "Bedrock AgentCore Runtime";
        const CREATE: &str = "/commands";
        const COMMAND: &str = "/commands";
        const WORKSPACE: &str = "/mnt/workspace/SESSION/files";
        const DESTROYED: Status = Status::Stopped;

        fn with_key(cloud: &Cloud, key: &str) -> Self {
            let idle = std::time::Duration::from_secs(1);
            Self::new(ARN).aws_config(&config(cloud, key)).idle_timeout(idle).retry(RETRY)
        }
    }
}
