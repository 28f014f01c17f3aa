use zeitlich::testing::conformance::ProviderSuite;

use crate::hosted::Hosted;
use crate::hosted::fakes::Service;

on!(all: conforms);

async fn conforms<P: Hosted>() {
    let (cloud, provider) = P::start();
    let suite = ProviderSuite::new(|| provider.clone());
    let suite = if P::SERVICE == Service::E2b { suite.pins_snapshots() } else { suite };
    let passed = suite.run().await.unwrap();
    assert!(passed.len() >= 22 && passed.contains(&"the_env_option_reaches_commands"));
    assert!(
        cloud.statuses().iter().all(|status| *status == P::DESTROYED),
        "{:?}",
        cloud.statuses()
    );
    assert_eq!((cloud.snapshots(), cloud.processes()), (0, 0));
}
