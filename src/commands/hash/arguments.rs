//! The three syntaxes of the commands that list their fields after `FIELDS`.

use std::ops::Range;

use crate::collections::Key;
use crate::commands::keys::expire::Conditions;
use crate::commands::prelude::*;
use crate::commands::support::time::{TimeForm, invalid_expire_time};
use crate::sys::UnixMillis;
use crate::value::{Entry, Hash};

const FIELDS_MISPLACED: Error =
    Error::new("ERR Mandatory argument FIELDS is missing or not at the right position");
const FIELDS_MISSING: Error = Error::new("ERR missing FIELDS argument");
const FIELDS_REPEATED: Error = Error::new("ERR FIELDS keyword specified multiple times");
const FIELDS_BARE: Error = Error::new("ERR FIELDS requires at least numfields and one field argument");
const COUNT_NOT_POSITIVE: Error = Error::new("ERR Number of fields must be a positive integer");
const COUNT_NOT_ABOVE_ZERO: Error = Error::new("ERR Parameter `numFields` should be greater than 0");
const COUNT_INVALID: Error = Error::new("ERR invalid number of fields");
const COUNT_MISMATCH: Error = Error::new("ERR The `numfields` parameter must match the number of arguments");
const TOO_FEW_FIELDS: Error = Error::new("ERR wrong number of arguments");
const SEVERAL_CONDITIONS: Error = Error::new("ERR Multiple condition flags specified");
const FNX_WITH_FXX: Error = Error::new("ERR Only one of FXX or FNX arguments can be specified");
const TIME_MISSING: Error = Error::new("ERR missing expire time");
const TIME_NEGATIVE: Error = Error::new("ERR invalid expire time, must be >= 0");

/// The arguments at `fields`, as names to look up.
pub fn names<'a>(
    call: &Call<'a>,
    fields: &Range<usize>,
) -> impl ExactSizeIterator<Item = Key<'a>> + Clone + use<'a> {
    call.keys_from(fields.start).take(fields.len())
}

/// Runs `parse`, for a command that would rather complain of a key's type than of its arguments.
pub fn after_type_check<T>(
    call: &mut Call,
    parse: impl FnOnce(&Call) -> Result<T, Error>,
) -> Result<T, Error> {
    parse(call).or_else(|error| {
        call.db.peek(call.key(1)).map(Entry::typed::<Hash>).transpose()?;
        Err(error)
    })
}

/// Reads `key FIELDS numfields field...`, and returns where the fields are.
pub fn fields_only(call: &Call) -> Result<Range<usize>, Error> {
    if !call.args[2].eq_ignore_ascii_case(b"FIELDS") {
        return Err(FIELDS_MISPLACED);
    }
    let (count, fields) = (args::at_least(call.args[3], 1).ok_or(COUNT_NOT_POSITIVE)?, 4..call.args.len());
    if count == fields.len() { Ok(fields) } else { Err(COUNT_MISMATCH) }
}

/// The arguments of `HEXPIRE` and its kin.
pub struct Expiration {
    pub deadline: UnixMillis,
    pub conditions: Conditions,
    pub fields: Range<usize>,
}

impl Expiration {
    pub fn parse(call: &Call, form: TimeForm) -> Result<Self, Error> {
        let (deadline, mut options) = (deadline(call, form, call.args[2])?, Options::new(&call.args[3..]));
        let (mut conditions, mut fields) = (Conditions::empty(), None);
        while let Some(option) = options.keyword() {
            match &*option {
                b"FIELDS" if fields.is_some() => return Err(FIELDS_REPEATED),
                b"FIELDS" if options.rest.len() < 2 => return Err(FIELDS_BARE),
                b"FIELDS" => fields = Some(counted_fields(call, &mut options, 1, COUNT_NOT_ABOVE_ZERO)?),
                word => conditions |= Conditions::named(word).ok_or_else(|| unknown(&option))?,
            }
        }
        let fields = fields.ok_or(FIELDS_MISSING)?;
        if conditions.iter().count() > 1 {
            Err(SEVERAL_CONDITIONS)
        } else {
            Ok(Self { deadline, conditions, fields })
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extended {
    Hgetex,
    Hsetex,
}

impl Extended {
    /// The option that stands in the place of a time.
    fn timeless_word(self) -> &'static str {
        if self == Self::Hgetex { "PERSIST" } else { "KEEPTTL" }
    }

    fn args_per_field(self) -> usize {
        if self == Self::Hgetex { 1 } else { 2 }
    }
}

#[derive(Clone, Copy)]
pub enum Timing {
    /// `PERSIST` or `KEEPTTL`.
    Timeless,
    /// The option is the argument at `option`, and its time the next.
    Until { deadline: UnixMillis, option: usize },
}

/// The arguments of `HGETEX` and `HSETEX`.
#[derive(Default)]
pub struct ExtendedOptions {
    pub timing: Option<Timing>,
    /// Whether all the fields must exist (`FXX`), or none may (`FNX`).
    pub existence: Option<bool>,
    /// For `HSETEX`, the values are among them.
    pub fields: Range<usize>,
}

impl ExtendedOptions {
    pub fn parse(call: &Call, command: Extended) -> Result<Self, Error> {
        let (mut parsed, mut options) = (Self::default(), Options::new(&call.args[2..]));
        let timeless = command.timeless_word();
        while let Some(option) = options.keyword() {
            match (&*option, TimeForm::named(&option)) {
                (b"FIELDS", _) if !parsed.fields.is_empty() => return Err(FIELDS_REPEATED),
                (b"FIELDS", _) => {
                    parsed.fields =
                        counted_fields(call, &mut options, command.args_per_field(), COUNT_INVALID)?
                }
                (word @ (b"FNX" | b"FXX"), _) if command == Extended::Hsetex => {
                    if parsed.existence.replace(word == b"FXX").is_some() {
                        return Err(FNX_WITH_FXX);
                    }
                }
                (word, None) if word != timeless.as_bytes() => return Err(unknown(&option)),
                _ if parsed.timing.is_some() => {
                    return Err(format!(
                        "ERR Only one of EX, PX, EXAT, PXAT or {timeless} arguments can be specified"
                    )
                    .into());
                }
                (_, None) => parsed.timing = Some(Timing::Timeless),
                (_, Some(form)) => {
                    let deadline = deadline(call, form, options.value().map_err(|_| TIME_MISSING)?)?;
                    parsed.timing =
                        Some(Timing::Until { deadline, option: call.args.len() - options.rest.len() - 2 });
                }
            }
        }
        if parsed.fields.is_empty() { Err(FIELDS_MISSING) } else { Ok(parsed) }
    }
}

/// Reads what follows `FIELDS`: a count, then `width` arguments for each field. Returns where those are.
fn counted_fields(
    call: &Call,
    options: &mut Options,
    width: usize,
    bad_count: Error,
) -> Result<Range<usize>, Error> {
    let count = args::at_least(options.value().map_err(|_| call.arity_error())?, 1);
    let len = count.filter(|&count| i32::try_from(count).is_ok()).ok_or(bad_count)? * width;
    let first = call.args.len() - options.rest.len();
    options.rest = options.rest.get(len..).ok_or(TOO_FEW_FIELDS)?;
    Ok(first..first + len)
}

fn deadline(call: &Call, form: TimeForm, arg: &[u8]) -> Result<UnixMillis, Error> {
    let amount = Some(args::integer(arg)?).filter(|&amount| amount >= 0).ok_or(TIME_NEGATIVE)?;
    // Valkey's streams may hold later ones, which are thousands of years away.
    let is_allowed = |&deadline: &UnixMillis| deadline <= Hash::DEADLINE_MAX || call.db.is_replaying();
    let deadline = form.deadline(amount, call.db.now()).filter(is_allowed);
    // To a packed hash, zero means that there is no deadline.
    Ok(deadline.ok_or_else(|| invalid_expire_time(call))?.clamp(UnixMillis(1), Hash::DEADLINE_MAX))
}

fn unknown(option: &Keyword) -> Error {
    Error::quoting("ERR unknown argument: ", option.given, "")
}
