//! What the clients that leave the choice of cryptography to the process need.

/// rustls panics if a program has compiled in two providers and chosen none.
pub(crate) fn choose_provider() {
    // It fails if the program has made its own choice, which then stands.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
