use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::collections::listpack::tests::{between, end, remove_from_model, seeded, text};

#[derive(Clone, Debug)]
enum Edit {
    Push(End, Vec<Vec<u8>>),
    Pop(End),
    Insert(Index, End, Vec<u8>),
    Set(Index, Vec<u8>),
    RemoveRange(Index, Index),
    RemoveMatches(Index, End, usize),
}

fn edit() -> impl Strategy<Value = Edit> {
    let index = any::<Index>;
    prop_oneof![
        4 => (end(), vec(text(), 1..8)).prop_map(|(end, texts)| Edit::Push(end, texts)),
        3 => end().prop_map(Edit::Pop),
        6 => (index(), end(), text()).prop_map(|(at, side, text)| Edit::Insert(at, side, text)),
        2 => (index(), text()).prop_map(|(at, text)| Edit::Set(at, text)),
        1 => (index(), index()).prop_map(|(from, to)| Edit::RemoveRange(from, to)),
        2 => (index(), end(), 0..5usize).prop_map(|(at, from, limit)| Edit::RemoveMatches(at, from, limit)),
    ]
}

fn packing() -> impl Strategy<Value = Packing> {
    let limit =
        prop_oneof![(1..6usize).prop_map(NodeLimit::Entries), (60..500usize).prop_map(NodeLimit::Bytes)];
    (limit, 0..4usize).prop_map(|(limit, compress_depth)| Packing { limit, compress_depth })
}

fn apply(edit: Edit, list: &mut Quicklist, model: &mut Vec<Vec<u8>>, packing: Packing) {
    let len = model.len();
    match edit {
        Edit::Push(end, texts) => {
            for text in texts {
                list.push(end, &text, packing);
                model.insert(if end == End::Front { 0 } else { model.len() }, text);
            }
        }
        _ if len == 0 => list.pop(End::Front, packing),
        Edit::Pop(end) => {
            assert_eq!(
                list.peek(end).unwrap().to_vec(),
                model.remove(if end == End::Front { 0 } else { len - 1 })
            );
            list.pop(end, packing);
        }
        Edit::Insert(at, side, text) => {
            list.insert(at.index(len), side, &text, packing);
            model.insert(at.index(len) + usize::from(side == End::Back), text);
        }
        Edit::Set(at, text) => {
            list.set(at.index(len), &text, packing);
            *at.get_mut(model) = text;
        }
        Edit::RemoveRange(from, to) => {
            list.remove_range(between(from, to, len), packing);
            model.drain(between(from, to, len));
        }
        Edit::RemoveMatches(at, from, limit) => {
            let needle = model[at.index(len)].clone();
            let expected = remove_from_model(model, &needle, from, limit);
            assert_eq!(list.remove_matches(&needle, from, limit, packing), expected);
        }
    }
}

fn read(list: &Quicklist, indexes: Range<usize>, from: End) -> Vec<Vec<u8>> {
    let mut texts = Vec::new();
    list.find_map(indexes, from, |element| {
        texts.push(element.to_vec());
        None::<()>
    });
    texts
}

fn is_compressed(node: &Node) -> bool {
    matches!(node.bytes(), NodeBytes::Compressed { .. })
}

fn uncompressed(setting: i64) -> Packing {
    Packing { limit: NodeLimit::from_setting(setting), compress_depth: 0 }
}

fn list_of(count: usize, element: &[u8], packing: Packing) -> Quicklist {
    let mut list = Quicklist::default();
    (0..count).for_each(|_| list.push(End::Back, element, packing));
    list
}

fn node_lens(list: &Quicklist) -> Vec<usize> {
    list.nodes.iter().map(Node::len).collect()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn edits_match_a_vector(packing in packing(), steps in vec((edit(), any::<(Index, Index)>()), 0..80)) {
        let (mut list, mut model) = (Quicklist::default(), Vec::new());
        for (edit, (from, to)) in steps {
            apply(edit, &mut list, &mut model, packing);
            list.verify();
            let range = between(from, to, model.len());
            assert_eq!(read(&list.clone(), 0..list.len(), End::Front), model);
            assert_eq!(read(&list, range.clone(), End::Front), model[range.clone()]);
            assert!(read(&list, range.clone(), End::Back).iter().eq(model[range].iter().rev()));
            for (at, node) in list.nodes.iter().enumerate() {
                let mut expected = Node::new(Listpack::new(node.read().as_bytes().to_vec()));
                if (1..=list.depth_of(at)).contains(&packing.compress_depth) {
                    expected.compress();
                }
                assert_eq!(is_compressed(node), is_compressed(&expected));
                assert!(packing.limit.allows(node.len(), 0));
            }
        }
    }

    #[test]
    fn the_settings_may_change_between_edits(steps in vec((edit(), packing()), 0..80)) {
        let (mut list, mut model) = (Quicklist::default(), Vec::new());
        for (edit, packing) in steps {
            apply(edit, &mut list, &mut model, packing);
            list.verify();
        }
        assert_eq!(read(&list, 0..list.len(), End::Front), model);
    }
}

#[test]
fn nodes_fill_to_their_limit() {
    assert_eq!(node_lens(&list_of(100, &[b'x'; 100], uncompressed(-1))), [39, 39, 22]);
    assert_eq!(node_lens(&list_of(100, &[b'x'; 100], uncompressed(1000))), [79, 21]);
    assert_eq!(node_lens(&list_of(2, b"x", uncompressed(0))), [1, 1]);
    assert_eq!(NodeLimit::from_setting(i64::MIN), NodeLimit::Bytes(65_536));
}

#[test]
fn a_huge_element_gets_a_node_to_itself() {
    let packing = uncompressed(10);
    let mut list = list_of(5, b"x", packing);
    list.set(2, &[b'y'; 9000], packing);
    assert_eq!(node_lens(&list), [2, 1, 2]);
    assert!(list_of(1, &[b'y'; 9000], packing).as_listpack(packing.limit).is_none());
}

#[test]
fn replacing_does_not_grow_a_node_without_bound() {
    let packing = uncompressed(-2);
    let mut list = list_of(500, b"x", packing);
    (0..500).for_each(|index| list.set(index, &[b'y'; 4000], packing));
    assert!(list.nodes.iter().all(|node| node.size() < 140_000));
}

#[test]
fn the_halves_of_a_split_merge_with_small_neighbours() {
    let packing = uncompressed(4);
    let mut list = list_of(5, b"x", packing);
    list.push(End::Front, b"x", packing);
    list.insert(2, End::Back, b"y", packing);
    assert_eq!(node_lens(&list), [3, 4]);
}

#[test]
fn a_listpack_goes_in_and_comes_out() {
    let (packing, mut listpack, mut list) = (uncompressed(4), Listpack::default(), Quicklist::default());
    listpack.append([1, 2, 3].map(Element::Integer));
    list.push_node(Listpack::default(), packing);
    list.push_node(listpack.clone(), packing);
    assert_eq!(list.as_listpack(packing.limit).unwrap().as_bytes(), listpack.as_bytes());
    assert!(list.as_listpack(packing.limit.halved()).is_none());
    list.push_node(listpack, packing);
    assert!(list.as_listpack(packing.limit).is_none());
    assert_eq!(list.find_map(0..6, End::Back, |element| element.integer().filter(|&n| n < 3)), Some(2));
}

#[test]
fn pushes_at_alternate_ends_seldom_move_the_other_elements() {
    let packing = uncompressed(-2);
    let mut list = list_of(1, b"middle", packing);
    let address = |list: &Quicklist| {
        let listpack = list.nodes[0].view();
        let Element::Bytes(text) = listpack.get(listpack.find::<1>(b"middle").unwrap()) else {
            unreachable!()
        };
        text.as_ptr()
    };
    let moves = [End::Front, End::Back].into_iter().cycle().take(2000).filter(|&end| {
        let before = address(&list);
        list.push(end, b"x", packing);
        address(&list) != before
    });
    assert!(moves.count() < 150);
}
