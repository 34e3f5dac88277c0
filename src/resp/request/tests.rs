use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::resp::Reply;

const LIMITS: Limits = Limits { bulk_bytes_max: 1 << 20, request_bytes_max: 2 << 20 };

type Request = Vec<Vec<u8>>;

/// Feeds `bytes` in pieces of at most `piece()` bytes.
fn feed(mut bytes: &[u8], mut piece: impl FnMut() -> usize) -> (Vec<Request>, Result<(), ProtocolError>) {
    let (mut input, mut requests) = (Input::default(), Vec::new());
    while !bytes.is_empty() {
        let (buffer, room) = input.room();
        assert!(room > 0 && buffer.capacity() - buffer.len() >= room);
        buffer.extend_from_slice(bytes.split_off(..piece().min(room).min(bytes.len())).unwrap());
        let outcome = input.parse(LIMITS);
        requests.extend(
            (0..input.len()).map(|it| input.request(it).map(|arg| input.arg(arg).to_vec()).collect()),
        );
        if outcome.is_err() {
            return (requests, outcome);
        }
        input.discard_finished();
    }
    (requests, Ok(()))
}

fn random_request(rng: &mut SmallRng, wire: &mut Reply) -> Request {
    if rng.random_bool(0.2) {
        wire.raw(b"*0\r\n*-1\r\n \r\nECHO \"a b\"\r\n");
        return vec![b"ECHO".to_vec(), b"a b".to_vec()];
    }
    let mut random_arg = || {
        let len = [0, 0, 0, 90, 990, LARGE_BYTES_MIN - 10, 100_000][rng.random_range(0..7usize)];
        vec![b"*$\r\n1"[rng.random_range(0..5usize)]; len + rng.random_range(0..20usize)]
    };
    let mut request = vec![random_arg(), random_arg(), random_arg()];
    request.truncate(rng.random_range(1..=3));
    wire.bulks(&request);
    request
}

#[test]
fn requests_come_out_whole_however_they_are_cut() {
    let mut rng = SmallRng::seed_from_u64(1);
    for piece_max in [1, 7, 300, 50_000, 1 << 20] {
        let mut wire = Reply::default();
        let requests: Vec<_> =
            (0..piece_max.clamp(20, 300)).map(|_| random_request(&mut rng, &mut wire)).collect();
        assert!(feed(&wire.into_bytes(), || rng.random_range(1..=piece_max)) == (requests, Ok(())));
    }
}

#[test]
fn random_bytes_are_parsed_alike_however_they_are_cut() {
    let mut rng = SmallRng::seed_from_u64(2);
    let pieces: [&[u8]; 12] =
        [b"*", b"$", b"1", b"2", b"0", b"-", b"\r\n", b"\r", b"\n", b"\"", b"*2\r\n", b"$1\r\n"];
    for _ in 0..20_000 {
        let bytes: Vec<u8> =
            (0..12).flat_map(|_| pieces[rng.random_range(0..pieces.len())]).copied().collect();
        assert_eq!(feed(&bytes, || 1), feed(&bytes, || usize::MAX), "{}", bytes.escape_ascii());
    }
}

#[test]
fn limits_are_enforced_before_the_bytes_arrive() {
    let megabyte = [b"$1048576\r\n", &[0; 1 << 20][..], b"\r\n"].concat();
    let cases: [(&[u8], _); 6] = [
        (b"*1\r\n$1048577\r\n", ProtocolError::BadLength),
        (&[b"*3\r\n", &megabyte[..], b"$1048576\r\n"].concat(), ProtocolError::RequestTooLong),
        (&[&b"*999999\r\n"[..], &b"$0\r\n\r\n".repeat(400_000)].concat(), ProtocolError::RequestTooLong),
        (&[b'a'; 100_000], ProtocolError::InlineTooLong),
        (&[b'*'; 100_000], ProtocolError::CountTooLong),
        (&[&b"*1\r\n"[..], &[b'$'; 100_000]].concat(), ProtocolError::LengthTooLong),
    ];
    for (bytes, error) in cases {
        assert_eq!(feed(bytes, || usize::MAX).1, Err(error));
    }
}

#[test]
fn declared_sizes_allocate_little() {
    let mut input = Input::default();
    input.room().0.extend_from_slice(b"*2000000000\r\n$1000000\r\nabc");
    assert_eq!(input.parse(LIMITS), Ok(()));
    assert_eq!((input.room().0.capacity(), input.spans.capacity()), (4096, 0));
}
