//! Reading a value of any type, into the encoding that Redis would give it.

use std::io::BufRead;

use super::{Input, legacy, stream};
use crate::collections::quicklist::Quicklist;
use crate::collections::skiplist::Member;
use crate::collections::{Blob, Digits, Element, End, Intset, Listpack, Sds};
use crate::rdb::error::{Cause, OrDamaged, Result, ensure};
use crate::rdb::format::{Version, cell, node, tag};
use crate::resp::{FloatText, parse_float};
use crate::sys::UnixMillis;
use crate::value::array::INDEX_END;
use crate::value::hash::{Layout, Record};
use crate::value::string::{INLINE_BYTES_MAX, Source};
use crate::value::{Array, Entry, Hash, Kind, List, Set, SortedSet, Str, Tuning, Typed, Value};

/// What a value is read for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub key: &'a [u8],
    pub deadline: Option<UnixMillis>,
    pub version: Version,
    pub tuning: &'a Tuning,
}

/// `None` for an empty collection, which some old releases wrote by mistake.
#[inline]
pub fn value(input: &mut Input<impl BufRead>, tag: u8, target: Target) -> Result<Option<Entry>> {
    if tag == tag::STRING {
        let with = |source: Source| Some(Str::with(target.key, source, target.deadline).into());
        let (copy, keep) = (
            |bytes: &[u8]| with(Source::Borrowed(bytes)),
            |owned: Vec<u8>| with(Source::Shared(&Sds::from(owned))),
        );
        return input.string_as(INLINE_BYTES_MAX, copy, keep);
    }
    let mut entry = collection(input, tag, target)?;
    entry.set_deadline(target.deadline);
    Ok(Some(entry).filter(|entry| !entry.is_vacant()))
}

fn collection(input: &mut Input<impl BufRead>, tag: u8, target: Target) -> Result<Entry> {
    Ok(match tag {
        // Redis leaves this one a quicklist, however short.
        tag::LIST_ZIPLIST => Entry::boxed(target.key, Kind::List, ziplist(input, target.tuning)?),
        tag::LIST | tag::LIST_OF_ZIPLISTS | tag::LIST_OF_NODES => {
            List::from_nodes(target.key, list(input, tag, target.tuning)?, target.tuning).into()
        }
        tag::SET | tag::SET_INTSET | tag::SET_LISTPACK => set(input, tag, target)?.into(),
        tag::SORTED_SET_TEXT_SCORES
        | tag::SORTED_SET
        | tag::SORTED_SET_ZIPLIST
        | tag::SORTED_SET_LISTPACK => sorted_set(input, tag, target)?.into(),
        tag::HASH | tag::DRAFT_HASH_WITH_DEADLINES | tag::HASH_WITH_DEADLINES => {
            hash(input, tag, target)?.into()
        }
        tag::HASH_ZIPMAP
        | tag::HASH_ZIPLIST
        | tag::HASH_LISTPACK
        | tag::DRAFT_HASH_TRIPLES
        | tag::HASH_TRIPLES => packed_hash(input, tag, target)?.into(),
        tag::STREAM
        | tag::STREAM_WITH_COUNTERS
        | tag::STREAM_WITH_ACTIVITY
        | tag::STREAM_WITH_PRODUCERS
        | tag::STREAM_WITH_HAND_BACKS => stream::read(input, tag, target)?.into(),
        tag::ARRAY => array(input, target)?.into(),
        tag::DRAFT_MODULE | tag::MODULE => return Err(module_error(input)),
        _ => return Err(Cause::UnknownType(tag)),
    })
}

/// A module's data starts with the name of its type, in nine groups of six bits, and a version in ten.
pub fn module_error(input: &mut Input<impl BufRead>) -> Cause {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let name = |id: u64| (1..=9).map(move |nth| char::from(ALPHABET[(id >> (64 - 6 * nth)) as usize % 64]));
    input.number().map_or_else(|cause| cause, |id| Cause::Module(name(id).collect()))
}

fn ziplist(input: &mut Input<impl BufRead>, tuning: &Tuning) -> Result<Quicklist> {
    let mut list = Quicklist::default();
    for element in legacy::ziplist(input)?.view().iter() {
        list.push(End::Back, element.text(&mut Digits::new()), tuning.list);
    }
    Ok(list)
}

fn list(input: &mut Input<impl BufRead>, tag: u8, tuning: &Tuning) -> Result<Quicklist> {
    let mut list = Quicklist::default();
    for _ in 0..input.number()? {
        match tag {
            tag::LIST => list.push(End::Back, input.string()?, tuning.list),
            tag::LIST_OF_ZIPLISTS => list.push_node(legacy::ziplist(input)?, tuning.list),
            _ => list.push_node(list_node(input)?, tuning.list),
        }
    }
    Ok(list)
}

fn list_node(input: &mut Input<impl BufRead>) -> Result<Listpack> {
    match input.number()? {
        node::LISTPACK => input.listpack(),
        node::ONE_ELEMENT => {
            let mut listpack = Listpack::default();
            listpack.append([Element::Bytes(input.string()?)]);
            Ok(listpack)
        }
        _ => Err(Cause::Damaged("a node of a list")),
    }
}

fn set(input: &mut Input<impl BufRead>, tag: u8, Target { key, tuning, .. }: Target) -> Result<Set> {
    let set = match tag {
        tag::SET_INTSET => Intset::validate(input.string()?).map(|set| Set::from_intset(key, set, tuning)),
        tag::SET_LISTPACK => Set::from_listpack(key, input.listpack()?.view(), tuning),
        _ => Set::from_members(key, input.list_of(|input| Ok(Blob::new(&[input.string()?])))?, tuning),
    };
    set.or_damaged("a set")
}

fn sorted_set(input: &mut Input<impl BufRead>, tag: u8, target: Target) -> Result<SortedSet> {
    let Target { key, tuning, .. } = target;
    let set = match tag {
        tag::SORTED_SET_ZIPLIST => SortedSet::from_listpack(key, legacy::ziplist(input)?.view(), tuning),
        tag::SORTED_SET_LISTPACK => SortedSet::from_listpack(key, input.listpack()?.view(), tuning),
        _ => {
            let mut name = Vec::new();
            let members = input.list_of(|input| {
                input.string_into(&mut name)?;
                let score = score(input, tag)?.filter(|score| !score.is_nan());
                Ok(Member::new(&name, score.or_damaged("a score")?))
            })?;
            SortedSet::from_members(key, members, tuning)
        }
    };
    set.or_damaged("a sorted set")
}

#[inline]
fn score(input: &mut Input<impl BufRead>, tag: u8) -> Result<Option<f64>> {
    if tag == tag::SORTED_SET {
        return Ok(Some(f64::from_le_bytes(input.array()?)));
    }
    Ok(match input.byte()? {
        255 => Some(f64::NEG_INFINITY),
        254 => Some(f64::INFINITY),
        253 => None,
        len => parse_float(input.bytes(len.into())?),
    })
}

fn packed_hash(input: &mut Input<impl BufRead>, tag: u8, Target { key, tuning, .. }: Target) -> Result<Hash> {
    if tag == tag::HASH_TRIPLES {
        // The earliest deadline, which the listpack has too.
        input.time()?;
    }
    let (listpack, layout) = match tag {
        tag::HASH_ZIPMAP => (legacy::zipmap(input)?, Layout::Pairs),
        tag::HASH_ZIPLIST => (legacy::ziplist(input)?, Layout::Pairs),
        tag::HASH_LISTPACK => (input.listpack()?, Layout::Pairs),
        _ => (input.listpack()?, Layout::Triples),
    };
    let mut hash = Hash::from_listpack(key, listpack.view(), layout, tuning).or_damaged("a hash")?;
    if tag == tag::HASH_ZIPMAP {
        // Only here does Redis mind the length of what is packed already.
        listpack.view().iter().for_each(|text| hash.make_room(&[text.text(&mut Digits::new())], tuning));
    }
    Ok(hash)
}

/// How the fields of a hash give their deadlines.
#[derive(Clone, Copy)]
enum Deadlines {
    Absent,
    /// Before the name, as a distance from this time. Zero is none.
    Since(u64),
    /// After the value, in full. -1 is none.
    Trailing,
}

fn hash(input: &mut Input<impl BufRead>, tag: u8, target: Target) -> Result<Hash> {
    let deadlines = match tag {
        tag::HASH => Deadlines::Absent,
        tag::HASH_WITH_DEADLINES => Deadlines::Since(input.time()?.0.cast_unsigned().wrapping_sub(1)),
        _ if target.version == Version::VALKEY_9 => Deadlines::Trailing,
        _ => Deadlines::Since(0),
    };
    let mut room = Default::default();
    let records = input.list_of(|input| field(input, deadlines, &mut room))?;
    Hash::from_records(target.key, records, target.tuning).or_damaged("a hash")
}

#[inline]
fn field(
    input: &mut Input<impl BufRead>,
    deadlines: Deadlines,
    [name, value]: &mut [Vec<u8>; 2],
) -> Result<Record> {
    let mut deadline = None;
    if let Deadlines::Since(origin) = deadlines
        && let distance @ 1.. = input.number()?
    {
        let millis = origin.wrapping_add(distance);
        ensure(millis < 1 << 48, "the deadline of a field")?;
        deadline = Some(UnixMillis(millis.cast_signed()));
    }
    input.string_into(name)?;
    input.string_into(value)?;
    if let Deadlines::Trailing = deadlines {
        deadline = Some(input.time()?).filter(|&time| time != UnixMillis(-1));
    }
    Ok(Record::new(name, value, deadline.map(|time| time.clamp(UnixMillis(1), Hash::DEADLINE_MAX))))
}

fn array(input: &mut Input<impl BufRead>, Target { key, tuning, .. }: Target) -> Result<Array> {
    let (mut array, count) = (Array::new(key), input.number()?);
    match input.number()? {
        0 => {}
        1 => array.seek(input.number()?.wrapping_add(1)),
        _ => return Err(Cause::Damaged("the cursor of an array")),
    }
    for _ in 0..count {
        let index = input.number()?;
        ensure((array.end()..INDEX_END).contains(&index), "an index of an array")?;
        let mut set = |text: &[u8]| _ = array.set(index, text, tuning);
        match input.number()? {
            cell::TEXT | cell::SHORT_TEXT => set(input.string()?),
            cell::INTEGER => set(Digits::new().format(i64::from_le_bytes(input.array()?)).as_bytes()),
            cell::FLOAT => match FloatText::new(f64::from_le_bytes(input.array()?)) {
                whole if whole.iter().all(|byte| b"-0123456789".contains(byte)) => {
                    set(&[&whole[..], b".0"].concat());
                }
                text => set(&text),
            },
            _ => return Err(Cause::Damaged("an element of an array")),
        }
    }
    Ok(array)
}
