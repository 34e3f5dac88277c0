//! `SORT`: the elements of a list, a set or a sorted set, ordered by themselves or by other keys.

mod pattern;
mod rows;

use std::ops::Range;

use pattern::Pattern;
use rows::{Comparison, Rows};

use super::Services;
use super::prelude::*;
use super::sorted_set::part;
use crate::collections::{Digits, Element, End, Key};
use crate::engine::command::{Begin, Find, FoundKeys, Handler, KeyFlag};
use crate::keyspace::Keyspace;
use crate::value::{Entry, Kind, List, Set, SortedSet, Typed, Value};

const READ: &[KeyFlag] = &[RO, Access];
const REPLACED: &[KeyFlag] = &[OW, Update];

const fn sorter(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, -2, handler)
        .acl(&[Category::Set, Category::SortedSet, Category::List, Category::Dangerous])
        .keys(Keys::at(1, READ))
        .keys(Keys::new(Begin::Unknown, Find::Unknown, READ))
}

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[
        sorter("sort", sort)
            .flags(&[Write, DenyOom])
            .keys(Keys::new(Begin::Unknown, Find::Unknown, REPLACED))
            .key_finder(sort_keys)
            .docs(
                "1.0.0",
                "key [BY pattern] [LIMIT offset:int count:int] [GET pattern]... [ASC|DESC] [ALPHA] \
                 [STORE destination:key]",
                "Sorts a list, a set or a sorted set, and returns or stores the result.",
            ),
        sorter("sort_ro", sort).flags(&[ReadOnly]).key_finder(|_| Some(vec![(1, KeyFlag::set(READ))])).docs(
            "7.0.0",
            "key [BY pattern] [LIMIT offset:int count:int] [GET pattern]... [ASC|DESC] [ALPHA]",
            "As SORT, but it cannot store.",
        ),
    ],
};

const SORTSTORE: Event = Event::new(Class::List, "sortstore");

struct Query<'a> {
    /// `None` leaves the elements in their own order.
    by: Option<Pattern<'a>>,
    comparison: Comparison,
    from: End,
    window: Range<usize>,
    /// What is given for each element.
    columns: Vec<Pattern<'a>>,
    destination: Option<&'a [u8]>,
}

impl<'a> Query<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let mut query = Self {
            by: Some(Pattern::Itself),
            comparison: Comparison::Numbers,
            from: End::Front,
            window: 0..usize::MAX,
            columns: Vec::new(),
            destination: None,
        };
        let mut options = Options::new(&call.args[2..]);
        while let Some(option) = options.keyword() {
            match &*option {
                b"ASC" => query.from = End::Front,
                b"DESC" => query.from = End::Back,
                b"ALPHA" => query.comparison = Comparison::Text,
                b"LIMIT" => query.window = parse_window(options.value()?, options.value()?)?,
                b"BY" => {
                    let pattern = parse_pattern(call, "BY", options.value()?)?;
                    query.by = query.by.and(matches!(pattern, Pattern::Lookup { .. }).then_some(pattern));
                }
                b"GET" => query.columns.push(parse_pattern(call, "GET", options.value()?)?),
                b"STORE" if call.command.command.flags.contains(Write) => {
                    query.destination = Some(options.value()?)
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        if query.columns.is_empty() {
            query.columns.push(Pattern::Itself);
        }
        Ok(query)
    }

    /// The elements of `key` that are wanted, in their order.
    fn rows(&mut self, key: Key, db: &mut Keyspace, is_in_script: bool) -> Result<Rows, Error> {
        let mut rows = Rows::default();
        let Some(entry) = db.read_any(key) else { return Ok(rows) };
        let (kind, len) = (entry.kind(), entry.size());
        let window = part(0..len, self.window.clone(), End::Front);
        if kind == Kind::Set && self.by.is_none() && (self.destination.is_some() || is_in_script) {
            // A replica would find the set in another order.
            (self.by, self.comparison) = (Some(Pattern::Itself), Comparison::Text);
        }
        let Some(by) = self.by else { return copy(entry, window, self.from, &mut rows).map(|()| rows) };
        copy(entry, 0..len, End::Front, &mut rows)?;
        if kind == Kind::Set && self.comparison == Comparison::Text && !matches!(by, Pattern::Itself) {
            // For the same reason, a set's own order may not settle ties.
            rows.sort(Pattern::Itself, Comparison::Text, End::Front, 0..len, db)?;
        }
        rows.sort(by, self.comparison, self.from, window, db).map(|()| rows)
    }

    fn for_each_cell(&self, rows: &Rows, db: &mut Keyspace, mut visit: impl FnMut(Option<Element>)) {
        let mut key = Vec::new();
        for element in rows.iter() {
            self.columns.iter().for_each(|column| visit(column.resolve(element, db, &mut key)));
        }
    }
}

/// A negative offset is zero, and a negative count is no limit.
fn parse_window(offset: &[u8], count: &[u8]) -> Result<Range<usize>, Error> {
    let offset = usize::try_from(args::integer(offset)?).unwrap_or(0);
    Ok(offset..offset.saturating_add(usize::try_from(args::integer(count)?).unwrap_or(usize::MAX)))
}

/// Copies the elements that are at `offsets` from one end. A set has no ends.
fn copy(entry: &Entry, offsets: Range<usize>, from: End, rows: &mut Rows) -> Outcome {
    let indexes = part(0..entry.size(), offsets.clone(), from);
    let push = |element: Element| rows.push(element);
    match entry.kind() {
        Kind::List => entry.typed::<List>()?.for_each(indexes, from, push),
        Kind::Set => entry.typed::<Set>()?.iter().take(offsets.end).skip(offsets.start).for_each(push),
        _ => from.walk(entry.typed::<SortedSet>()?.range(indexes)).map(|member| member.name).for_each(push),
    }
    Ok(())
}

fn sort(call: &mut Call) -> Outcome {
    let (key, mut query) = (call.key(1), Query::parse(call)?);
    // Redis sorts only skiplists, and `OBJECT ENCODING` shows it afterwards. No data changes.
    // Writing would delete an expired key, which a reader must not do during a pause.
    if call.db.peek(key).is_some()
        && let Ok(Some(mut set)) = call.db.write::<SortedSet>(key)
    {
        set.adjust(|set| set.unpack(&call.core.tuning));
    }
    let rows = query.rows(key, call.db, call.services.scripting.is_running())?;
    let Some(destination) = query.destination else {
        call.reply.array(rows.iter().len() * query.columns.len());
        query.for_each_cell(&rows, call.db, |cell| call.reply.element_or_null(cell));
        return Ok(());
    };
    let mut list = List::new(destination);
    query.for_each_cell(&rows, call.db, |cell| {
        let digits = &mut Digits::new();
        list.push(End::Back, &[cell.map_or(b"", |cell| cell.text(digits))], &call.core.tuning);
    });
    call.reply.integer(list.len());
    call.db.slot(Key::new(destination)).store(list, SORTSTORE);
    Ok(())
}

/// A pattern may name any key, so it takes the right to read them all.
fn parse_pattern<'a>(call: &Call, option: &str, text: &'a [u8]) -> Result<Pattern<'a>, Error> {
    let (pattern, user) = (Pattern::new(text), call.core.clients[call.client].restrictions());
    let reads_keys = option == "GET" || matches!(pattern, Pattern::Lookup { .. });
    if reads_keys && user.is_some_and(|user| !user.may_read_any_key_in(call.command, call.args)) {
        return Err(format!("ERR {option} option of SORT denied due to insufficient ACL permissions.").into());
    }
    Ok(pattern)
}

/// The source, and the last destination that is named.
fn sort_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let (mut index, mut destination) = (2, None);
    while index + 1 < args.len() {
        index += match &*Keyword::new(args[index]) {
            b"LIMIT" => 3,
            b"BY" | b"GET" => 2,
            b"STORE" => {
                destination = Some((index + 1, KeyFlag::set(REPLACED)));
                2
            }
            _ => 1,
        };
    }
    Some([(1, KeyFlag::set(READ))].into_iter().chain(destination).collect())
}
