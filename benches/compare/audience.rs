//! Subscribers that take whatever they are sent, for as long as a run lasts.

use std::net::Shutdown;
use std::{io, thread};

use socket2::Socket;

use crate::Result;
use crate::subject::Subject;
use crate::support::encode;
use crate::workload::Traffic;

pub struct Audience(Vec<Socket>);

impl Audience {
    pub fn gather(subject: &Subject, traffic: &Traffic) -> Result<Self> {
        let mut sockets = Vec::new();
        for command in &traffic.subscribers {
            let (mut client, words) = (subject.connect(), command.split(' ').collect::<Vec<_>>());
            client.send_raw(&encode(&words))?;
            words[1..].iter().try_for_each(|_| client.read().map(drop))?;
            sockets.push(client.stream.get_ref().try_clone()?);
            thread::spawn(move || io::copy(&mut client.stream, &mut io::sink()));
        }
        Ok(Self(sockets))
    }
}

impl Drop for Audience {
    fn drop(&mut self) {
        self.0.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }
}
