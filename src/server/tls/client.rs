//! TLS toward a primary.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::Session;
use super::settings::{TlsError, authorities, blame, identity, provider, versions};
use crate::config::Config;

/// The files are read for each connection, so a renewed certificate needs no further step.
pub fn client_session(config: &Config, host: &str) -> Result<Box<Session>, TlsError> {
    let name = ServerName::try_from(host.to_owned()).map_err(blame("replicaof"))?;
    let connection = ClientConnection::new(client_config(config)?, name).map_err(blame("tls-replication"))?;
    Ok(Session::over(connection.into()))
}

pub(super) fn client_config(config: &Config) -> Result<Arc<ClientConfig>, TlsError> {
    let (provider, roots) = (provider(config)?, authorities(config)?);
    if roots.is_empty() {
        return Err(blame("tls-ca-cert-file")("'tls-replication' needs a certificate to trust"));
    }
    let verifier =
        Arc::new(SignedByAuthority { roots, algorithms: provider.signature_verification_algorithms });
    let builder = ClientConfig::builder_with_provider(Arc::new(provider));
    let builder = builder.with_protocol_versions(&versions(config)?).map_err(blame("tls-protocols"))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let (chain, key) = match (&config.tls_client_cert_file, &config.tls_cert_file) {
        (None, None) => return Ok(Arc::new(builder.with_no_client_auth())),
        (None, chain) => (("tls-cert-file", chain), ("tls-key-file", &config.tls_key_file)),
        (chain, _) => (("tls-client-cert-file", chain), ("tls-client-key-file", &config.tls_client_key_file)),
    };
    let (certificates, private_key) = identity(config, chain, key)?;
    builder.with_client_auth_cert(certificates, private_key).map(Arc::new).map_err(blame(key.0))
}

/// As Redis does, it checks who has signed the certificate but not whom that names: Sentinel gives
/// replicas their primary's address, which certificates seldom hold.
#[derive(Debug)]
struct SignedByAuthority {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for SignedByAuthority {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
