use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Integers around the edge of every width.
pub fn integer() -> impl Strategy<Value = i64> {
    (0..64u32, -2..2i64, any::<bool>()).prop_map(|(bits, offset, negative)| {
        let edge = 1i64 << bits;
        if negative { edge.wrapping_neg() } else { edge }.wrapping_add(offset)
    })
}

/// Text of every encoding, which often repeats or differs only at its start.
pub fn text() -> impl Strategy<Value = Vec<u8>> {
    let lens = prop_oneof![8 => 0..12usize, 2 => 61..65usize, 2 => 123..128usize, 1 => 4093..4097usize];
    prop_oneof![
        integer().prop_map(|number| number.to_string().into_bytes()),
        vec(b'0'..b'3', 0..3),
        (0..3u8, lens).prop_map(|(first, len)| [vec![first], vec![0xff; len]].concat()),
    ]
}

pub fn end() -> impl Strategy<Value = End> {
    prop_oneof![Just(End::Front), Just(End::Back)]
}

/// Two indexes as a range within `0..len`.
pub fn between(one: Index, other: Index, len: usize) -> Range<usize> {
    let (one, other) = (one.index(len + 1), other.index(len + 1));
    one.min(other)..one.max(other)
}

pub fn remove_from_model(model: &mut Vec<Vec<u8>>, needle: &[u8], from: End, limit: usize) -> usize {
    let mut indexes: Vec<_> = (0..model.len()).filter(|&index| model[index] == needle).collect();
    let kept = indexes.len().saturating_sub(limit);
    match from {
        End::Front => indexes.truncate(limit),
        End::Back => drop(indexes.drain(..kept)),
    }
    indexes.iter().rev().map(|&index| model.remove(index)).count()
}

fn elements(texts: &[Vec<u8>]) -> impl DoubleEndedIterator<Item = Element<'_>> + Clone {
    texts.iter().map(|text| Element::Bytes(text))
}

fn pack(texts: &[Vec<u8>]) -> Listpack {
    let mut listpack = Listpack::default();
    listpack.append(elements(texts));
    listpack
}

fn framed(count: u16, entries: &[u8]) -> Vec<u8> {
    let size = (EMPTY.len() + entries.len()) as u32;
    [&size.to_le_bytes()[..], &count.to_le_bytes(), entries, &[TERMINATOR]].concat()
}

#[derive(Clone, Debug)]
enum Edit {
    Insert(Index, Vec<Vec<u8>>),
    Splice(Index, Index, Vec<Vec<u8>>),
    Replace(Index, Vec<u8>),
    Remove(Index, Index),
    Repeat(Index, Index),
    RemoveMatches(Index, End, usize),
    DropLength(usize),
}

fn edit() -> impl Strategy<Value = Edit> {
    let index = any::<Index>;
    prop_oneof![
        4 => (index(), vec(text(), 0..6)).prop_map(|(at, texts)| Edit::Insert(at, texts)),
        1 => (index(), index(), vec(text(), 0..4)).prop_map(|(from, to, texts)| Edit::Splice(from, to, texts)),
        2 => (index(), text()).prop_map(|(at, text)| Edit::Replace(at, text)),
        1 => (index(), index()).prop_map(|(from, to)| Edit::Remove(from, to)),
        1 => (index(), index()).prop_map(|(from, to)| Edit::Repeat(from, to)),
        2 => (index(), end(), 0..4usize).prop_map(|(at, from, limit)| Edit::RemoveMatches(at, from, limit)),
        1 => (0..4usize).prop_map(Edit::DropLength),
    ]
}

fn apply(edit: Edit, listpack: &mut Listpack, model: &mut Vec<Vec<u8>>) {
    let len = model.len();
    match edit {
        Edit::Insert(at, texts) => {
            let at = at.index(len + 1);
            listpack.insert(listpack.seek(at), elements(&texts));
            model.splice(at..at, texts);
        }
        Edit::Splice(from, to, texts) => {
            let range = between(from, to, len);
            assert_eq!(listpack.splice(listpack.span(range.clone()), elements(&texts)), range.len());
            model.splice(range, texts);
        }
        Edit::Replace(at, text) if len > 0 => {
            listpack.replace(listpack.seek(at.index(len)), Element::Bytes(&text));
            model[at.index(len)] = text;
        }
        Edit::Remove(from, to) => {
            let range = between(from, to, len);
            listpack.remove(listpack.seek(range.start), range.len());
            model.drain(range);
        }
        Edit::Repeat(from, to) => {
            let (source, range) = (listpack.clone(), between(from, to, len));
            listpack.append_from(source.view(), source.span(range.clone()));
            model.extend_from_within(range);
        }
        Edit::RemoveMatches(at, from, limit) if len > 0 => {
            let needle = at.get(model).clone();
            let removed = listpack.remove_matches(&needle, from, limit);
            assert_eq!(removed, remove_from_model(model, &needle, from, limit));
        }
        Edit::DropLength(unwanted) => {
            model.retain(|text| text.len() != unwanted);
            assert_eq!(listpack.retain(|[element]| element.to_vec().len() != unwanted), len - model.len());
        }
        Edit::Replace(..) | Edit::RemoveMatches(..) => {}
    }
}

fn check_groups<const N: usize>(texts: &[Vec<u8>], absent: &[u8]) {
    let model = texts.as_chunks::<N>().0;
    let listpack = pack(model.as_flattened());
    let groups: Vec<_> = listpack.view().iter().groups::<N>().collect();
    assert!(groups.iter().map(|(_, group)| group.map(Element::to_vec)).eq(model.iter().cloned()));
    assert!(listpack.view().iter().groups::<N>().rev().eq(groups.iter().copied().rev()));
    for needle in texts.iter().map(Vec::as_slice).chain([absent]) {
        let mut places = groups.iter().filter(|(_, group)| group[0] == Element::Bytes(needle));
        match listpack.find::<N>(needle) {
            Some(found) => assert!(places.any(|(position, _)| *position == found)),
            None => assert_eq!(places.next(), None),
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn edits_match_a_vector(edits in vec(edit(), 0..40)) {
        let (mut listpack, mut model) = (Listpack::default(), Vec::new());
        for edit in edits {
            apply(edit, &mut listpack, &mut model);
            listpack.verify();
            assert_eq!(listpack.len(), model.len());
            assert_eq!(listpack.as_bytes().len(), EMPTY.len() + elements(&model).map(encoded_size).sum::<usize>());
            assert!(listpack.view().iter().eq(elements(&model)));
            assert!(listpack.view().iter().rev().eq(elements(&model).rev()));
        }
    }

    #[test]
    fn find_sees_only_the_first_of_each_group(texts in vec(text(), 0..40), absent in text()) {
        check_groups::<1>(&texts, &absent);
        check_groups::<2>(&texts, &absent);
        check_groups::<3>(&texts, &absent);
    }

    #[test]
    fn damaged_bytes_are_refused_or_readable(texts in vec(text(), 0..5), damage in vec(any::<(Index, u8)>(), 50)) {
        let bytes = pack(&texts).into_inner();
        for (at, byte) in damage {
            let at = at.index(bytes.len());
            let mut changed = bytes.clone();
            changed[at] = byte;
            let cut = framed(MANY, &bytes[HEADER..at.max(HEADER)]);
            for listpack in [changed, cut].into_iter().filter_map(Listpack::validate) {
                listpack.verify();
                assert_eq!(listpack.view().iter().rev().fold(0, |count, _| count + 1), listpack.len());
            }
            assert!(Listpack::validate(bytes[..at].to_vec()).is_none());
        }
    }
}

#[test]
fn the_bytes_are_those_that_redis_dumps() {
    let texts = ["", "a", "127", "-1", "4096", "-32769", "8388608", "2147483648", "007"];
    let dumped = b"\x2f\0\0\0\x09\0\x80\x01\x81\x61\x02\x7f\x01\xdf\xff\x02\xf1\0\x10\x03\xf2\xff\x7f\xff\x04\xf3\0\0\x80\0\x05\xf4\0\0\0\x80\0\0\0\0\x09\x83\x30\x30\x37\x04\xff";
    assert_eq!(pack(&texts.map(Vec::from)).as_bytes(), dumped);
}

#[test]
fn trailers_grow_at_each_seventh_bit() {
    for (len, size) in [(125, 128), (126, 130), (16_378, 16_385), (16_379, 16_387), (2_097_147, 2_097_156)] {
        let texts = [vec![b'x'; len]];
        let listpack = pack(&texts);
        assert_eq!(listpack.as_bytes().len(), EMPTY.len() + size);
        assert!(listpack.view().iter().rev().eq(elements(&texts)));
        assert_eq!(listpack.find::<1>(&texts[0]), Some(listpack.start()));
    }
}

#[test]
fn counts_pass_65535_and_come_back() {
    let mut listpack = Listpack::default();
    listpack.append((0..70_000).map(Element::Integer));
    assert_eq!(listpack.len(), 70_000);
    assert!(listpack.view().range(listpack.span(69_000..69_002)).eq([69_000, 69_001].map(Element::Integer)));
    listpack.replace(listpack.start(), Element::Bytes(b"first"));
    for (removed, left) in [(4_465, 65_535), (1, 65_534)] {
        listpack.remove(listpack.start(), removed);
        listpack.verify();
        assert_eq!(listpack.len(), left);
    }
}

#[test]
fn longer_forms_are_rewritten() {
    let padded = [&b"\xf0\xfa\x3f\0\0"[..], &[b'x'; 16_378], b"\0\xff\xff"].concat();
    for (bytes, text) in [
        (framed(1, b"\xf1\x07\0\x03"), &b"7"[..]),
        (framed(1, b"\x817\x02"), b"7"),
        (framed(1, b"\xe0\x01a\x03"), b"a"),
        (framed(MANY, b"\x07\x01"), b"7"),
        (framed(1, &padded), &[b'x'; 16_378]),
    ] {
        assert_eq!(Listpack::validate(bytes).unwrap().as_bytes(), pack(&[text.to_vec()]).as_bytes());
    }
}

#[test]
fn malformed_entries_are_refused() {
    for entries in [
        &b""[..],
        b"\x07",
        b"\x07\x02",
        b"\x07\x01\x07\x01",
        b"\xf5\x01",
        b"\xff\x01",
        b"\xf0\xff\xff\xff\xff",
    ] {
        assert!(Listpack::validate(framed(1, entries)).is_none(), "{entries:?}");
    }
}
