//! Listing the elements in a range of an array: all of them, or those that pass some tests.

use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::{Span, expression, parse_index, reader, reply_with};
use crate::collections::Glob;
use crate::commands::prelude::*;
use crate::value::Array;
use crate::value::array::{Cell, Scratch};

pub const FAMILY: Family = Family {
    group: Group::Array,
    commands: &[
        reader("arscan", -4, arscan).docs(
            "8.8.0",
            "key start:int end:int [LIMIT limit:int]",
            "Lists the elements in a range with their indexes, and skips the vacancies.",
        ),
        reader("argrep", -6, argrep).docs(
            "8.8.0",
            "key start end <EXACT string|MATCH string|GLOB pattern|RE pattern>... \
             [AND|OR|LIMIT limit:int|WITHVALUES|NOCASE]...",
            "Lists the indexes in a range whose elements equal, contain or match some text.",
        ),
    ],
};

const TESTS_MAX: usize = 250;
const EXPRESSION_BYTES_MAX: usize = 2048;

/// What the regular expressions of one command may compile to, all together.
const COMPILED_BYTES_MAX: usize = 32 << 20;

const LIMIT_NOT_POSITIVE: Error = Error::new("ERR LIMIT must be positive");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Exact,
    Substring,
    Glob,
    Expression,
}

enum Test {
    Exact(Vec<u8>),
    Substring(Box<Finder<'static>>),
    Glob(Glob),
    Expression(Regex),
}

/// The options of `ARGREP`.
#[derive(Default)]
struct Filter {
    tests: Vec<Test>,
    needs_all: bool,
    ignores_case: bool,
    with_values: bool,
    limit: Option<usize>,
}

impl Filter {
    fn parse(mut options: Options) -> Result<Self, Error> {
        let (mut filter, mut patterns) = (Self::default(), Vec::new());
        while let Some(option) = options.keyword() {
            match &*option {
                b"EXACT" => add_pattern(&mut patterns, Method::Exact, options.value()?)?,
                b"MATCH" => add_pattern(&mut patterns, Method::Substring, options.value()?)?,
                b"GLOB" => add_pattern(&mut patterns, Method::Glob, options.value()?)?,
                b"RE" => add_pattern(&mut patterns, Method::Expression, options.value()?)?,
                b"AND" => filter.needs_all = true,
                b"OR" => filter.needs_all = false,
                b"NOCASE" => filter.ignores_case = true,
                b"WITHVALUES" => filter.with_values = true,
                b"LIMIT" => filter.limit = Some(parse_limit(options.value()?)?),
                _ => return Err(Error::SYNTAX),
            }
        }
        let expressions = patterns.iter().filter(|(method, _)| *method == Method::Expression).count();
        for (method, pattern) in patterns {
            filter.tests.push(filter.compile(method, pattern, COMPILED_BYTES_MAX / expressions.max(1))?);
        }
        if filter.tests.is_empty() { Err(Error::SYNTAX) } else { Ok(filter) }
    }

    fn compile(&self, method: Method, pattern: &[u8], bytes_max: usize) -> Result<Test, Error> {
        let folded = || if self.ignores_case { pattern.to_ascii_lowercase() } else { pattern.to_vec() };
        Ok(match method {
            Method::Exact => Test::Exact(folded()),
            Method::Substring => Test::Substring(Box::new(Finder::new(&folded()).into_owned())),
            Method::Glob if self.ignores_case => Test::Glob(Glob::ignoring_case(pattern)),
            Method::Glob => Test::Glob(Glob::new(pattern)),
            Method::Expression => {
                Test::Expression(expression::compile(pattern, self.ignores_case, bytes_max)?)
            }
        })
    }

    /// `lowered` is room for the text in lower case.
    fn passes(&self, text: &[u8], lowered: &mut Vec<u8>) -> bool {
        let folded = if self.ignores_case {
            text.clone_into(lowered);
            lowered.make_ascii_lowercase();
            lowered
        } else {
            text
        };
        let passes = |test: &Test| match test {
            Test::Exact(wanted) => folded == wanted,
            Test::Substring(finder) => finder.find(folded).is_some(),
            // Here even a lone star does not match the empty string.
            Test::Glob(glob) => glob.matches(text) && !(text.is_empty() && glob.matches_everything()),
            Test::Expression(regex) => regex.is_match(text),
        };
        if self.needs_all { self.tests.iter().all(passes) } else { self.tests.iter().any(passes) }
    }
}

fn add_pattern<'a>(patterns: &mut Vec<(Method, &'a [u8])>, method: Method, pattern: &'a [u8]) -> Outcome {
    if patterns.len() == TESTS_MAX {
        return Err(format!("ERR too many predicates, maximum is {TESTS_MAX}").into());
    }
    if method == Method::Expression && pattern.len() > EXPRESSION_BYTES_MAX {
        return Err(
            format!("ERR regular expression is too long, maximum is {EXPRESSION_BYTES_MAX} bytes").into()
        );
    }
    patterns.push((method, pattern));
    Ok(())
}

fn parse_limit(arg: &[u8]) -> Result<usize, Error> {
    usize::try_from(args::integer(arg)?).ok().filter(|&limit| limit > 0).ok_or(LIMIT_NOT_POSITIVE)
}

fn arscan(call: &mut Call) -> Outcome {
    let span = Span::parse(call.args[2], call.args[3])?;
    let limit = match call.args[4..] {
        [] => usize::MAX,
        [option, limit] if option.eq_ignore_ascii_case(b"LIMIT") => parse_limit(limit)?,
        [_, _] => return Err(Error::SYNTAX),
        _ => return Err(call.arity_error()),
    };
    let elements = span.elements(call.db.read(call.key(1))?);
    call.reply.array_of(elements.take(limit), reply_with_pair);
    Ok(())
}

fn argrep(call: &mut Call) -> Outcome {
    // `None` stands for the highest index in use.
    let bound = |arg: &[u8]| match arg {
        b"-" => Ok(Some(0)),
        b"+" => Ok(None),
        _ => parse_index(arg).map(Some),
    };
    let (start, end) = (bound(call.args[2])?, bound(call.args[3])?);
    let filter = Filter::parse(Options::new(&call.args[4..]))?;
    let array = call.db.read::<Array>(call.key(1))?;
    let last = array.map_or(0, |array| array.end() - 1);
    let (mut scratch, mut lowered) = (Scratch::default(), Vec::new());
    let elements = Span::new(start.unwrap_or(last), end.unwrap_or(last)).elements(array);
    let matches = elements.filter(|(_, cell)| filter.passes(cell.text(&mut scratch), &mut lowered));
    call.reply.array_of(matches.take(filter.limit.unwrap_or(usize::MAX)), |reply, element| {
        if filter.with_values { reply_with_pair(reply, element) } else { reply.unsigned(element.0) }
    });
    Ok(())
}

fn reply_with_pair(reply: &mut Reply, (index, cell): (u64, &Cell)) {
    reply.array(2);
    reply.unsigned(index);
    reply_with(reply, Some(cell));
}
