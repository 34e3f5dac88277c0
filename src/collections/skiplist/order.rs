//! The levels of blocks, and how they stay balanced.

use std::mem;
use std::ops::Range;

use super::block::{Block, CAPACITY, Slot, move_border};
use super::iter::Iter;
use super::sort_key::{Fence, SortKey, Sorted, Unique};
use crate::collections::footprint::{Footprint, array_bytes};

/// A block below the top with fewer entries takes some from a neighbour, or merges with it.
const WIDTH_MIN: usize = CAPACITY * 3 / 8;

/// A block with no more entries takes some from a full neighbour. Splitting at once would leave
/// blocks two thirds full, and half full when scores ascend.
const WIDTH_ROOMY: usize = CAPACITY - 2;

/// Distinct items in the order of their keys, with ranks.
pub struct Order<T> {
    root: Node<T>,
}

enum Node<T> {
    Leaf(Block<T>),
    Branch(Box<Branch<T>>),
}

/// For each child: its lower fence, the number of items below it, and itself.
///
/// A child's upper fence is the next child's lower one. The last child's is the branch's own, which
/// comes down from above as `upper`, and is `None` along the right edge.
struct Branch<T> {
    fences: Block<Fence>,
    counts: Vec<usize>,
    children: Vec<Node<T>>,
}

/// What to remove from one leaf.
enum Target<'a, T> {
    Item(&'a T),
    /// As many of these ranks as are in the leaf with the first.
    Ranks(Range<usize>),
}

impl<T: Unique> Order<T> {
    pub fn new() -> Self {
        Self { root: Node::Leaf(Block::new()) }
    }

    /// Builds the levels from the leaves up, with every block nearly full. The keys must ascend.
    pub fn from_sorted(items: Vec<T>) -> Self {
        let (mut items, mut level) = (items.into_iter(), Vec::new());
        let mut lower = Some(Fence::new(SortKey::LOWEST));
        for width in even_widths(items.len()) {
            let leaf = Block::of(items.by_ref().take(width));
            let next =
                items.as_slice().first().map(|next| next.sort_key().shortest_after(leaf.key(width - 1)));
            level.extend(mem::replace(&mut lower, next.map(Fence::new)).zip(Some(Node::Leaf(leaf))));
        }
        while level.len() > 1 {
            let mut below = level.into_iter();
            level = even_widths(below.len()).map(|width| Node::over(below.by_ref().take(width))).collect();
        }
        let mut order = level.pop().map_or_else(Self::new, |(_, root)| Self { root });
        order.root.refit_all(None);
        order
    }

    /// The rank of `item`, which must be in the order.
    pub fn rank_of(&self, item: &T) -> usize {
        let (leaf, passed) = self.leaf_for(item.sort_key());
        passed + leaf.index_of(item)
    }

    /// The rank of the item with `key`, or else an empty range at the rank that it would take.
    pub fn ranks_of(&self, key: SortKey<'_>) -> Range<usize> {
        let (leaf, passed) = self.leaf_for(key);
        match leaf.search(key) {
            Ok(index) => passed + index..passed + index + 1,
            Err(index) => passed + index..passed + index,
        }
    }

    /// The leaf whose fences enclose `key`, and the number of items before it.
    #[inline]
    fn leaf_for(&self, key: SortKey<'_>) -> (&Block<T>, usize) {
        let (mut node, mut passed) = (&self.root, 0);
        loop {
            match node {
                Node::Branch(branch) => {
                    let at = branch.child_for_key(key);
                    passed += branch.counts[..at].iter().sum::<usize>();
                    node = &branch.children[at];
                }
                Node::Leaf(leaf) => return (leaf, passed),
            }
        }
    }

    /// The leaf that holds `rank`, and the index in it.
    pub fn leaf_at(&self, mut rank: usize) -> (&[Slot<T>], usize) {
        let mut node = &self.root;
        loop {
            match node {
                Node::Branch(branch) => {
                    let at;
                    (at, rank) = branch.child_for_rank(rank);
                    node = &branch.children[at];
                }
                Node::Leaf(leaf) => {
                    assert!(rank < leaf.len(), "the rank is within the set");
                    return (leaf.slots(), rank);
                }
            }
        }
    }

    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> Iter<'_, T> {
        Iter::new(self, ranks)
    }

    /// Adds an item whose key is new. Room is made on the way down, so nothing has to travel back up.
    pub fn insert(&mut self, item: T) {
        if self.root.width() == CAPACITY {
            self.add_level();
        }
        let key = item.sort_key();
        let (mut node, mut upper) = (&mut self.root, None);
        loop {
            match node {
                Node::Branch(branch) => {
                    let mut at = branch.child_for_key(key);
                    if branch.children[at].width() == CAPACITY {
                        branch.relieve(at, upper);
                        at = branch.child_for_key(key);
                    }
                    branch.counts[at] += 1;
                    upper = branch.fences.get(at + 1).or(upper);
                    node = &mut branch.children[at];
                }
                Node::Leaf(leaf) => return leaf.insert(leaf.search(key).expect_err("the key is new"), item),
            }
        }
    }

    /// Takes out `item`, which must be in the order.
    pub fn remove(&mut self, item: &T) -> T {
        let mut removed = None;
        self.remove_from_leaf(Target::Item(item), &mut |item| removed = Some(item));
        removed.expect("the item is there")
    }

    /// Hands the items at `ranks`, which must all exist, to `take`.
    pub fn drain(&mut self, mut ranks: Range<usize>, mut take: impl FnMut(T)) {
        while !ranks.is_empty() {
            let removed = self.remove_from_leaf(Target::Ranks(ranks.clone()), &mut take);
            assert!(removed > 0, "the ranks are within the set");
            ranks.end -= removed;
        }
    }

    /// Panics unless every invariant holds, and returns the number of items.
    pub fn verify(&self) -> usize {
        self.root.verify(SortKey::LOWEST, None);
        self.root.count()
    }

    fn remove_from_leaf(&mut self, target: Target<'_, T>, take: &mut impl FnMut(T)) -> usize {
        let removed = self.root.remove(target, None, take);
        if let Node::Branch(branch) = &mut self.root
            && branch.children.len() == 1
        {
            self.root = branch.children.remove(0);
        }
        removed
    }

    #[cold]
    fn add_level(&mut self) {
        let child = mem::replace(&mut self.root, Node::Leaf(Block::new()));
        let mut branch = Branch { fences: Block::new(), counts: vec![child.count()], children: vec![child] };
        branch.fences.insert(0, Fence::new(SortKey::LOWEST));
        self.root = Node::Branch(Box::new(branch));
    }
}

/// Shares `count` entries out evenly among the fewest blocks that stay roomy.
fn even_widths(count: usize) -> impl Iterator<Item = usize> {
    let blocks = count.div_ceil(WIDTH_ROOMY);
    (0..blocks).map(move |block| (count + block) / blocks)
}

impl<T: Unique> Node<T> {
    /// A branch over nodes that each come with their lower fence, as it does too.
    fn over(nodes: impl ExactSizeIterator<Item = (Fence, Self)>) -> (Fence, Self) {
        let (fences, children): (Vec<_>, Vec<_>) = nodes.unzip();
        let (lower, counts) = (Fence::new(fences[0].sort_key()), children.iter().map(Self::count).collect());
        (lower, Self::Branch(Box::new(Branch { fences: Block::of(fences.into_iter()), counts, children })))
    }

    /// Brings the hints of every block below up to date with its fences.
    fn refit_all(&mut self, upper: Option<&Fence>) {
        let Self::Branch(branch) = self else { return };
        for at in 0..branch.children.len() {
            branch.refit(at, upper);
            branch.children[at].refit_all(branch.fences.get(at + 1).or(upper));
        }
    }

    /// The number of entries in the node itself.
    #[inline]
    fn width(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Branch(branch) => branch.children.len(),
        }
    }

    /// The number of items in all its leaves.
    fn count(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Branch(branch) => branch.counts.iter().sum(),
        }
    }

    fn remove(&mut self, target: Target<'_, T>, upper: Option<&Fence>, take: &mut impl FnMut(T)) -> usize {
        match self {
            Self::Branch(branch) => branch.remove(target, upper, take),
            Self::Leaf(leaf) => {
                let indexes = match target {
                    Target::Item(item) => {
                        let index = leaf.index_of(item);
                        index..index + 1
                    }
                    Target::Ranks(ranks) => ranks.start..ranks.end.min(leaf.len()),
                };
                leaf.drain(indexes.clone()).for_each(take);
                indexes.len()
            }
        }
    }

    fn sibling(&self) -> Self {
        match self {
            Self::Leaf(leaf) => Self::Leaf(leaf.sibling()),
            Self::Branch(branch) => Self::Branch(Box::new(Branch {
                fences: branch.fences.sibling(),
                counts: Vec::with_capacity(CAPACITY),
                children: Vec::with_capacity(CAPACITY),
            })),
        }
    }

    /// Moves entries to or from `next` until this node has `width`, and returns the fence between
    /// the two unless `next` is left empty.
    fn move_border(&mut self, next: &mut Self, width: usize) -> Option<Fence> {
        let border = match (self, next) {
            (Self::Leaf(left), Self::Leaf(right)) => {
                left.move_border(right, width);
                right.get(0)?.sort_key().shortest_after(left.key(width - 1))
            }
            (Self::Branch(left), Self::Branch(right)) => {
                left.fences.move_border(&mut right.fences, width);
                move_border(&mut left.counts, &mut right.counts, width);
                move_border(&mut left.children, &mut right.children, width);
                right.fences.get(0)?.sort_key()
            }
            _ => unreachable!("neighbours are on the same level"),
        };
        Some(Fence::new(border))
    }

    /// Returns the number of levels.
    fn verify(&self, lower: SortKey<'_>, upper: Option<&Fence>) -> usize {
        let branch = match self {
            Self::Branch(branch) => branch,
            Self::Leaf(leaf) => {
                leaf.verify(lower, upper.map(Fence::sort_key));
                return 1;
            }
        };
        branch.fences.verify(lower, upper.map(Fence::sort_key));
        assert_eq!(branch.fences.key(0), lower);
        assert!(self.width() > 1 && self.width() == branch.fences.len());
        assert!(branch.children.iter().all(|child| child.width() >= WIDTH_MIN));
        assert!(branch.children.iter().map(Self::count).eq(branch.counts.iter().copied()));
        let levels = |at: usize| {
            branch.children[at].verify(branch.fences.key(at), branch.fences.get(at + 1).or(upper))
        };
        let below = levels(0);
        assert!((1..self.width()).all(|at| levels(at) == below));
        below + 1
    }
}

impl<T: Unique> Branch<T> {
    #[inline]
    fn child_for_key(&self, key: SortKey<'_>) -> usize {
        self.fences.search(key).unwrap_or_else(|next| next - 1)
    }

    /// The child that holds `rank`, and the rank within it.
    #[inline]
    fn child_for_rank(&self, mut rank: usize) -> (usize, usize) {
        let at = self.counts.iter().position(|&count| {
            let is_inside = rank < count;
            if !is_inside {
                rank -= count;
            }
            is_inside
        });
        (at.expect("the rank is within the set"), rank)
    }

    fn remove(&mut self, target: Target<'_, T>, upper: Option<&Fence>, take: &mut impl FnMut(T)) -> usize {
        let (at, target) = match target {
            Target::Item(item) => (self.child_for_key(item.sort_key()), target),
            Target::Ranks(ranks) => {
                let (at, start) = self.child_for_rank(ranks.start);
                (at, Target::Ranks(start..start + ranks.len()))
            }
        };
        let removed = self.children[at].remove(target, self.fences.get(at + 1).or(upper), take);
        self.counts[at] -= removed;
        if self.children[at].width() < WIDTH_MIN {
            self.rebalance(at.min(self.children.len() - 2), upper);
        }
        removed
    }

    /// Makes room in the full child at `at`.
    #[cold]
    fn relieve(&mut self, at: usize, upper: Option<&Fence>) {
        let is_roomy = |at: usize| self.children.get(at).is_some_and(|child| child.width() <= WIDTH_ROOMY);
        if at > 0 && is_roomy(at - 1) {
            self.rebalance(at - 1, upper);
        } else if is_roomy(at + 1) {
            self.rebalance(at, upper);
        } else {
            self.children.insert(at + 1, self.children[at].sibling());
            self.counts.insert(at + 1, 0);
            self.deal(at, upper);
        }
    }

    #[cold]
    fn rebalance(&mut self, at: usize, upper: Option<&Fence>) {
        self.fences.drain(at + 1..at + 2).for_each(drop);
        self.deal(at, upper);
    }

    /// Shares out the entries of the child at `at` and the next, which have no fence between them:
    /// all to the first if that leaves it roomy, or else half to each.
    fn deal(&mut self, at: usize, upper: Option<&Fence>) {
        let [left, right] = self.children.get_disjoint_mut([at, at + 1]).expect("two children");
        let total = left.width() + right.width();
        let fence = left.move_border(right, if total <= WIDTH_ROOMY { total } else { total / 2 });
        if let Some(fence) = fence {
            self.fences.insert(at + 1, fence);
            self.refit(at + 1, upper);
        } else {
            self.children.remove(at + 1);
            self.counts.remove(at + 1);
        }
        self.refit(at, upper);
    }

    /// Brings the count and the hints of the child at `at` up to date with its fences.
    fn refit(&mut self, at: usize, upper: Option<&Fence>) {
        let upper = self.fences.get(at + 1).or(upper);
        let shared_len = upper.map_or(0, |upper| upper.sort_key().shared_len(self.fences.key(at)));
        self.counts[at] = self.children[at].count();
        match &mut self.children[at] {
            Node::Leaf(leaf) => leaf.refit(shared_len),
            Node::Branch(branch) => branch.fences.refit(shared_len),
        }
    }
}

impl<T: Footprint> Footprint for Node<T> {
    fn heap_bytes(&self, samples: usize) -> usize {
        match self {
            Self::Leaf(block) => block.heap_bytes(samples),
            Self::Branch(branch) => {
                let own = array_bytes::<Branch<T>>(1) + array_bytes::<usize>(branch.counts.capacity());
                own + branch.fences.heap_bytes(samples) + branch.children.heap_bytes(samples)
            }
        }
    }
}

impl<T: Footprint> Footprint for Order<T> {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.root.heap_bytes(samples)
    }
}
