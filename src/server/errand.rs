//! Running an [`Errand`] over a blocking connection of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use socket2::SockRef;

use crate::engine::{Breakdown, Errand};

const LINE_BYTES_MAX: u64 = 64 << 10;

pub fn run(errand: Errand) -> Result<(), Breakdown> {
    let stream = connect(&errand).ok_or(Breakdown::Connecting)?;
    let mut input = BufReader::new(&stream);
    for round in errand.rounds {
        let mut pieces = (0..).map_while(|index| round.requests.piece(index));
        pieces.try_for_each(|piece| (&stream).write_all(piece)).or(Err(Breakdown::Writing))?;
        for _ in 0..round.count {
            round.replies.push(read_reply(&mut input).ok_or(Breakdown::Reading)?);
        }
        if round.first_refusal().is_some() {
            break;
        }
    }
    // All is answered, so a reset loses nothing. It frees the port at once, of which a tool that
    // moves one key at a time would otherwise run out. Failing that, the usual close will do.
    _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
    Ok(())
}

fn connect(errand: &Errand) -> Option<TcpStream> {
    let (host, port) = (str::from_utf8(errand.host).ok()?, str::from_utf8(errand.port).ok()?.parse().ok()?);
    let open = |address| -> io::Result<_> {
        let stream = TcpStream::connect_timeout(&address, errand.timeout)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(errand.timeout))?;
        stream.set_write_timeout(Some(errand.timeout))?;
        Ok(stream)
    };
    (host, port).to_socket_addrs().ok()?.find_map(|address| open(address).ok())
}

/// `None` unless it is a whole `OK` or error: nothing else may pass for an acknowledgement.
fn read_reply(input: &mut impl BufRead) -> Option<Result<(), Vec<u8>>> {
    let mut line = Vec::new();
    input.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut line).ok()?;
    match line.strip_suffix(b"\r\n")? {
        b"+OK" => Some(Ok(())),
        [b'-', text @ ..] => Some(Err(text.to_vec())),
        _ => None,
    }
}
