//! TLS connections. The certificates in tests/fixtures/tls are for these tests only.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Client, Program, Reply, Server, encode};

type Stream = BufReader<StreamOwned<ClientConnection, TcpStream>>;

fn file(name: &str) -> String {
    format!("{}/tests/fixtures/tls/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn certificate(name: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_file(file(&format!("{name}.crt"))).unwrap()
}

/// A server, a plain connection to it, and its TLS port.
fn start(threads: &str) -> (Server, Client, u16) {
    let [certificate, key, authority] = ["first.crt", "first.key", "ca.crt"].map(file);
    let arguments = [
        "--tls-cert-file",
        &certificate,
        "--tls-key-file",
        &key,
        "--tls-ca-cert-file",
        &authority,
        "--io-threads",
        threads,
    ];
    let server = Server::start(&Program::kermes(), &arguments);
    let mut admin = server.connect();
    let mut free_ports =
        (0..20).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port());
    let port = free_ports
        .find(|port| !admin.call(&["CONFIG", "SET", "tls-port", &port.to_string()]).is_error())
        .unwrap();
    (server, admin, port)
}

fn connect(port: u16, identity: Option<&str>) -> Stream {
    let mut authorities = RootCertStore::empty();
    authorities.add(certificate("ca")).unwrap();
    #[allow(deprecated, reason = "the server is built with this provider alone")]
    let builder = ClientConfig::builder().with_root_certificates(authorities);
    let config = match identity {
        Some(name) => {
            let key = PrivateKeyDer::from_pem_file(file(&format!("{name}.key"))).unwrap();
            builder.with_client_auth_cert(vec![certificate(name)], key).unwrap()
        }
        None => builder.with_no_client_auth(),
    };
    let session = ClientConnection::new(Arc::new(config), Ipv4Addr::LOCALHOST.into()).unwrap();
    BufReader::new(StreamOwned::new(session, TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap()))
}

fn call(stream: &mut Stream, request: &[u8]) -> io::Result<Reply> {
    stream.get_mut().write_all(request)?;
    Reply::read_from(stream)
}

#[test]
fn long_pipelines_and_large_values_go_both_ways() {
    for threads in ["1", "3"] {
        let (_server, _, port) = start(threads);
        let mut stream = connect(port, Some("second"));
        let value: Vec<u8> = (0..9_000_000u32).map(|index| (index % 251) as u8).collect();
        let requests = [
            encode(&[b"SET", &b"big"[..], &value]),
            b"GET big\r\n".to_vec(),
            b"INCR count\r\n".repeat(20_000),
            b"QUIT\r\n".to_vec(),
        ];
        assert_eq!(call(&mut stream, &requests.concat()).unwrap(), "+OK\r\n");
        assert!(call(&mut stream, b"").unwrap().bytes() == value);
        (1..=20_000).for_each(|count| assert_eq!(Reply::read_from(&mut stream).unwrap().integer(), count));
        assert_eq!(Reply::read_from(&mut stream).unwrap(), "+OK\r\n");
        assert_eq!(io::Read::read(&mut stream, &mut [0]).unwrap(), 0, "the end of the stream is announced");
    }
}

#[test]
fn a_client_needs_a_certificate_unless_the_settings_say_otherwise() {
    let (_server, mut admin, port) = start("1");
    assert!(call(&mut connect(port, None), b"SET key value\r\n").is_err());
    let mut plain = Client::tcp((Ipv4Addr::LOCALHOST, port).into()).unwrap();
    plain.send_raw(b"SET key value\r\n").unwrap();
    assert!(plain.read().is_err());
    admin.call(&["CONFIG", "SET", "tls-auth-clients", "optional"]);
    assert!(call(&mut connect(port, None), b"GET key\r\n").unwrap().is_null());
}

#[test]
fn a_certificate_can_log_its_client_in() {
    let (_server, mut admin, port) = start("3");
    admin.call(&["CONFIG", "SET", "requirepass", "secret", "tls-auth-clients-user", "CN"]);
    admin.call(&["ACL", "SETUSER", "first", "on", "+@all"]);
    assert_eq!(call(&mut connect(port, Some("first")), b"ACL WHOAMI\r\n").unwrap().text(), "first");
    assert!(
        call(&mut connect(port, Some("second")), b"ACL WHOAMI\r\n").unwrap().text().starts_with("NOAUTH")
    );
    assert_eq!(admin.info("acl_access_denied_tls_cert").unwrap(), "1");
}

#[test]
fn a_certificate_logs_its_client_in_even_if_the_default_user_is_open() {
    let (_server, mut admin, port) = start("1");
    admin.call(&["CONFIG", "SET", "tls-auth-clients-user", "CN"]);
    admin.call(&["ACL", "SETUSER", "second", "on", "+acl|whoami"]);
    let mut stream = connect(port, Some("second"));
    // The handshake ends in a read that holds no request.
    let StreamOwned { conn, sock } = stream.get_mut();
    conn.complete_io(sock).unwrap();
    admin.call(&["PING"]);
    assert_eq!(call(&mut stream, b"ACL WHOAMI\r\n").unwrap().text(), "second");
}

#[test]
fn certificates_change_for_new_connections_and_only_if_they_are_sound() {
    let (server, mut admin, port) = start("3");
    let presented = || {
        let mut stream = connect(port, Some("first"));
        assert_eq!(call(&mut stream, b"PING\r\n").unwrap(), "+PONG\r\n");
        stream.get_ref().conn.peer_certificates().unwrap()[0].clone()
    };
    let refusal = admin.call(&["CONFIG", "SET", "tls-cert-file", &file("second.crt")]).text();
    assert!(refusal.contains("tls-key-file"), "{refusal}");
    assert!(admin.call(&["CONFIG", "SET", "tls-protocols", "TLSv1.1"]).is_error());
    assert_eq!(presented(), certificate("first"));
    for name in ["second", "first"] {
        for extension in ["crt", "key"] {
            std::fs::copy(file(&format!("{name}.{extension}")), server.directory().join(extension)).unwrap();
        }
        let suites = [
            "tls-ciphers",
            "ECDHE-ECDSA-AES256-GCM-SHA384",
            "tls-ciphersuites",
            "TLS_CHACHA20_POLY1305_SHA256",
        ];
        assert_eq!(
            admin.call(
                &[&["CONFIG", "SET", "tls-cert-file", "crt", "tls-key-file", "key"], &suites[..]].concat()
            ),
            "+OK\r\n"
        );
        assert_eq!(presented(), certificate(name));
    }
}
