//! From the `tls-*` settings to a `rustls` configuration.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, ServerSessionMemoryCache, WebPkiClientVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig, SupportedCipherSuite, SupportedProtocolVersion};

use crate::config::{ClientCertificates, Config};

/// The cache sets its room aside at once.
const SESSIONS_MAX: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{setting}: {reason}")]
pub struct TlsError {
    pub setting: &'static str,
    pub reason: String,
}

pub(super) fn blame<E: Display>(setting: &'static str) -> impl Fn(E) -> TlsError {
    move |reason| TlsError { setting, reason: reason.to_string() }
}

/// `None` if there is no TLS port. The settings for reaching a primary are checked too.
pub fn server_config(config: &Config) -> Result<Option<Arc<ServerConfig>>, TlsError> {
    if config.tls_replication {
        super::client::client_config(config)?;
    }
    if config.tls_port == 0 {
        return Ok(None);
    }
    let provider = Arc::new(provider(config)?);
    let builder = ServerConfig::builder_with_provider(Arc::clone(&provider));
    let builder = builder.with_protocol_versions(&versions(config)?).map_err(blame("tls-protocols"))?;
    let verifier = match config.tls_auth_clients {
        ClientCertificates::No => WebPkiClientVerifier::no_client_auth(),
        wanted => {
            let verifier =
                WebPkiClientVerifier::builder_with_provider(Arc::new(authorities(config)?), provider);
            let verifier = if wanted == ClientCertificates::Optional {
                verifier.allow_unauthenticated()
            } else {
                verifier
            };
            verifier
                .build()
                .map_err(|_| "it must name a certificate, unless 'tls-auth-clients' is no")
                .map_err(blame("tls-ca-cert-file"))?
        }
    };
    let (chain, key) =
        identity(config, ("tls-cert-file", &config.tls_cert_file), ("tls-key-file", &config.tls_key_file))?;
    let mut tls = builder
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .map_err(blame("tls-key-file"))?;
    tls.ignore_client_order = config.tls_prefer_server_ciphers;
    tls.session_storage = match (config.tls_session_caching, config.tls_session_cache_size) {
        (true, size @ 1..SESSIONS_MAX) => ServerSessionMemoryCache::new(size),
        (true, _) => ServerSessionMemoryCache::new(SESSIONS_MAX),
        (false, _) => Arc::new(NoServerSessionStorage {}),
    };
    Ok(Some(Arc::new(tls)))
}

/// The name of a setting, and the file that it names.
type FileSetting<'a> = (&'static str, &'a Option<PathBuf>);

pub(super) fn identity(
    config: &Config,
    chain: FileSetting,
    key: FileSetting,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), TlsError> {
    let read_key = |path: PathBuf| {
        PrivateKeyDer::from_pem_file(&path).map_err(|error| format!("{}: {error}", path.display()))
    };
    Ok((
        required(config, chain.1).and_then(|path| certificates(&path)).map_err(blame(chain.0))?,
        required(config, key.1).and_then(read_key).map_err(blame(key.0))?,
    ))
}

fn required(config: &Config, file: &Option<PathBuf>) -> Result<PathBuf, String> {
    file.as_ref().map(|file| config.dir.join(file)).ok_or_else(|| "TLS needs it".into())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match read.map_err(|error| format!("{}: {error}", path.display()))? {
        none if none.is_empty() => Err(format!("{} holds no PEM certificate", path.display())),
        certificates => Ok(certificates),
    }
}

pub(super) fn authorities(config: &Config) -> Result<RootCertStore, TlsError> {
    let mut store = RootCertStore::empty();
    if let Some(file) = &config.tls_ca_cert_file {
        for certificate in certificates(&config.dir.join(file)).map_err(blame("tls-ca-cert-file"))? {
            store.add(certificate).map_err(blame("tls-ca-cert-file"))?;
        }
    }
    if let Some(directory) = &config.tls_ca_cert_dir {
        // Such directories also hold revocation lists and other files.
        let files = fs::read_dir(config.dir.join(directory)).map_err(blame("tls-ca-cert-dir"))?.flatten();
        store.add_parsable_certificates(files.filter_map(|file| certificates(&file.path()).ok()).flatten());
    }
    Ok(store)
}

pub(super) fn versions(config: &Config) -> Result<Vec<&'static SupportedProtocolVersion>, TlsError> {
    let names = config.tls_protocols.as_deref().unwrap_or("TLSv1.2 TLSv1.3").split_whitespace();
    let version = |name: &str| match name.to_ascii_lowercase().as_str() {
        // Allowing them obliges nobody to offer them.
        "tlsv1" | "tlsv1.1" => None,
        "tlsv1.2" => Some(Ok(&TLS12)),
        "tlsv1.3" => Some(Ok(&TLS13)),
        _ => Some(Err(format!("{name} is no version of TLS"))),
    };
    let versions = names.filter_map(version).collect::<Result<Vec<_>, _>>();
    let some = |versions: Vec<_>| Some(versions).filter(|it| !it.is_empty());
    versions
        .and_then(|versions| some(versions).ok_or_else(|| "only TLSv1.2 and TLSv1.3 are offered".into()))
        .map_err(blame("tls-protocols"))
}

/// The cipher suites, narrowed to those that the settings list, and in their order.
pub(super) fn provider(config: &Config) -> Result<CryptoProvider, TlsError> {
    #[allow(
        deprecated,
        reason = "the provider with post-quantum key exchange needs more than a C compiler to build"
    )]
    let mut provider = ring::default_provider();
    let (newer, older): (Vec<_>, Vec<_>) =
        provider.cipher_suites.iter().partition(|suite| suite.version() == &TLS13);
    let newer = choose(config.tls_ciphersuites.as_deref(), newer).map_err(blame("tls-ciphersuites"))?;
    let older = choose(config.tls_ciphers.as_deref(), older).map_err(blame("tls-ciphers"))?;
    provider.cipher_suites = [newer, older].concat();
    Ok(provider)
}

/// Reads the common forms of OpenSSL's lists, and like OpenSSL passes over the names that it lacks.
fn choose(
    list: Option<&str>,
    offered: Vec<SupportedCipherSuite>,
) -> Result<Vec<SupportedCipherSuite>, String> {
    let Some(list) = list else { return Ok(offered) };
    let (mut chosen, mut banned) = (Vec::new(), Vec::new());
    for word in list.split([':', ',', ' ']) {
        let named = |terms| offered.iter().copied().filter(move |&suite| is_named_by(terms, suite));
        match word.split_at_checked(1) {
            Some(("!", terms)) => banned.extend(named(terms)),
            Some(("-", terms)) => chosen.retain(|&suite| !is_named_by(terms, suite)),
            _ => chosen.extend(Vec::from_iter(named(word).filter(|suite| !chosen.contains(suite)))),
        }
    }
    chosen.retain(|suite| !banned.contains(suite));
    if chosen.is_empty() {
        let names = Vec::from_iter(offered.into_iter().map(openssl_name));
        return Err(format!("it allows none of {}", names.join(", ")));
    }
    Ok(chosen)
}

/// Each of the `terms`, between plus signs, is a suite or a class of them.
fn is_named_by(terms: &str, suite: SupportedCipherSuite) -> bool {
    let name = openssl_name(suite);
    terms.split('+').all(|term| match term {
        "DEFAULT" | "ALL" | "HIGH" | "TLSv1.2" | "ECDH" | "EECDH" | "kECDHE" | "kEECDH" => true,
        "ECDHE" | "ECDSA" | "AES" | "AES128" | "AES256" | "CHACHA20" => name.contains(term),
        "AESGCM" => name.contains("GCM"),
        "aRSA" | "aECDSA" => name.contains(&term[1..]),
        _ => name == term,
    })
}

fn openssl_name(suite: SupportedCipherSuite) -> String {
    let name = format!("{:?}", suite.suite());
    match name.strip_prefix("TLS13_") {
        Some(rest) => format!("TLS_{rest}"),
        None => [("TLS_", ""), ("_WITH", ""), ("AES_", "AES"), ("POLY1305_SHA256", "POLY1305"), ("_", "-")]
            .into_iter()
            .fold(name, |name, (from, to)| name.replace(from, to)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cipher_lists_choose_as_in_openssl() {
        let chosen = |list: &str| {
            let config = Config { tls_ciphers: Some(list.into()), ..Config::default() };
            let names = provider(&config).ok()?.cipher_suites.into_iter().map(openssl_name);
            Some(Vec::from_iter(names.filter(|name| !name.starts_with("TLS_"))))
        };
        assert_eq!(chosen("DEFAULT:!MEDIUM").unwrap().len(), 6);
        assert_eq!(chosen("HIGH:!aNULL:!MD5:!RSA").unwrap().len(), 6);
        assert_eq!(
            chosen("DHE-RSA-AES128-GCM-SHA256:aRSA+CHACHA20:!AES128:EECDH+AESGCM:-ECDSA").unwrap(),
            ["ECDHE-RSA-CHACHA20-POLY1305", "ECDHE-RSA-AES256-GCM-SHA384"]
        );
        assert_eq!(chosen("AES256-SHA"), None);
    }
}
