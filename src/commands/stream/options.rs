//! The options that `XADD` and `XTRIM` share, and how a trim enters the write stream.

use super::ids;
use crate::commands::prelude::*;
use crate::engine::Rewrite;
use crate::value::stream::{Precision, References, Threshold, Trim, Trimmed};

const TWO_THRESHOLDS: Error =
    Error::new("ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
const NEGATIVE_MAXLEN: Error = Error::new("ERR The MAXLEN argument must be >= 0.");
const NEGATIVE_LIMIT: Error = Error::new("ERR The LIMIT argument must be >= 0.");
const LIMIT_WITHOUT_THRESHOLD: Error =
    Error::new("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
const LIMIT_WHEN_EXACT: Error =
    Error::new("ERR syntax error, LIMIT cannot be used without the special ~ option");
const NO_THRESHOLD: Error = Error::new("ERR syntax error, XTRIM must be called with a trimming strategy");

/// Unless it is given a limit, an approximate trim removes about this many nodes.
const NODES_PER_TRIM: usize = 100;
const DEFAULT_LIMIT_MAX: usize = 1_000_000;
const DEFAULT_LIMIT_FOR_UNBOUNDED_NODES: usize = 10_000;

pub fn references_named(keyword: &[u8]) -> Option<References> {
    match keyword {
        b"KEEPREF" => Some(References::Keep),
        b"DELREF" => Some(References::Delete),
        b"ACKED" => Some(References::Respect),
        _ => None,
    }
}

#[derive(Default)]
pub struct TrimOptions {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Reads the option that `keyword` starts. False if it is not one of these.
    pub fn take(&mut self, keyword: &[u8], options: &mut Options) -> Result<bool, Error> {
        match keyword {
            b"MAXLEN" | b"MINID" if !options.rest.is_empty() => self.take_threshold(keyword, options)?,
            b"LIMIT" if !options.rest.is_empty() => {
                self.limit = Some(args::integer(options.value()?)?.try_into().map_err(|_| NEGATIVE_LIMIT)?);
            }
            _ if self.references.is_none() && references_named(keyword).is_some() => {
                self.references = references_named(keyword);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_threshold(&mut self, keyword: &[u8], options: &mut Options) -> Outcome {
        if self.threshold.is_some() {
            return Err(TWO_THRESHOLDS);
        }
        if let [b"~" | b"=", _, ..] = options.rest {
            self.is_approximate = options.value()? == b"~";
        }
        let value = options.value()?;
        self.threshold = Some(match keyword {
            b"MAXLEN" => Threshold::MaxLen(args::integer(value)?.try_into().map_err(|_| NEGATIVE_MAXLEN)?),
            _ => Threshold::MinId(ids::exact(value)?),
        });
        Ok(())
    }

    /// The trim that was asked for, if any.
    #[inline]
    pub fn finish(self, call: &Call) -> Result<Option<Trim>, Error> {
        let Some(threshold) = self.threshold else {
            return match self.limit {
                None => Ok(None),
                Some(0) => Err(LIMIT_WHEN_EXACT),
                Some(_) => Err(LIMIT_WITHOUT_THRESHOLD),
            };
        };
        let precision = match (self.is_approximate, self.limit) {
            (true, Some(0)) => Precision::Approximate { limit: usize::MAX },
            (true, limit) => Precision::Approximate { limit: limit.unwrap_or_else(|| default_limit(call)) },
            // Redis leaves the limit in a trim that it has made exact for replay.
            (false, Some(_)) if !call.db.is_replaying() => return Err(LIMIT_WHEN_EXACT),
            (false, _) => Precision::Exact,
        };
        Ok(Some(Trim { threshold, precision, references: self.references.unwrap_or_default() }))
    }

    pub fn finish_required(self, call: &Call) -> Result<Trim, Error> {
        if self.threshold.is_none() && matches!(self.limit, None | Some(0)) {
            return Err(NO_THRESHOLD);
        }
        self.finish(call)?.ok_or(NO_THRESHOLD)
    }
}

fn default_limit(call: &Call) -> usize {
    match call.core.config.stream_node_max_entries {
        0 => DEFAULT_LIMIT_FOR_UNBOUNDED_NODES,
        entries => entries.saturating_mul(NODES_PER_TRIM).min(DEFAULT_LIMIT_MAX),
    }
}

/// A trim that removes what another has removed, however the stream is cut into nodes.
#[derive(Clone, Copy)]
pub struct ExactTrim {
    threshold: Threshold,
    references: References,
}

impl ExactTrim {
    /// `len` is the length that `trim` has left.
    pub fn like(trim: Trim, trimmed: Trimmed, len: usize) -> Self {
        let threshold = match trim.threshold {
            // Skipping the entries that groups need ends with a node, which a length does not name.
            Threshold::MaxLen(_) if trim.references != References::Respect || len == 0 => {
                Threshold::MaxLen(len)
            }
            _ => Threshold::MinId(trimmed.reached),
        };
        Self { threshold, references: trim.references }
    }

    pub fn write<'a, 'b>(self, command: &'a mut Rewrite<'b>) -> &'a mut Rewrite<'b> {
        match self.references {
            References::Keep => &mut *command,
            References::Delete => command.arg("DELREF"),
            References::Respect => command.arg("ACKED"),
        };
        match self.threshold {
            Threshold::MaxLen(len) => command.args(["MAXLEN", "="]).integer(len),
            Threshold::MinId(id) => command.args(["MINID", "="]).arg(id.text()),
        }
    }
}
