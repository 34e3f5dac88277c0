//! Bytes that only other writers make. The integration tests cover what Kermes writes.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::format::{new_crc, opcode, tag};
use super::write::Output;
use super::*;
use crate::collections::{Element, End, Hasher, Key, Listpack};
use crate::value::stream::Id;
use crate::value::{Entry, Hash, Kind, List, Set, SortedSet, Stream, Tuning, Typed, Value};

const PLAIN: Options = Options { compress: false, checksum: true };

fn tuning() -> Tuning {
    Tuning::new(&Config::default(), Hasher::new(&mut SmallRng::seed_from_u64(1)))
}

fn string(bytes: &[u8]) -> Vec<u8> {
    let mut written = Vec::new();
    let mut output = Output::new(&mut written, PLAIN);
    output.string(bytes);
    output.finish().unwrap();
    written[..written.len() - 8].into()
}

fn listpack(words: &str) -> Vec<u8> {
    let mut listpack = Listpack::default();
    listpack.append(words.split_whitespace().map(|word| Element::Bytes(word.as_bytes())));
    string(listpack.as_bytes())
}

/// Each entry is given as its head and text.
fn ziplist(entries: &[&[u8]]) -> Vec<u8> {
    let (mut body, mut previous) = (Vec::new(), 0);
    for entry in entries {
        body.extend([&[previous][..], entry].concat());
        previous = entry.len() as u8 + 1;
    }
    let sizes = [11 + body.len() as u32, 10 + body.len() as u32 - u32::from(previous)].map(u32::to_le_bytes);
    string(&[sizes.as_flattened(), &[entries.len() as u8, 0], &body, &[255]].concat())
}

fn body(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    [&[tag][..], &parts.concat()].concat()
}

fn restore_as(version: u8, body: &[u8]) -> Result<Entry, Cause> {
    Payload::open(&[body, &[version], &[0; 9]].concat(), Checksum::Verify)?.restore(b"key", &tuning())
}

fn show(entry: &Entry) -> String {
    let mut words = vec![entry.encoding().to_owned()];
    let mut push = |element: Element| words.push(element.to_vec().escape_ascii().to_string());
    match entry.kind() {
        Kind::List => entry.typed::<List>().unwrap().for_each(0..entry.size(), End::Front, push),
        Kind::Set => entry.typed::<Set>().unwrap().iter().for_each(push),
        Kind::Hash => {
            for field in entry.typed::<Hash>().unwrap().iter() {
                let deadline = field.deadline.map(|deadline| Element::Integer(deadline.0));
                [field.name, field.value].into_iter().chain(deadline).for_each(&mut push);
            }
        }
        Kind::SortedSet => {
            entry.packed_bytes().into_iter().flat_map(|bytes| Listpack::new(bytes).iter()).for_each(push)
        }
        Kind::Stream => {
            let records = entry.typed::<Stream>().unwrap().log.range(Id::ZERO..=Id::MAX);
            records.flat_map(|record| record.fields.flatten()).for_each(push);
        }
        Kind::String | Kind::Array => {}
    }
    words.join(" ")
}

/// A stream of the first layout with one node at 1-0, and then its length, its last id and its groups.
fn old_stream(node: &str, rest: &[u8]) -> Vec<u8> {
    body(tag::STREAM, &[&[1], &string(&Id::new(1, 0).to_be_bytes()), &listpack(node), rest])
}

const ONE_RECORD: &str = "1 0 1 f 0  2 0 0 v 4";

fn old_values() -> Vec<(Vec<u8>, &'static str)> {
    let numbers: &[&[u8]] = &[
        b"\xf1",
        b"\xfe\xff",
        b"\xc0\0\x80",
        b"\xf0\xfe\xff\xff",
        b"\xd0\0\0\0\x01",
        b"\xe0\0\0\0\0\x01\0\0\0",
    ];
    vec![
        (body(tag::LIST, &[b"\x02\x01a\xc0\x07"]), "listpack a 7"),
        (body(tag::LIST_ZIPLIST, &[&ziplist(numbers)]), "quicklist 0 -1 -32768 -2 16777216 4294967296"),
        (
            body(
                tag::LIST_OF_ZIPLISTS,
                &[&[3], &ziplist(&[b"\x40\x01a"]), &ziplist(&[]), &ziplist(&[b"\x80\0\0\0\x01b"])],
            ),
            "quicklist a b",
        ),
        (body(tag::SET, &[b"\x02\x012\x011"]), "intset 1 2"),
        (body(tag::SET, &[b"\x02\x012\x01a"]), "listpack 2 a"),
        (
            body(tag::SORTED_SET_TEXT_SCORES, &[b"\x03\x01a\xfe\x01b\x031.5\x01c\xff"]),
            "listpack c -inf b 1.5 a inf",
        ),
        (
            body(tag::SORTED_SET_ZIPLIST, &[&ziplist(&[b"\x01a", b"\x130.10000000000000001"])]),
            "listpack a 0.1",
        ),
        (
            body(tag::SORTED_SET_LISTPACK, &[&listpack("a -0 b 1.0 c 0x10 d 9007199254740993")]),
            "listpack a 0 b 1 c 16 d 9007199254740992",
        ),
        (
            body(tag::HASH_ZIPMAP, &[&string(b"\x02\x01a\x01\x02x..\xfe\x01\0\0\0b\x01\0y\xff")]),
            "listpack a x b y",
        ),
        (body(tag::HASH_ZIPLIST, &[&ziplist(&[b"\x01a", b"\xf2"])]), "listpack a 1"),
        (body(tag::DRAFT_HASH_WITH_DEADLINES, &[b"\x02\0\x01a\x01x\x09\x01b\x01y"]), "listpackex b y 9 a x"),
        (body(tag::DRAFT_HASH_TRIPLES, &[&listpack("b y 9 a x 0")]), "listpackex b y 9 a x"),
        (old_stream(ONE_RECORD, b"\x01\x01\0\x01\x01g\x01\0\0\0"), "stream f v"),
    ]
}

#[test]
fn old_encodings_load_as_todays() {
    for (body, expected) in old_values() {
        assert_eq!(show(&restore_as(9, &body).unwrap()), expected);
    }
}

#[test]
fn valkey_has_its_own_layout_for_the_deadlines_of_fields() {
    let fields: &[&[u8]] =
        &[b"\x02\x01a\x01x", &(-1i64).to_le_bytes(), b"\x01b\x01y", &i64::MAX.to_le_bytes()];
    let hash = restore_as(80, &body(tag::DRAFT_HASH_WITH_DEADLINES, fields)).unwrap();
    assert_eq!(show(&hash), format!("listpackex b y {} a x", Hash::DEADLINE_MAX.0));
}

#[test]
fn damaged_old_encodings_are_refused_or_load_as_sound_values() {
    let mut rng = SmallRng::seed_from_u64(1);
    for (body, _) in old_values().iter().cycle().take(50_000) {
        let mut damaged = body.clone();
        for _ in 0..rng.random_range(1..3) {
            damaged[rng.random_range(0..body.len())] ^= rng.random::<u8>() >> rng.random_range(0..8);
        }
        if let Ok(entry) = restore_as(9, &damaged) {
            let again = Payload::open(&dump_value(&entry, PLAIN), Checksum::Verify)
                .unwrap()
                .restore(b"key", &tuning());
            assert!(show(&again.unwrap()).split(' ').skip(1).eq(show(&entry).split(' ').skip(1)));
        }
    }
}

#[test]
fn what_no_command_could_have_made_is_refused() {
    let (huge, nan, id) = (b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff", f64::NAN.to_le_bytes(), [1; 16]);
    for (body, expected) in [
        (body(tag::STRING, &[huge, b"abc"]), "the data ends too early"),
        (body(tag::SET, &[huge, b"\x01a"]), "the data ends too early"),
        (body(tag::STRING, &[b"\xc3\x02", huge, b"\0a"]), "a compressed string is damaged"),
        (body(tag::SET, &[b"\x02\x011\xc0\x01"]), "a set is damaged"),
        (body(tag::SET_LISTPACK, &[&listpack("a b a")]), "a set is damaged"),
        (body(tag::HASH, &[b"\x02\x01a\x01x\x01a\x01y"]), "a hash is damaged"),
        (body(tag::HASH_LISTPACK, &[&listpack("a x b")]), "a hash is damaged"),
        (body(tag::HASH_TRIPLES, &[&[0; 8], &listpack("a x 0 b y 9")]), "a hash is damaged"),
        (body(tag::SORTED_SET, &[b"\x01\x01a", &nan]), "a score is damaged"),
        (body(tag::SORTED_SET, &[b"\x02\x01a", &[0; 8], b"\x01a", &[1; 8]]), "a sorted set is damaged"),
        (body(tag::SORTED_SET_LISTPACK, &[&listpack("a nan")]), "a sorted set is damaged"),
        (body(tag::SORTED_SET_LISTPACK, &[&listpack("b 1 a 1")]), "a sorted set is damaged"),
        (body(tag::ARRAY, &[b"\x02\0\x05\0\x01a\x05\0\x01b"]), "an index of an array is damaged"),
        (old_stream("2 0 1 f 0  2 0 0 v 4", b"\x02\x01\0\0"), "a node of a stream is damaged"),
        (old_stream("2 0 1 f 0  2 0 0 v 4  2 0 0 w 4", b"\x02\x01\0\0"), "a node of a stream is damaged"),
        (old_stream(ONE_RECORD, b"\x02\x01\0\0"), "the length of a stream is damaged"),
        (old_stream(ONE_RECORD, b"\x01\0\x09\0"), "the last id of a stream is damaged"),
        (
            old_stream(ONE_RECORD, &[&b"\x01\x01\0\x01\x01g\x01\0\x01"[..], &id, &[0; 10]].concat()),
            "the pending list of a consumer group is damaged",
        ),
        (
            body(tag::MODULE, &[b"\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"]),
            "the data belongs to the module type 'ReJSON-RL', and Kermes has no modules",
        ),
    ] {
        assert_eq!(restore_as(14, &body).err().map(|cause| cause.to_string()).as_deref(), Some(expected));
    }
}

#[test]
fn large_collections_are_rebuilt_sound_at_every_shape() {
    let tuning = tuning();
    for len in [129, 1920, 1921, 62 * 62, 62 * 62 + 1, 20_000] {
        let mut set = SortedSet::new(b"key");
        for number in 0..len {
            set.update(Key::new(format!("member:{number}").as_bytes()), &tuning, |_| {
                Some(f64::from(number % 7))
            });
        }
        let payload = dump_value(&set.into(), PLAIN);
        let mut entry = Payload::open(&payload, Checksum::Verify).unwrap().restore(b"key", &tuning).unwrap();
        assert_eq!(dump_value(&entry, PLAIN), payload);
        let set: &mut SortedSet = ref_cast::RefCast::ref_cast_mut(&mut entry);
        while !set.is_empty() {
            set.verify();
            set.update(Key::new(b"new"), &tuning, |_| Some(3.0));
            set.remove_range(set.len() / 3..set.len());
        }
    }
}

fn keys_of(file: &[u8]) -> Result<Vec<(u64, Option<i64>)>, ReadError> {
    let (mut reader, mut keys) = (Reader::new(file, &tuning())?, Vec::new());
    while let Some(item) = reader.next_item()? {
        if let Item::Key { db, entry, .. } = item {
            keys.push((db, entry.deadline().map(|deadline| deadline.0)));
        }
    }
    Ok(keys)
}

#[test]
fn a_file_is_read_to_its_checksum_and_no_damage_passes() {
    let empty_set = [opcode::DEADLINE_SECONDS, 1, 0, 0, 0, tag::SET, 1, b'a', 0];
    let strings = b"\0\x01b\x01x\xfe\x03\xfd\x02\0\0\0\0\x01c\x01y\xff";
    let mut file = [&b"REDIS0009"[..], &empty_set, strings].concat();
    let mut crc = new_crc();
    crc.update(&file);
    file.extend(crc.finalize().to_le_bytes());
    assert_eq!(keys_of(&file).unwrap(), [(0, None), (3, Some(2000))]);
    for at in 0..file.len() {
        assert!(matches!(keys_of(&file[..at]).unwrap_err().cause, Cause::Truncated));
        let mut damaged = file.clone();
        damaged[at] ^= 0x40;
        assert!(keys_of(&damaged).is_err());
    }
    assert_eq!(
        keys_of(b"REDIS0015").unwrap_err().to_string(),
        "RDB version 15 is not one that this release reads (at byte 0)"
    );
}

#[test]
fn the_checksum_is_the_one_that_redis_computes() {
    let mut crc = new_crc();
    crc.update(b"123456789");
    assert_eq!(crc.finalize(), 0xe9c6_d914_c4b8_d9ca);
}

#[test]
fn functions_come_back_from_their_payload() {
    let sources = vec![b"first".repeat(100), b"second".to_vec()];
    let mut payload = dump_functions(&sources, Options { compress: true, ..PLAIN });
    assert_eq!(restore_functions(&payload).unwrap(), sources);
    payload[5] ^= 1;
    assert!(matches!(restore_functions(&payload).unwrap_err().cause, Cause::Checksum));
}

#[test]
fn a_failed_write_is_reported() {
    let mut room = [0; 100];
    let mut output = Output::new(&mut room[..], PLAIN);
    output.string(&[7; 1 << 20]);
    assert!(output.finish().is_err());
}
