//! libpq's `sslmode`, with its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, invalid, wrong_value};
use crate::store::Result;
use crate::types::StoreError;

#[derive(Clone)]
pub(super) struct Tls(pub(super) MakeRustlsConnect);

impl Tls {
    pub(super) fn of(all: &Parameters, home: &Path) -> Result<(Self, SslMode)> {
        let file = |key: &str, default: &str| match all.get(key) {
            Some(named) => Some(PathBuf::from(named)),
            None => Some(home.join(".postgresql").join(default)).filter(|it| it.exists()),
        };
        let trusts_system = all.get("sslrootcert").is_some_and(|it| it == "system");
        let mode = all
            .get("sslmode")
            .map_or(if trusts_system { "verify-full" } else { "prefer" }, String::as_str);
        let driver_mode = match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err(wrong_value("sslmode")),
        };
        let trusted = match (mode, file("sslrootcert", "root.crt")) {
            ("verify-full", _) if trusts_system => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            _ if trusts_system => {
                return Err(invalid("has `sslrootcert=system`, which needs `sslmode=verify-full`"));
            }
            ("verify-ca" | "verify-full", None) => {
                return Err(invalid(
                    "asks to verify the server, and there is no ~/.postgresql/root.crt; add \
                     `sslrootcert=FILE`, or `sslrootcert=system` for a public authority",
                ));
            }
            ("require" | "verify-ca" | "verify-full", Some(path)) => Some(certificates(&path)?),
            _ => None,
        };
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier = Verifier {
            trusted: trusted.map(Trusted::new),
            checks_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(invalid)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match file("sslcert", "postgresql.crt").filter(|_| mode != "disable") {
            None => builder.with_no_client_auth(),
            Some(chain) => {
                let key = file("sslkey", "postgresql.key").unwrap_or_else(|| chain.clone());
                let private =
                    PrivateKeyDer::from_pem_file(&key).map_err(|why| unreadable(&key, why))?;
                builder
                    .with_client_auth_cert(certificates(&chain)?, private)
                    .map_err(|why| unreadable(&key, why))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((Self(MakeRustlsConnect::new(config)), driver_mode))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>)
    {
        Ok(all) if all.is_empty() => Err(unreadable(path, "it has no certificate")),
        read => read.map_err(|why| unreadable(path, why)),
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> StoreError {
    invalid(format_args!(
        "needs `{}`, which cannot be used ({why}); give a PEM file without a passphrase",
        path.display()
    ))
}

#[derive(Debug)]
struct Trusted {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Trusted {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { roots, certificates }
    }
}

#[derive(Debug)]
struct Verifier {
    /// None if the mode only encrypts.
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(Trusted { roots, certificates }) = &self.trusted {
            let parsed = ParsedCertificate::try_from(own)?;
            // A certificate that signs itself is trusted by being listed.
            if !certificates.contains(own) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    roots,
                    chain,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
