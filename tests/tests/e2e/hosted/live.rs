//! The conformance suite against the real services. Each test makes about 50 sandboxes, and costs money.

use zeitlich::sandbox::{Daytona, E2b};
use zeitlich::testing::conformance::ProviderSuite;

#[tokio::test]
#[ignore = "needs E2B_API_KEY, and costs money"]
async fn e2b() {
    let e2b = E2b::from_env().unwrap();
    ProviderSuite::new(|| e2b.clone()).pins_snapshots().run().await.unwrap();
}

#[tokio::test]
#[ignore = "needs DAYTONA_API_KEY, and costs money"]
async fn daytona() {
    let daytona = Daytona::from_env().unwrap();
    ProviderSuite::new(|| daytona.clone()).run().await.unwrap();
}

/// AWS credentials are found without being asked for, so these also need a variable of their own.
#[cfg(feature = "bedrock")]
mod bedrock {
    use zeitlich::sandbox::{BedrockCodeInterpreter, BedrockRuntime};
    use zeitlich::testing::conformance::ProviderSuite;

    fn variable(name: &str) -> String {
        std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}"))
    }

    #[tokio::test]
    #[ignore = "needs ZEITLICH_TEST_INTERPRETER and AWS credentials, and costs money"]
    async fn interpreter() {
        let id = variable("ZEITLICH_TEST_INTERPRETER");
        let interpreter = BedrockCodeInterpreter::new().interpreter(id);
        ProviderSuite::new(|| interpreter.clone()).run().await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs ZEITLICH_TEST_RUNTIME_ARN and AWS credentials, and costs money"]
    async fn runtime() {
        let runtime = BedrockRuntime::new(variable("ZEITLICH_TEST_RUNTIME_ARN"));
        ProviderSuite::new(|| runtime.clone()).run().await.unwrap();
    }
}
