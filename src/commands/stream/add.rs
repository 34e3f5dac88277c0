//! Adding entries, once each if their producer asks for that.

use super::options::{ExactTrim, TrimOptions};
use super::{XTRIM, ids, open_or_create};
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::engine::WriteStream;
use crate::value::stream::{Id, NewId, Parts, Precision, Refusal, Trim, fingerprint};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[Command::new("xadd", -5, xadd)
        .flags(&[Write, DenyOom, Fast])
        .keys(Keys::at(1, &[RW, Update]))
        .tips(&[tips::VARYING_OUTPUT])
        .docs(
            "5.0.0",
            "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO pid|IDMP pid iid] \
                 [<MAXLEN|MINID> [=|~] threshold [LIMIT count:int]] <*|id> <field value>...",
            "Adds an entry to the end of a stream, and may trim its start.",
        )],
};

const XADD: Event = Event::new(Class::Stream, "xadd");

const ZERO_ID: Error = Error::new("ERR The ID specified in XADD must be greater than 0-0");
const ID_TOO_LOW: Error =
    Error::new("ERR The ID specified in XADD is equal or smaller than the target stream top item");
const IDS_EXHAUSTED: Error =
    Error::new("ERR The stream has exhausted the last possible ID, unable to add more items");
const TOO_LARGE: Error = Error::new("ERR Elements are too large to be stored");
const TWO_PRODUCERS: Error = Error::new("ERR syntax error, IDMP/IDMPAUTO specified multiple times");
const IDEMPOTENT_WITH_ID: Error =
    Error::new("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
const IDMP_WITHOUT_MESSAGE: Error = Error::new("ERR syntax error, IDMP requires a non-empty idempotent ID");

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::IdsExhausted => IDS_EXHAUSTED,
            Refusal::IdTooLow => ID_TOO_LOW,
            Refusal::TooLarge => TOO_LARGE,
        }
    }
}

/// The arguments of `XADD`.
struct Addition<'a> {
    key: &'a [u8],
    /// What lies between the key and the id.
    options: &'a [&'a [u8]],
    may_create: bool,
    origin: Option<Origin<'a>>,
    trim: Option<Trim>,
    id: NewId,
    pairs: &'a [[&'a [u8]; 2]],
}

/// Who sent an idempotent add, and what they call it. Without a name it is known by its fields.
#[derive(Clone, Copy)]
struct Origin<'a> {
    producer: &'a [u8],
    message: Option<&'a [u8]>,
}

impl<'a> Origin<'a> {
    fn parse(option: &str, options: &mut Options<'a>) -> Result<Self, Error> {
        let producer = options.value()?;
        match (option == "IDMP").then(|| options.value()).transpose()? {
            _ if producer.is_empty() => {
                Err(format!("ERR syntax error, {option} requires a non-empty producer ID").into())
            }
            Some([]) => Err(IDMP_WITHOUT_MESSAGE),
            message => Ok(Self { producer, message }),
        }
    }
}

impl<'a> Addition<'a> {
    #[inline(always)]
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let (mut may_create, mut origin, mut trim) = (true, None, TrimOptions::default());
        let mut options = Options::new(&call.args[2..]);
        // Every option starts with a letter, and no id does.
        while let [[b'A'..=b'z', ..], ..] = options.rest
            && let Some(keyword) = options.keyword()
        {
            match (&*keyword, options.rest.len()) {
                (b"NOMKSTREAM", _) => may_create = false,
                (b"IDMPAUTO", 1..) | (b"IDMP", 2..) if origin.is_some() => return Err(TWO_PRODUCERS),
                (b"IDMPAUTO", 1..) => origin = Some(Origin::parse("IDMPAUTO", &mut options)?),
                (b"IDMP", 2..) => origin = Some(Origin::parse("IDMP", &mut options)?),
                _ if trim.take(&keyword, &mut options)? => {}
                _ => return Err(ids::INVALID),
            }
        }
        let given = &call.args[2..call.args.len() - options.rest.len()];
        let id = options.value().map_or(Ok(NewId::Generated), ids::new)?;
        if origin.is_some() && id != NewId::Generated && !call.db.is_replaying() {
            return Err(IDEMPOTENT_WITH_ID);
        }
        let trim = trim.finish(call)?;
        match options.rest.as_chunks() {
            ([], _) | (_, [_]) => Err(call.arity_error()),
            _ if id == NewId::Exactly(Id::ZERO) => Err(ZERO_ID),
            (pairs, _) => Ok(Self { key: call.args[1], options: given, may_create, origin, trim, id, pairs }),
        }
    }

    /// The entry that this message has become already. Records expire by the clock, so a replay
    /// goes by the id that the write stream gives instead.
    fn earlier_entry(&self, stream: &Parts, producer: &[u8], message: &[u8]) -> Option<Id> {
        match self.id {
            NewId::Exactly(id) => (id <= stream.log.last_id).then_some(id),
            _ => stream.producers.find(producer, message),
        }
    }

    /// Names the id, and makes the trim exact if `exact_trim` is given.
    #[inline]
    fn rewrite(&self, write_stream: &mut WriteStream, id: Id, exact_trim: Option<ExactTrim>) {
        write_stream.rewrite(|command| {
            command.arg("XADD").arg(self.key);
            match (exact_trim, self.origin) {
                (None, _) => command.args(self.options),
                (Some(trim), None) => trim.write(command),
                (Some(trim), Some(Origin { producer, message })) => {
                    let option = if message.is_some() { "IDMP" } else { "IDMPAUTO" };
                    trim.write(command.arg(option).arg(producer).args(message))
                }
            };
            command.arg(id.text()).args(self.pairs.as_flattened())
        });
    }
}

fn xadd(call: &mut Call) -> Outcome {
    let (addition, now, is_replaying) = (Addition::parse(call)?, call.db.now(), call.db.is_replaying());
    let slot = call.db.slot(call.key(1));
    if !slot.exists() && !addition.may_create {
        call.reply.null();
        return Ok(());
    }
    let mut stream = open_or_create(slot, &call.core.tuning)?;
    let mut by_fields = None;
    let origin = addition.origin.map(|Origin { producer, message }| {
        (producer, message.unwrap_or_else(|| by_fields.insert(fingerprint(addition.pairs))))
    });
    if let Some(id) =
        origin.and_then(|(producer, message)| addition.earlier_entry(&stream, producer, message))
    {
        stream.change(Event::SILENT, |stream| stream.producers.duplicates += 1);
        addition.rewrite(&mut call.core.stream, id, None);
        call.reply.bulk(id.text());
        return Ok(());
    }
    let ((), (id, trimmed)) = stream.change(XADD, |stream| -> Result<_, Refusal> {
        let id = stream.log.add(addition.id, addition.pairs, now, call.core.tuning.stream_node)?;
        if let Some((producer, message)) = origin {
            if is_replaying {
                stream.producers.expire_a_few(now);
            }
            stream.producers.record(producer, message, id);
        }
        Ok(((), (id, addition.trim.map(|trim| (trim, stream.trim(trim))))))
    })?;
    if trimmed.is_some_and(|(_, trimmed)| trimmed.count > 0) {
        stream.announce(XTRIM);
    }
    let approximate = trimmed.filter(|(trim, _)| trim.precision != Precision::Exact);
    let exact_trim = approximate.map(|(trim, trimmed)| ExactTrim::like(trim, trimmed, stream.log.len()));
    if exact_trim.is_some() || addition.id != NewId::Exactly(id) {
        addition.rewrite(&mut call.core.stream, id, exact_trim);
    }
    call.reply.bulk(id.text());
    Ok(())
}
