//! What `DUMP` and `FUNCTION DUMP` give: a body, the version that it needs, and a checksum of both.

use std::io;

use super::error::{Cause, OrDamaged, Result};
use super::format::{NO_CHECKSUM, Version, new_crc, opcode};
use super::read::{self, Input};
use super::write::{self, Output};
use super::{Options, ReadError};
use crate::value::{Entry, Tuning};

pub fn dump_value(entry: &Entry, options: Options) -> Vec<u8> {
    seal(write::version_for(entry), options, |output| {
        let tag = write::tag_for(entry);
        output.byte(tag);
        write::value(output, tag, entry);
    })
}

pub fn dump_functions(sources: &[Vec<u8>], options: Options) -> Vec<u8> {
    seal(Version::REDIS_7_2, options, |output| write::functions(output, sources))
}

/// The bytes that the value alone takes in a snapshot.
pub fn serialized_len(entry: &Entry, options: Options) -> u64 {
    let mut output = Output::new(io::sink(), options);
    write::value(&mut output, write::tag_for(entry), entry);
    output.len()
}

fn seal(version: Version, options: Options, write_body: impl FnOnce(&mut Output<&mut Vec<u8>>)) -> Vec<u8> {
    let mut payload = Vec::new();
    let mut output = Output::new(&mut payload, Options { checksum: true, ..options });
    write_body(&mut output);
    output.raw(&version.0.to_le_bytes());
    output.finish().expect("a vector takes every write");
    payload
}

/// The source of each library.
pub fn restore_functions(payload: &[u8]) -> std::result::Result<Vec<Vec<u8>>, ReadError> {
    let payload = Payload::open(payload, Checksum::Verify).map_err(|cause| ReadError { offset: 0, cause })?;
    let (mut input, mut sources) = (Input::new(payload.body), Vec::new());
    while input.offset() < payload.body.len() as u64 {
        sources.push(function(&mut input).map_err(|cause| input.error(cause))?);
    }
    Ok(sources)
}

fn function(input: &mut Input<&[u8]>) -> Result<Vec<u8>> {
    match input.byte()? {
        opcode::FUNCTION => input.owned_string(),
        opcode::DRAFT_FUNCTION => Err(read::DRAFT_FUNCTION),
        other => Err(Cause::UnknownType(other)),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    Verify,
    Ignore,
}

/// A payload whose version and checksum are in order.
pub struct Payload<'a> {
    body: &'a [u8],
    version: Version,
}

impl<'a> Payload<'a> {
    pub fn open(bytes: &'a [u8], checksum: Checksum) -> Result<Self> {
        let (checked, &stored) = bytes.split_last_chunk().ok_or(Cause::Truncated)?;
        let (body, &version) = checked.split_last_chunk().ok_or(Cause::Truncated)?;
        let version = Version::readable(u16::from_le_bytes(version))?;
        let stored = u64::from_le_bytes(stored);
        if checksum == Checksum::Verify && stored != NO_CHECKSUM {
            let mut crc = new_crc();
            crc.update(checked);
            if crc.finalize() != stored {
                return Err(Cause::Checksum);
            }
        }
        Ok(Self { body, version })
    }

    /// The value, under `key`.
    pub fn restore(&self, key: &[u8], tuning: &Tuning) -> Result<Entry> {
        let mut input = Input::new(self.body);
        let tag = input.byte()?;
        let target = read::Target { key, deadline: None, version: self.version, tuning };
        read::value(&mut input, tag, target)?.or_damaged("an empty collection")
    }
}
