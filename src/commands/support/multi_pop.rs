//! The arguments of `LMPOP`, `ZMPOP` and their blocking forms.

use std::ops::Range;

use crate::collections::End;
use crate::commands::prelude::*;

const BAD_COUNT: Error = Error::new("ERR count should be greater than 0");

pub struct MultiPop {
    /// Where the keys are among the arguments.
    pub keys: Range<usize>,
    pub end: End,
    pub count: usize,
}

impl MultiPop {
    /// Reads `numkeys key... end [COUNT count]` from `first` on. `ends` are the words for the front and the back.
    pub fn parse(arguments: &[&[u8]], first: usize, ends: [&str; 2]) -> Result<Self, Error> {
        let keys = first + 1..first + 1 + args::key_count(arguments[first])?;
        let mut options = Options::new(arguments.get(keys.end..).unwrap_or_default());
        let (end, mut count) = (args::end(options.value()?, ends)?, None);
        while let Some(option) = options.keyword() {
            if &*option != b"COUNT" || count.is_some() {
                return Err(Error::SYNTAX);
            }
            count = Some(args::at_least(options.value()?, 1).ok_or(BAD_COUNT)?);
        }
        Ok(Self { keys, end, count: count.unwrap_or(1) })
    }
}
