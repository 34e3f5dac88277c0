//! Each value in the oldest layout that holds all of it. A packed value is copied whole.

use std::io::Write;

use ref_cast::RefCast;

use super::{Output, stream};
use crate::collections::quicklist::NodeBytes;
use crate::collections::{Element, Listpack};
use crate::rdb::format::{Version, cell, node, tag};
use crate::sys::UnixMillis;
use crate::value::array::{INDEX_END, Scratch};
use crate::value::{Array, Entry, Hash, Kind, List, Set, SortedSet, Str, Stream, Value};

/// An element that has a larger node to itself is written bare, as Redis keeps it.
const LONE_ELEMENT_NODE_BYTES: usize = 8192;

#[inline]
pub fn tag_for(entry: &Entry) -> u8 {
    match (entry.kind(), entry.is_boxed()) {
        (Kind::String, _) => tag::STRING,
        (Kind::List, _) => tag::LIST_OF_NODES,
        (Kind::Set, false) if Set::ref_cast(entry).is_intset() => tag::SET_INTSET,
        (Kind::Set, false) => tag::SET_LISTPACK,
        (Kind::Set, true) => tag::SET,
        (Kind::SortedSet, false) => tag::SORTED_SET_LISTPACK,
        (Kind::SortedSet, true) => tag::SORTED_SET,
        (Kind::Hash, false) if Hash::ref_cast(entry).is_pairs() => tag::HASH_LISTPACK,
        (Kind::Hash, _) if entry.part_deadline().is_none() => tag::HASH,
        (Kind::Hash, false) => tag::HASH_TRIPLES,
        (Kind::Hash, true) => tag::HASH_WITH_DEADLINES,
        (Kind::Stream, _) => stream::tag_for(Stream::ref_cast(entry)),
        (Kind::Array, _) => tag::ARRAY,
    }
}

pub fn version_for(entry: &Entry) -> Version {
    match tag_for(entry) {
        ..=tag::STREAM_WITH_ACTIVITY => Version::REDIS_7_2,
        tag::HASH_WITH_DEADLINES | tag::HASH_TRIPLES => Version::REDIS_7_4,
        _ => Version::REDIS_8_8,
    }
}

/// `tag` is the [`tag_for`] the entry.
#[inline]
pub fn value(output: &mut Output<impl Write>, tag: u8, entry: &Entry) {
    match entry.kind() {
        Kind::String => output.string(Str::ref_cast(entry)),
        _ => collection(output, tag, entry),
    }
}

fn collection(output: &mut Output<impl Write>, tag: u8, entry: &Entry) {
    match tag {
        tag::LIST_OF_NODES => list(output, List::ref_cast(entry)),
        tag::SET => set(output, Set::ref_cast(entry)),
        tag::SORTED_SET => sorted_set(output, SortedSet::ref_cast(entry)),
        tag::HASH | tag::HASH_WITH_DEADLINES => hash(output, Hash::ref_cast(entry)),
        tag::ARRAY => array(output, Array::ref_cast(entry)),
        tag::STREAM_WITH_ACTIVITY | tag::STREAM_WITH_HAND_BACKS => {
            stream::write(output, tag, Stream::ref_cast(entry));
        }
        _ => {
            if let Some(earliest) = entry.part_deadline() {
                output.time(earliest);
            }
            output.string(entry.packed_bytes().expect("the other types are for packed values"));
        }
    }
}

fn list(output: &mut Output<impl Write>, list: &List) {
    output.count(list.nodes().len());
    for bytes in list.nodes() {
        if let Some(element) = lone_element(bytes) {
            output.number(node::ONE_ELEMENT);
            output.element(element);
            continue;
        }
        output.number(node::LISTPACK);
        match bytes {
            NodeBytes::Listpack(bytes) => output.string(bytes),
            NodeBytes::Compressed { lzf, size } => output.lzf(lzf, size),
        }
    }
}

fn lone_element(node: NodeBytes<'_>) -> Option<Element<'_>> {
    let NodeBytes::Listpack(bytes) = node else { return None };
    let listpack = Listpack::new(bytes);
    listpack.iter().next().filter(|_| bytes.len() > LONE_ELEMENT_NODE_BYTES && listpack.len() == 1)
}

fn set(output: &mut Output<impl Write>, set: &Set) {
    output.count(set.len());
    set.iter().for_each(|member| output.element(member));
}

/// Highest first, which is the order that Redis loads fastest.
fn sorted_set(output: &mut Output<impl Write>, set: &SortedSet) {
    output.count(set.len());
    for member in set.iter().rev() {
        output.element(member.name);
        output.raw(&member.score.number().to_le_bytes());
    }
}

/// If there are deadlines, each is one more than its distance from the earliest, and zero is none.
fn hash(output: &mut Output<impl Write>, hash: &Hash) {
    let earliest = hash.part_deadline().and_then(|_| hash.iter().filter_map(|field| field.deadline).min());
    if let Some(earliest) = earliest {
        output.time(earliest);
    }
    output.count(hash.len());
    for field in hash.iter() {
        if let Some(UnixMillis(earliest)) = earliest {
            output.number(field.deadline.map_or(0, |deadline| deadline.0.abs_diff(earliest) + 1));
        }
        output.element(field.name);
        output.element(field.value);
    }
}

/// Numbers go as text too, which is seldom longer than their eight bytes would be.
fn array(output: &mut Output<impl Write>, array: &Array) {
    output.count(array.count());
    let last_inserted = array.cursor().checked_sub(1);
    output.number(last_inserted.is_some().into());
    last_inserted.into_iter().for_each(|index| output.number(index));
    let mut scratch = Scratch::default();
    for (index, element) in array.range(0..INDEX_END) {
        output.number(index);
        output.number(cell::TEXT);
        output.string(element.text(&mut scratch));
    }
}
