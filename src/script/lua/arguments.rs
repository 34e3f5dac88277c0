//! Reading a native function's arguments, with the errors that Lua's own functions give.

use super::{Fault, Lua, Native, Slot, Type};

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Absent => "no value",
            Self::Nil => "nil",
            Self::Boolean => "boolean",
            Self::Null => "userdata",
            Self::Number => "number",
            Self::String => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Thread => "thread",
        }
    }
}

impl Fault {
    pub fn argument(slot: Slot, text: impl Into<String>) -> Self {
        Self::Argument(slot, text.into())
    }
}

impl<'a> Lua<'a> {
    pub fn is_given(&self, slot: Slot) -> bool {
        !matches!(self.type_of(slot), Type::Absent | Type::Nil)
    }

    pub fn expect(&self, slot: Slot, expected: Type) -> Result<(), Fault> {
        if self.type_of(slot) == expected { Ok(()) } else { Err(self.mismatch(slot, expected)) }
    }

    pub fn expect_bytes(&self, slot: Slot) -> Result<&'a [u8], Fault> {
        self.argument(slot).ok_or_else(|| self.mismatch(slot, Type::String))
    }

    pub fn expect_number(&self, slot: Slot) -> Result<f64, Fault> {
        self.number(slot).ok_or_else(|| self.mismatch(slot, Type::Number))
    }

    pub fn expect_integer(&self, slot: Slot) -> Result<i64, Fault> {
        self.expect_number(slot).map(|number| number as i64)
    }

    pub fn integer_or(&self, slot: Slot, default: i64) -> Result<i64, Fault> {
        if self.is_given(slot) { self.expect_integer(slot) } else { Ok(default) }
    }

    /// A key that an array could have. A larger one, such as a time in milliseconds, is only a name.
    pub fn array_index(&self, slot: Slot) -> Option<u64> {
        let number = (self.type_of(slot) == Type::Number).then(|| self.number(slot))??;
        (number >= 1.0 && f64::from(number as i32) == number).then_some(number as u64)
    }

    /// Adds functions to the table on top.
    pub fn define(&mut self, natives: &[(&str, Native)]) {
        for &(name, native) in natives {
            self.push_native(native);
            self.set_field(-2, name);
        }
    }

    fn mismatch(&self, slot: Slot, expected: Type) -> Fault {
        Fault::argument(slot, format!("{} expected, got {}", expected.name(), self.type_of(slot).name()))
    }
}
