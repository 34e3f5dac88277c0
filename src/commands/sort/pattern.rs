//! What `BY` and `GET` look up for each element.

use crate::collections::{Element, Key};
use crate::keyspace::Keyspace;
use crate::value::Str;

#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    /// `#`
    Itself,
    /// `before*after`, or `before*after->field`: the element takes the place of the first star.
    Lookup { before: &'a [u8], after: &'a [u8], field: Option<&'a [u8]> },
    /// Without a star, which finds nothing.
    Constant,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let Some(star) = memchr::memchr(b'*', text) else {
            return if text == b"#" { Self::Itself } else { Self::Constant };
        };
        let (before, rest) = (&text[..star], &text[star + 1..]);
        match memchr::memmem::find(rest, b"->").map(|arrow| (&rest[..arrow], &rest[arrow + 2..])) {
            Some((after, field @ [_, ..])) => Self::Lookup { before, after, field: Some(field) },
            _ => Self::Lookup { before, after: rest, field: None },
        }
    }

    /// A key of another type counts as missing. `key` is room to spell its name.
    pub fn resolve<'r>(
        self,
        element: &'r [u8],
        db: &'r mut Keyspace,
        key: &mut Vec<u8>,
    ) -> Option<Element<'r>> {
        let (before, after, field) = match self {
            Self::Itself => return Some(Element::Bytes(element)),
            Self::Constant => return None,
            Self::Lookup { before, after, field } => (before, after, field),
        };
        key.clear();
        [before, element, after].into_iter().for_each(|part| key.extend_from_slice(part));
        match field.map(Key::new) {
            Some(field) => db.read_fields(Key::new(key), [field]).ok()??.get(field).map(|field| field.value),
            None => db.read::<Str>(Key::new(key)).ok()?.map(|string| Element::Bytes(string)),
        }
    }
}
