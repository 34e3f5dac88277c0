//! JSON as Lua values.

use super::{ARRAY_MARK, Settings, expect_one_argument};
use crate::resp::parse_float_laxly;
use crate::script::DEPTH_MAX;
use crate::script::lua::{Fault, Lua, ONE, Outcome};
use crate::script::run::Run;

pub fn decode(lua: &mut Lua, run: &Run) -> Outcome {
    expect_one_argument(lua)?;
    let text = lua.expect_bytes(1)?;
    if matches!(text, [0, _, ..] | [_, 0, ..]) {
        return Err("JSON parser does not support UTF-16 or UTF-32".into());
    }
    let unescaped = &mut run.buffers.borrow_mut().text;
    let mut decoder = Decoder { text, at: 0, token_start: 0, unescaped, settings: run.json.get() };
    let first = decoder.token(lua);
    decoder.value(lua, first, 0)?;
    decoder.expect(lua, Token::End, "the end").and(ONE)
}

/// Reading a string, a number, a boolean or a null pushes it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    ObjectStart,
    ObjectEnd,
    ArrayStart,
    ArrayEnd,
    String,
    Number,
    Boolean,
    Null,
    Colon,
    Comma,
    End,
    Unknown,
    BadNumber,
    BadEscape,
    BadUnicode,
    OpenString,
}

impl Token {
    fn name(self) -> &'static str {
        match self {
            Self::ObjectStart => "T_OBJ_BEGIN",
            Self::ObjectEnd => "T_OBJ_END",
            Self::ArrayStart => "T_ARR_BEGIN",
            Self::ArrayEnd => "T_ARR_END",
            Self::String => "T_STRING",
            Self::Number => "T_NUMBER",
            Self::Boolean => "T_BOOLEAN",
            Self::Null => "T_NULL",
            Self::Colon => "T_COLON",
            Self::Comma => "T_COMMA",
            Self::End => "T_END",
            Self::Unknown => "invalid token",
            Self::BadNumber => "invalid number",
            Self::BadEscape => "invalid escape code",
            Self::BadUnicode => "invalid unicode escape code",
            Self::OpenString => "unexpected end of string",
        }
    }
}

struct Decoder<'a> {
    text: &'a [u8],
    at: usize,
    /// Or where the token went wrong.
    token_start: usize,
    unescaped: &'a mut Vec<u8>,
    settings: Settings,
}

impl Decoder<'_> {
    /// Finishes the value that starts with `token`.
    fn value(&mut self, lua: &mut Lua, token: Token, depth: usize) -> Result<(), Fault> {
        match token {
            Token::String | Token::Number | Token::Boolean | Token::Null => Ok(()),
            Token::ObjectStart | Token::ArrayStart
                if depth >= DEPTH_MAX.min(self.settings.decode_depth as usize) =>
            {
                Err(format!("Found too many nested data structures ({}) at character {}", depth + 1, self.at)
                    .into())
            }
            Token::ObjectStart => self.object(lua, depth + 1),
            Token::ArrayStart => self.array(lua, depth + 1),
            _ => Err(self.surprise("value", token)),
        }
    }

    fn object(&mut self, lua: &mut Lua, depth: usize) -> Result<(), Fault> {
        // Reserving room would change the order of its keys from what it is in Redis.
        lua.push_table(0, 0);
        lua.reserve(4)?;
        let mut token = self.token(lua);
        if token == Token::ObjectEnd {
            return Ok(());
        }
        while token == Token::String {
            self.expect(lua, Token::Colon, "colon")?;
            token = self.token(lua);
            self.value(lua, token, depth)?;
            lua.set(-3)?;
            match self.token(lua) {
                Token::Comma => lua.reserve(4)?,
                Token::ObjectEnd => return Ok(()),
                other => return Err(self.surprise("comma or object end", other)),
            }
            token = self.token(lua);
        }
        Err(self.surprise("object key string", token))
    }

    fn array(&mut self, lua: &mut Lua, depth: usize) -> Result<(), Fault> {
        lua.push_table(if self.byte(0) == b']' { 0 } else { 4 }, 0);
        if self.settings.mark_arrays != 0 {
            lua.push_field(Lua::REGISTRY, ARRAY_MARK);
            lua.set_metatable(-2);
        }
        for index in 1.. {
            lua.reserve(4)?;
            match self.token(lua) {
                Token::ArrayEnd if index == 1 => break,
                token => self.value(lua, token, depth)?,
            }
            lua.set_item(-2, index);
            match self.token(lua) {
                Token::Comma => {}
                Token::ArrayEnd => break,
                other => return Err(self.surprise("comma or array end", other)),
            }
        }
        Ok(())
    }

    fn expect(&mut self, lua: &Lua, wanted: Token, name: &str) -> Result<(), Fault> {
        let token = self.token(lua);
        if token == wanted { Ok(()) } else { Err(self.surprise(name, token)) }
    }

    #[cold]
    fn surprise(&self, expected: &str, found: Token) -> Fault {
        format!("Expected {expected} but found {} at character {}", found.name(), self.token_start + 1).into()
    }

    /// A NUL counts as the end.
    fn byte(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline]
    fn token(&mut self, lua: &Lua) -> Token {
        while matches!(self.byte(0), b' ' | b'\t' | b'\n' | b'\r') {
            self.at += 1;
        }
        self.token_start = self.at;
        let token = match self.byte(0) {
            b'{' => Token::ObjectStart,
            b'}' => Token::ObjectEnd,
            b'[' => Token::ArrayStart,
            b']' => Token::ArrayEnd,
            b':' => Token::Colon,
            b',' => Token::Comma,
            b'"' => return self.string(lua),
            0 => return Token::End,
            _ => return self.word(lua),
        };
        self.at += 1;
        token
    }

    fn word(&mut self, lua: &Lua) -> Token {
        let (token, len) = match &self.text[self.at..] {
            [b't', b'r', b'u', b'e', ..] => (Token::Boolean, 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Token::Boolean, 5),
            [b'n', b'u', b'l', b'l', ..] => (Token::Null, 4),
            rest => {
                let is_allowed = self.settings.decode_invalid_numbers != 0 || !is_beyond_json(rest);
                let Some((number, len)) = leading_number(rest).filter(|_| is_allowed) else {
                    let is_numeric = matches!(rest[0], b'-' | b'0'..=b'9') || rest[0] == b'+' && is_allowed;
                    return if is_numeric { Token::BadNumber } else { Token::Unknown };
                };
                lua.push_number(number);
                (Token::Number, len)
            }
        };
        match token {
            Token::Boolean => lua.push_boolean(self.byte(0) == b't'),
            Token::Null => lua.push_null(),
            _ => {}
        }
        self.at += len;
        token
    }

    fn string(&mut self, lua: &Lua) -> Token {
        self.at += 1;
        self.unescaped.clear();
        loop {
            let rest = &self.text[self.at..];
            let plain =
                &rest[..rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | 0)).unwrap_or(rest.len())];
            self.at += plain.len();
            let is_last = self.byte(0) == b'"';
            if !is_last || !self.unescaped.is_empty() {
                self.unescaped.extend_from_slice(plain);
            }
            if is_last {
                lua.push_bytes(if self.unescaped.is_empty() { plain } else { &self.unescaped[..] });
                self.at += 1;
                return Token::String;
            }
            if let Err(fault) = self.escape() {
                self.token_start = self.at;
                return fault;
            }
        }
    }

    fn escape(&mut self) -> Result<(), Token> {
        let (character, len) = match self.byte(1) {
            _ if self.byte(0) == 0 => return Err(Token::OpenString),
            byte @ (b'"' | b'\\' | b'/') => (byte.into(), 2),
            b'b' => ('\x08', 2),
            b't' => ('\t', 2),
            b'n' => ('\n', 2),
            b'f' => ('\x0c', 2),
            b'r' => ('\r', 2),
            b'u' => {
                let units = [0, 6].into_iter().map_while(|ahead| self.code_unit(ahead));
                let character =
                    char::decode_utf16(units).next().and_then(Result::ok).ok_or(Token::BadUnicode)?;
                (character, 6 * character.len_utf16())
            }
            _ => return Err(Token::BadEscape),
        };
        self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        self.at += len;
        Ok(())
    }

    fn code_unit(&self, ahead: usize) -> Option<u16> {
        let digits = self.text.get(self.at + ahead..)?.strip_prefix(b"\\u")?.get(..4)?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    }
}

/// Whether a number starts in a way that C allows and JSON does not.
fn is_beyond_json(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    matches!(unsigned, [b'+' | b'i' | b'I' | b'n' | b'N', ..] | [b'0', b'x' | b'X' | b'0'..=b'9', ..])
}

/// The number that `text` starts with and its length, as C's `strtod` reads it.
fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    const EXACT_DIGITS_MAX: usize = 15;
    let span = |from: usize, is_part: fn(&u8) -> bool| {
        from + text[from..].iter().take_while(|byte| is_part(byte)).count()
    };
    let start = usize::from(matches!(text[0], b'-' | b'+'));
    let sign = if text[0] == b'-' { -1.0 } else { 1.0 };
    let mut end = span(start, u8::is_ascii_digit);
    if (1..=EXACT_DIGITS_MAX).contains(&(end - start))
        && !matches!(text.get(end), Some(b'.' | b'e' | b'E' | b'x' | b'X'))
    {
        let whole = text[start..end].iter().fold(0, |whole, digit| whole * 10 + i64::from(digit - b'0'));
        return Some((sign * whole as f64, end));
    }
    for (word, number) in [("infinity", f64::INFINITY), ("inf", f64::INFINITY), ("nan", f64::NAN)] {
        if text[start..].get(..word.len()).is_some_and(|given| given.eq_ignore_ascii_case(word.as_bytes())) {
            return Some((number.copysign(sign), start + word.len()));
        }
    }
    let (mut is_digit, mut exponent_mark): (fn(&u8) -> bool, _) = (u8::is_ascii_digit, b'e');
    if matches!(text[start..], [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit()) {
        (is_digit, exponent_mark) = (u8::is_ascii_hexdigit, b'p');
        end = span(start + 2, is_digit);
    }
    if end > 0 && text.get(end) == Some(&b'.') {
        end = span(end + 1, is_digit);
    }
    if text.get(end).is_some_and(|mark| mark.eq_ignore_ascii_case(&exponent_mark)) {
        let digits = end + 1 + usize::from(matches!(text.get(end + 1), Some(b'-' | b'+')));
        end = Some(span(digits, u8::is_ascii_digit)).filter(|&after| after > digits).unwrap_or(end);
    }
    Some((parse_float_laxly(&text[..end]).filter(|_| end > 0)?, end))
}
