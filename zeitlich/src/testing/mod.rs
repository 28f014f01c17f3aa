//! Stand-ins and conformance suites for testing agents and adapters.
