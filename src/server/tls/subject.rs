//! The common name in a certificate's subject.

use rustls::pki_types::CertificateDer;
use webpki::EndEntityCert;

/// The object identifier 2.5.4.3.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];

/// The subject is a series of sets of pairs, each an identifier and a string.
pub fn common_name(certificate: &CertificateDer) -> Option<Box<[u8]>> {
    let certificate = EndEntityCert::try_from(certificate).ok()?;
    elements(certificate.subject()).flat_map(elements).find_map(|pair| {
        let mut pair = elements(pair);
        if pair.next()? == COMMON_NAME { pair.next().map(Box::from) } else { None }
    })
}

/// The contents of each DER element, up to the first that is malformed.
fn elements(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = match *bytes {
            [_tag, len @ ..=0x7f, ref rest @ ..] | [_tag, 0x81, len, ref rest @ ..] => (len.into(), rest),
            [_tag, 0x82, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), rest),
            _ => return None,
        };
        bytes = rest;
        bytes.split_off(..usize::from(len))
    })
}
