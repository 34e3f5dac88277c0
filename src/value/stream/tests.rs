use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::sys::UnixMillis;

type Pairs = Vec<[Vec<u8>; 2]>;

const CONSUMERS: [&[u8]; 2] = [b"ann", b"bob"];

/// A stream with one group, beside plain collections that should say the same.
struct Trial {
    rng: SmallRng,
    stream: Parts,
    limit: NodeLimit,
    entries: BTreeMap<Id, Pairs>,
    /// In the order of their latest change.
    pending: Vec<(Id, Option<&'static [u8]>, Delivery)>,
}

impl Trial {
    fn new(seed: u64, limit: NodeLimit) -> Self {
        let (rng, mut stream) = (SmallRng::seed_from_u64(seed), Parts::default());
        stream.groups.insert(Name::from(&b"group"[..]), Group::default());
        Self { rng, stream, limit, entries: BTreeMap::new(), pending: Vec::new() }
    }

    fn group(&mut self) -> &mut Group {
        self.stream.group_mut(b"group").unwrap().0
    }

    fn some_id(&mut self) -> Id {
        let index = self.rng.random_range(0..=self.entries.len());
        let id = self.entries.keys().nth(index).copied().unwrap_or_default();
        if self.rng.random_ratio(1, 8) { id.next().unwrap() } else { id }
    }

    fn add(&mut self) {
        let rng = &mut self.rng;
        let pairs: Pairs = (0..rng.random_range(1..3))
            .map(|_| [rng.random_range(7..9).to_string().into(), vec![b'1'; rng.random_range(0..70)]])
            .collect();
        let borrowed: Vec<_> = pairs.iter().map(|[name, value]| [&name[..], &value[..]]).collect();
        let millis = self.stream.log.last_id.millis + rng.random_range(1..5000);
        let wanted =
            [NewId::Generated, NewId::Within { millis }, NewId::Exactly(Id::new(millis, rng.random()))];
        let id = self.stream.log.add(wanted[rng.random_range(0..3)], &borrowed, UnixMillis(9), self.limit);
        assert!(self.entries.insert(id.unwrap(), pairs).is_none());
    }

    fn some_references(&mut self) -> References {
        [References::Keep, References::Delete, References::Respect][self.rng.random_range(0..3)]
    }

    fn delete_from_model(&mut self, id: Id, references: References) -> bool {
        let is_needed = id > self.group().last_id || self.pending.iter().any(|pending| pending.0 == id);
        if references == References::Delete {
            self.pending.retain(|pending| pending.0 != id);
        }
        !(references == References::Respect && is_needed) && self.entries.remove(&id).is_some()
    }

    fn delete(&mut self) {
        let (id, references) = (self.some_id(), self.some_references());
        let expected = self.delete_from_model(id, references);
        assert_eq!(self.stream.delete(id, references) == Deletion::Done, expected);
    }

    /// Whatever a trim does, an exact one to the id that it reports would do too.
    fn trim(&mut self) {
        let (min_id, max_len) = (self.some_id(), self.rng.random_range(0..200));
        let trim = Trim {
            threshold: if self.rng.random() { Threshold::MinId(min_id) } else { Threshold::MaxLen(max_len) },
            precision: if self.rng.random() {
                Precision::Exact
            } else {
                Precision::Approximate { limit: 20 }
            },
            references: self.some_references(),
        };
        let (old_len, Trimmed { count, reached }) = (self.entries.len(), self.stream.trim(trim));
        let due: Vec<Id> = self.entries.range(..reached).map(|(&id, _)| id).collect();
        assert_eq!(due.into_iter().filter(|&id| self.delete_from_model(id, trim.references)).count(), count);
        let most = match trim.threshold {
            Threshold::MaxLen(max_len) => old_len.saturating_sub(max_len),
            Threshold::MinId(min_id) => self.entries.range(..min_id).count() + count,
        };
        let is_thorough = trim.precision == Precision::Exact && trim.references != References::Respect;
        assert!(count == most || count < most && !is_thorough);
    }

    fn change_group(&mut self) {
        let (id, consumer) = (self.some_id(), CONSUMERS[self.rng.random_range(0..2)]);
        let delivery = Delivery { time: UnixMillis(self.rng.random_range(0..9)), count: 3 };
        let was_pending = self.pending.extract_if(.., |pending| pending.0 == id).count() == 1;
        assert_eq!(self.group().pending().contains_key(&id), was_pending);
        match self.rng.random_range(0..20) {
            0..10 => {
                self.group().add_consumer(consumer, delivery.time);
                self.group().assign(id, consumer, delivery);
                self.group().last_id = id;
                self.pending.push((id, Some(consumer), delivery));
            }
            10..13 => {
                self.group().hand_back(id, delivery.count);
                self.pending.push((id, None, Delivery { time: UnixMillis(0), ..delivery }));
            }
            13..19 => assert_eq!(self.group().acknowledge(id), was_pending),
            _ => {
                self.group().acknowledge(id);
                let owned = self.pending.extract_if(.., |pending| pending.1 == Some(consumer)).count();
                assert_eq!(self.group().remove_consumer(consumer).unwrap_or(0), owned);
            }
        }
    }

    fn compare(&mut self) {
        self.stream.verify();
        let ids = self.some_id()..=self.some_id();
        let owned =
            |record: Record| (record.id, record.fields.map(|pair| pair.map(|it| it.to_vec())).collect());
        let mut expected: Vec<(Id, Pairs)> = self.entries.clone().into_iter().collect();
        assert_eq!(self.stream.log.len(), expected.len());
        expected.retain(|(id, _)| ids.contains(id));
        assert_eq!(self.stream.log.range(ids.clone()).map(owned).collect::<Vec<_>>(), expected);
        expected.reverse();
        assert_eq!(self.stream.log.range_backwards(ids).map(owned).collect::<Vec<_>>(), expected);

        // The first look sorts them, and all later changes must keep that order.
        if self.stream.log.entries_added < 100 {
            return;
        }
        let mut expected = self.pending.clone();
        expected.sort_by_key(|(_, owner, delivery)| (owner.is_some(), delivery.time));
        let queue =
            self.group().queue().map(|(id, pending)| (id, pending.owner.as_deref(), pending.delivery));
        assert_eq!(queue.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn agrees_with_plain_collections() {
    for (seed, (bytes, entries)) in (0..).zip([(4096, 100), (300, 0), (0, 3), (0, 0)]) {
        let mut trial = Trial::new(seed, NodeLimit::from_settings(bytes, entries));
        for _ in 0..1500 {
            match trial.rng.random_range(0..100) {
                0..55 => trial.add(),
                55..68 => trial.delete(),
                68..70 => trial.trim(),
                _ => trial.change_group(),
            }
            trial.compare();
        }
    }
}

#[test]
fn a_node_has_the_bytes_of_a_snapshot() {
    let (mut log, limit) = (Log::default(), NodeLimit::from_settings(4096, 100));
    for (id, pair) in [((5, 1), [b"f", b"a"]), ((6, 0), [b"f", b"7"]), ((6, 1), [b"g", b"b"])] {
        log.add(NewId::Exactly(Id::new(id.0, id.1)), &[[pair[0], pair[1]]], UnixMillis(0), limit).unwrap();
    }
    log.delete(Id::new(6, 0));
    let header = b"\x38\0\0\0\x16\0\x02\x01\x01\x01\x01\x01\x81f\x02\0\x01";
    let records: [&[u8]; 3] = [
        b"\x02\x01\0\x01\0\x01\x81a\x02\x04\x01",
        b"\x03\x01\x01\x01\xdf\xff\x02\x07\x01\x04\x01",
        b"\0\x01\x01\x01\0\x01\x01\x01\x81g\x02\x81b\x02\x06\x01",
    ];
    let expected = [&header[..], &records.concat(), b"\xff"].concat();
    assert_eq!(log.nodes().collect::<Vec<_>>(), [(Id::new(5, 1), &expected[..])]);
}

#[test]
fn records_go_by_age_and_by_number() {
    let mut producers = Producers::default();
    producers.set_retention(Retention { seconds: 1, records_per_producer: 2 });
    for (producer, message, millis) in [("p", "a", 10), ("p", "b", 20), ("q", "a", 30), ("p", "c", 40)] {
        producers.record(producer.as_bytes(), message.as_bytes(), Id::new(millis, 0));
    }
    let mut left_at = |now: i64| {
        while producers.deadline().is_some_and(|deadline| deadline.0 < now) {
            producers.expire_some(UnixMillis(now));
        }
        producers.verify();
        producers.iter().flat_map(|(_, records)| records).map(|(_, id)| id.millis).collect::<Vec<_>>()
    };
    assert_eq!(left_at(1019), [20, 40, 30]);
    assert_eq!(left_at(1020), [40, 30]);
    assert_eq!(left_at(1039), [40]);
    assert_eq!(left_at(1040), [0; 0]);
    assert_eq!(producers.deadline(), None);
}
