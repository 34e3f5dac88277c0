//! Fingerprints of the data, the same as Redis's, for telling whether two servers hold the same.
//!
//! They tell whether a key or a field has a deadline, but not when, and leave out a stream's groups.

use std::fmt::Write as _;

use ref_cast::RefCast;
use sha1::{Digest as _, Sha1};

use crate::collections::{Digits, Element, End};
use crate::commands::prelude::*;
use crate::resp::FloatText;
use crate::value::array::{INDEX_END, Scratch};
use crate::value::stream::Id;
use crate::value::{Array, Entry, Hash, Kind, List, Set, SortedSet, Str, Stream};

/// Redis takes a step for each vacancy of an array, of which there can be 2^64. Past this many, the
/// indexes of the elements are used instead.
const VACANCIES_MAX: u64 = 1 << 20;

pub fn digest(call: &mut Call) -> Outcome {
    let mut all = Digest::default();
    for (index, database) in call.db.databases().filter(|(_, database)| !database.keys().is_empty()) {
        all.chain(&(index.number() as u32).to_be_bytes());
        for entry in database.keys().iter() {
            let mut key = Digest::default();
            key.chain(entry.key());
            key.value(entry);
            all.add(&key.0);
        }
    }
    call.reply.status(&all.hex());
    Ok(())
}

pub fn digest_value(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    for key in call.keys_from(2) {
        let mut digest = Digest::default();
        call.db.database().keys().get(key).inspect(|entry| digest.value(entry));
        call.reply.status(&digest.hex());
    }
    Ok(())
}

#[derive(Default)]
struct Digest([u8; 20]);

impl Digest {
    /// For parts whose order does not matter.
    fn add(&mut self, bytes: &[u8]) {
        self.0.iter_mut().zip(Sha1::digest(bytes)).for_each(|(own, other)| *own ^= other);
    }

    /// For parts whose order matters.
    fn chain(&mut self, bytes: &[u8]) {
        self.add(bytes);
        self.0 = Sha1::digest(self.0).into();
    }

    fn chain_element(&mut self, element: Element) {
        self.chain(element.text(&mut Digits::new()));
    }

    fn of_pair(pair: [Element; 2]) -> Self {
        let mut digest = Self::default();
        pair.into_iter().for_each(|element| digest.chain_element(element));
        digest
    }

    fn hex(&self) -> String {
        let mut text = String::new();
        self.0.iter().for_each(|byte| write!(text, "{byte:02x}").expect("a string takes every write"));
        text
    }

    fn value(&mut self, entry: &Entry) {
        // Redis's numbers for the kinds. 5 is a module's.
        self.chain(&[0u32, 1, 2, 3, 4, 6, 7][entry.kind() as usize].to_be_bytes());
        match entry.kind() {
            Kind::String => self.chain(Str::ref_cast(entry)),
            Kind::List => {
                let list = List::ref_cast(entry);
                list.for_each(0..list.len(), End::Front, |element| self.chain_element(element));
            }
            Kind::Set => {
                Set::ref_cast(entry).iter().for_each(|member| self.add(member.text(&mut Digits::new())))
            }
            Kind::SortedSet => self.sorted_set(SortedSet::ref_cast(entry)),
            Kind::Hash => self.hash(Hash::ref_cast(entry)),
            Kind::Stream => self.stream(Stream::ref_cast(entry)),
            Kind::Array => self.array(Array::ref_cast(entry)),
        }
        if entry.deadline().is_some() {
            self.add(b"!!expire!!");
        }
    }

    fn sorted_set(&mut self, set: &SortedSet) {
        for member in set.iter() {
            let score = FloatText::shortest(member.score.number());
            self.add(&Self::of_pair([member.name, Element::Bytes(&score)]).0);
        }
    }

    fn hash(&mut self, hash: &Hash) {
        for field in hash.iter() {
            let mut digest = Self::of_pair([field.name, field.value]);
            if field.deadline.is_some() {
                digest.add(b"!!hexpire!!");
            }
            self.add(&digest.0);
        }
    }

    fn stream(&mut self, stream: &Stream) {
        for record in stream.log.range(Id::ZERO..=Id::MAX) {
            self.chain(format!("{}.{}", record.id.millis, record.id.sequence).as_bytes());
            record.fields.flatten().for_each(|element| self.chain_element(element));
        }
    }

    fn array(&mut self, array: &Array) {
        let is_walked = array.end() - array.count() as u64 <= VACANCIES_MAX;
        let (mut next, mut scratch) = (0, Scratch::default());
        for (index, cell) in array.range(0..INDEX_END) {
            if is_walked {
                (next..index).for_each(|_| self.chain(b"(null)"));
            } else {
                self.chain(&index.to_be_bytes());
            }
            self.chain(cell.text(&mut scratch));
            next = index + 1;
        }
    }
}
