//! The patterns of `KEYS`, `SCAN`, `PSUBSCRIBE` and ACL rules: `*`, `?`, `[a-z]`, `[^abc]` and `\`.
//!
//! A pattern is compiled to a literal prefix and the runs between its stars:
//!
//! ```text
//! user:?*[ab]x*.json     prefix "user:"     runs  ?  |  [ab] x  |  . j s o n
//! ```
//!
//! A run has a fixed length. The first must match at the start and the last at the end; each of the
//! others takes its earliest place, which leaves the most room for the rest. So nothing backtracks,
//! and the worst case is the text's length times the longest run's.

use super::key::same_bytes;

/// As in Redis, a pattern matches nothing if more stars than this have something after them.
const INNER_STARS_MAX: usize = 1000;

#[derive(Clone, Debug)]
pub struct Glob {
    case: Case,
    prefix: Vec<u8>,
    /// What follows the prefix, stars aside.
    tokens: Vec<Token>,
    /// For each group of stars, the index of the token that follows it.
    stars: Vec<usize>,
    classes: Vec<ByteSet>,
    is_lone_star: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Case {
    Exact,
    Ignored,
}

/// A test of one byte.
#[derive(Clone, Copy, Debug)]
enum Token {
    Byte(u8),
    Letter(u8),
    Any,
    /// An index into `classes`.
    Class(u32),
}

impl Glob {
    pub fn new(pattern: &[u8]) -> Self {
        Self::compile(pattern, Case::Exact)
    }

    /// A pattern in which ASCII letters match either case.
    pub fn ignoring_case(pattern: &[u8]) -> Self {
        Self::compile(pattern, Case::Ignored)
    }

    /// As in Redis's `KEYS`, only the empty pattern and a lone `*` match the empty string.
    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        if text.is_empty() {
            return self.is_lone_star || self.literal() == Some(b"");
        }
        let Some((start, text)) = text.split_at_checked(self.prefix.len()) else { return false };
        let has_prefix = match self.case {
            Case::Exact => same_bytes(start, &self.prefix),
            Case::Ignored => start.eq_ignore_ascii_case(&self.prefix),
        };
        let takes_any_rest = || self.tokens.is_empty() && !self.stars.is_empty();
        has_prefix && (takes_any_rest() || text.len() >= self.tokens.len() && self.runs_match(text))
    }

    pub fn matches_everything(&self) -> bool {
        self.is_lone_star
    }

    /// The one string that matches (case aside, if that is ignored), when the pattern has no wildcard.
    pub fn literal(&self) -> Option<&[u8]> {
        (self.tokens.is_empty() && self.stars.is_empty()).then_some(&self.prefix)
    }

    /// What every match starts with (case aside, if that is ignored).
    pub fn literal_prefix(&self) -> &[u8] {
        &self.prefix
    }

    fn compile(mut pattern: &[u8], case: Case) -> Self {
        let is_lone_star = pattern == b"*";
        let mut glob =
            Self { case, prefix: vec![], tokens: vec![], stars: vec![], classes: vec![], is_lone_star };
        while let Some((&first, rest)) = pattern.split_first() {
            pattern = rest;
            match (first, rest) {
                (b'*', _) if glob.stars.last() == Some(&glob.tokens.len()) => {}
                (b'*', _) => glob.stars.push(glob.tokens.len()),
                _ if glob.stars.len() > INNER_STARS_MAX => {
                    (glob.tokens, glob.stars) = (vec![Token::Class(0)], vec![]);
                    glob.classes = vec![ByteSet::default()];
                    break;
                }
                (b'?', _) => glob.tokens.push(Token::Any),
                (b'[', _) => {
                    glob.tokens.push(Token::Class(glob.classes.len() as u32));
                    glob.classes.push(take_class(&mut pattern, case));
                }
                (b'\\', [escaped, rest @ ..]) => {
                    glob.push_literal(*escaped);
                    pattern = rest;
                }
                _ => glob.push_literal(first),
            }
        }
        glob
    }

    fn push_literal(&mut self, byte: u8) {
        if self.literal().is_some() {
            self.prefix.push(byte);
        } else if self.case == Case::Ignored && byte.is_ascii_alphabetic() {
            self.tokens.push(Token::Letter(byte));
        } else {
            self.tokens.push(Token::Byte(byte));
        }
    }

    /// `text` is at least as long as all the runs together.
    fn runs_match(&self, text: &[u8]) -> bool {
        let (Some(&first_star), Some(&last_star)) = (self.stars.first(), self.stars.last()) else {
            return text.len() == self.tokens.len() && self.run_starts(&self.tokens, text);
        };
        let (head, tail) = (&self.tokens[..first_star], &self.tokens[last_star..]);
        let (middle, end) = text[head.len()..].split_at(text.len() - head.len() - tail.len());
        let mut inner_runs = self.stars.windows(2).map(|stars| &self.tokens[stars[0]..stars[1]]);
        self.run_starts(head, text)
            && self.run_starts(tail, end)
            && inner_runs.try_fold(middle, |rest, run| self.skip_past(run, rest)).is_some()
    }

    /// What follows the first match of `run` in `text`.
    fn skip_past<'a>(&self, run: &[Token], text: &'a [u8]) -> Option<&'a [u8]> {
        let last_start = text.len().checked_sub(run.len())?;
        let is_match = |&start: &usize| self.run_starts(run, &text[start..]);
        let start = match run[0] {
            Token::Byte(byte) => memchr::memchr_iter(byte, &text[..=last_start]).find(is_match),
            _ => (0..=last_start).find(is_match),
        }?;
        Some(&text[start + run.len()..])
    }

    fn run_starts(&self, run: &[Token], text: &[u8]) -> bool {
        run.iter().zip(text).all(|(&token, &byte)| match token {
            Token::Byte(wanted) => byte == wanted,
            Token::Letter(wanted) => byte.eq_ignore_ascii_case(&wanted),
            Token::Any => true,
            Token::Class(index) => self.classes[index as usize].contains(byte),
        })
    }
}

/// Reads a class from just after its `[`. The end of the pattern closes it as `]` would.
fn take_class(pattern: &mut &[u8], case: Case) -> ByteSet {
    let negated = pattern.first() == Some(&b'^');
    *pattern = &pattern[negated.into()..];
    let mut class = ByteSet::default();
    loop {
        let length = match **pattern {
            [] | [b']', ..] => break,
            [b'\\', escaped, ..] => {
                class.insert(escaped);
                2
            }
            [from, b'-', to, ..] => {
                class.insert_range(from, to, case);
                3
            }
            [byte, ..] => {
                class.insert_range(byte, byte, case);
                1
            }
        };
        *pattern = &pattern[length..];
    }
    pattern.split_off_first();
    if negated { ByteSet(class.0.map(|bits| !bits)) } else { class }
}

#[derive(Clone, Copy, Debug, Default)]
struct ByteSet([u64; 4]);

impl ByteSet {
    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    /// The ends come in either order. They compare as signed bytes, as in Redis on x86.
    fn insert_range(&mut self, from: u8, to: u8, case: Case) {
        let (from, to) = (from.cast_signed(), to.cast_signed());
        let (low, high) = (from.min(to), from.max(to));
        if case == Case::Exact {
            return (low..=high).for_each(|byte| self.insert(byte.cast_unsigned()));
        }
        let lowered = |byte: i8| byte.cast_unsigned().to_ascii_lowercase().cast_signed();
        for byte in (lowered(low)..=lowered(high)).map(i8::cast_unsigned) {
            if !byte.is_ascii_uppercase() {
                self.insert(byte);
                self.insert(byte.to_ascii_uppercase());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_redis() {
        let cases: [(&str, &[&str], &[&str]); 20] = [
            ("", &[""], &["a"]),
            ("*", &["", "a"], &[]),
            ("**", &["a"], &[""]),
            ("a*", &["a", "ab"], &["", "ba", "A"]),
            ("a?c", &["abc"], &["ac", "abcd"]),
            ("a*a", &["aa", "aba"], &["a", "ab"]),
            ("*ab*b?*c", &["abbxc", "aabxbbcc"], &["abxc", "abbc"]),
            ("[a-c]", &["b"], &["d", "-"]),
            ("[c-a]", &["b"], &["d"]),
            ("[^a]x", &["bx", "^x"], &["ax", "x"]),
            ("[ab", &["a", "b"], &["[ab", "ab"]),
            ("[", &[], &["[", ""]),
            ("[^", &["a"], &[""]),
            ("[]a]", &[], &["]", "a", "a]"]),
            ("[a-]", &["]", "_", "a"], &["-"]),
            ("[a-", &["a", "-"], &["b"]),
            (r"[\]\a-c]", &["]", "a", "-", "c"], &["b", "\\"]),
            (r"[\", &["\\"], &["["]),
            (r"\*\a", &["*a"], &["xa"]),
            (r"a\", &["a\\"], &["a"]),
        ];
        for (pattern, matching, others) in cases {
            let glob = Glob::new(pattern.as_bytes());
            for text in matching.iter().chain(others) {
                assert_eq!(glob.matches(text.as_bytes()), matching.contains(text), "{pattern} on {text}");
            }
        }
        let signed_range = Glob::new(b"[\x00-\xff]");
        assert!(signed_range.matches(b"\xff") && !signed_range.matches(b"a"));
    }

    #[test]
    fn case_is_ignored_except_for_escapes_in_classes() {
        assert!(Glob::ignoring_case(b"Max*[A-C]?Y[z]").matches(b"mAXb-yZ"));
        assert!(!Glob::ignoring_case(br"[\A]").matches(b"a"));
    }

    #[test]
    fn literals_are_unescaped() {
        assert_eq!(Glob::new(br"a\*b").literal(), Some(&b"a*b"[..]));
        let glob = Glob::new(br"a\?[b]c");
        assert_eq!((glob.literal(), glob.literal_prefix()), (None, &b"a?"[..]));
        assert!(Glob::new(b"*").matches_everything() && !Glob::new(b"*?").matches_everything());
    }

    #[test]
    fn many_stars_neither_backtrack_nor_pass_the_limit() {
        let text = b"a".repeat(50_000);
        assert!(!Glob::new(&[&b"a*".repeat(500)[..], b"b*"].concat()).matches(&text));
        assert!(Glob::new(&b"?*".repeat(INNER_STARS_MAX + 1)).matches(&text));
        assert!(!Glob::new(&b"*?".repeat(INNER_STARS_MAX + 1)).matches(&text));
    }
}
