//! Reading a snapshot.

mod input;
mod legacy;
mod stream;
mod values;

use std::io::BufRead;
use std::time::Duration;

pub use input::Input;
pub use values::{Target, value};

use super::ReadError;
use super::error::{Cause, Result};
use super::format::{NO_CHECKSUM, Version, opcode};
use crate::sys::UnixMillis;
use crate::value::{Entry, Tuning};

pub const DRAFT_FUNCTION: Cause = Cause::Unsupported("a function from a release candidate of Redis 7.0");

pub enum Item {
    Aux {
        name: Vec<u8>,
        value: Vec<u8>,
    },
    /// The source of a library.
    Function(Vec<u8>),
    /// The entry has its deadline, which may have passed, as may those of its fields.
    Key {
        db: u64,
        entry: Entry,
        idle: Option<Duration>,
        frequency: Option<u8>,
    },
}

/// Consumes exactly the bytes of one snapshot, so that commands may follow it.
pub struct Reader<R> {
    input: Input<R>,
    tuning: Tuning,
    version: Version,
    db: u64,
    size_hint: Option<u64>,
    key: Vec<u8>,
    has_ended: bool,
}

/// What a snapshot says about a key before the key itself.
#[derive(Default)]
struct Preface {
    deadline: Option<UnixMillis>,
    idle: Option<Duration>,
    frequency: Option<u8>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, tuning: &Tuning) -> std::result::Result<Self, ReadError> {
        let mut input = Input::new(input);
        let version = header(&mut input).map_err(|cause| ReadError { offset: 0, cause })?;
        Ok(Self {
            input,
            tuning: *tuning,
            version,
            db: 0,
            size_hint: None,
            key: Vec::new(),
            has_ended: false,
        })
    }

    /// `None` once the checksum has been verified. Empty collections are left out.
    #[inline]
    pub fn next_item(&mut self) -> std::result::Result<Option<Item>, ReadError> {
        self.read_item().map_err(|cause| self.input.error(cause))
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// How many keys the file says that the current database has, once. It is a claim, so bound it.
    pub fn take_size_hint(&mut self) -> Option<u64> {
        self.size_hint.take()
    }

    #[inline]
    fn read_item(&mut self) -> Result<Option<Item>> {
        let mut preface = Preface::default();
        while !self.has_ended {
            let item = match self.input.byte()? {
                opcode @ opcode::KEY_METADATA.. => self.read_other(opcode, &mut preface)?,
                tag => self.read_key(tag, std::mem::take(&mut preface))?,
            };
            if item.is_some() {
                return Ok(item);
            }
        }
        Ok(None)
    }

    #[inline]
    fn read_key(&mut self, tag: u8, Preface { deadline, idle, frequency }: Preface) -> Result<Option<Item>> {
        self.input.string_into(&mut self.key)?;
        let target = Target { key: &self.key, deadline, version: self.version, tuning: &self.tuning };
        let entry = value(&mut self.input, tag, target)?;
        Ok(entry.map(|entry| Item::Key { db: self.db, entry, idle, frequency }))
    }

    fn read_other(&mut self, opcode: u8, preface: &mut Preface) -> Result<Option<Item>> {
        let input = &mut self.input;
        match opcode {
            opcode::DEADLINE_MILLIS => preface.deadline = Some(input.time()?),
            opcode::DEADLINE_SECONDS => {
                preface.deadline = Some(UnixMillis(i64::from(i32::from_le_bytes(input.array()?)) * 1000));
            }
            opcode::IDLE_SECONDS => preface.idle = Some(Duration::from_secs(input.number()?)),
            opcode::FREQUENCY => preface.frequency = Some(input.byte()?),
            opcode::SELECT => self.db = input.number()?,
            opcode::DATABASE_SIZES => (self.size_hint, _) = (Some(input.number()?), input.number()?),
            opcode::SLOT_SIZES => _ = [input.number()?, input.number()?, input.number()?],
            opcode::AUX => {
                return Ok(Some(Item::Aux { name: input.owned_string()?, value: input.owned_string()? }));
            }
            opcode::FUNCTION => return Ok(Some(Item::Function(input.owned_string()?))),
            opcode::END => self.read_end()?,
            opcode::DRAFT_FUNCTION => return Err(DRAFT_FUNCTION),
            opcode::MODULE_AUX => return Err(values::module_error(input)),
            _ if self.version == Version::VALKEY_9 => return Err(Cause::Unsupported("a slot in migration")),
            _ => return Err(Cause::Unsupported("a module's notes on a key")),
        }
        Ok(None)
    }

    fn read_end(&mut self) -> Result<()> {
        let computed = self.input.settle()?;
        if self.version >= Version::FIRST_WITH_CHECKSUM {
            if ![computed, NO_CHECKSUM].contains(&u64::from_le_bytes(self.input.array()?)) {
                return Err(Cause::Checksum);
            }
            self.input.settle()?;
        }
        self.has_ended = true;
        Ok(())
    }
}

fn header(input: &mut Input<impl BufRead>) -> Result<Version> {
    let header: [u8; 9] = input.array()?;
    let digits = header.strip_prefix(b"REDIS").or_else(|| header.strip_prefix(b"VALKEY"));
    let number = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    Version::readable(number.filter(|&number| number > 0).ok_or(Cause::NotRdb)?)
}
