//! The stack of one call. Tables are always read and written raw.

use std::ffi::{CStr, CString, c_int, c_void};
use std::{ptr, slice};

use mlua_sys as ffi;

use super::{Fault, HEAP_BYTES_MAX, Native, Shared, enter};

/// A place on the stack: from the bottom if positive, from the top if negative.
pub type Slot = c_int;

pub const TOP: Slot = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Absent,
    Nil,
    Boolean,
    /// `cjson.null`, which is the only userdata that scripts can reach.
    Null,
    Number,
    String,
    Table,
    Function,
    Thread,
}

/// A value that is kept from the collector until it is released.
#[derive(Clone, Copy, Debug)]
pub struct Handle(c_int);

pub struct Lua<'a> {
    pub(super) thread: *mut ffi::lua_State,
    pub(super) shared: &'a Shared,
}

/// Calls a function of the API that cannot raise.
macro_rules! api {
    ($lua:ident . $function:ident ($($argument:expr),*)) => {
        // SAFETY: the thread is alive, and the module's rules keep the call within its stack.
        unsafe { ffi::$function($lua.thread $(, $argument)*) }
    };
}

impl<'a> Lua<'a> {
    pub const GLOBALS: Slot = ffi::LUA_GLOBALSINDEX;
    pub const REGISTRY: Slot = ffi::LUA_REGISTRYINDEX;
    /// The lexer counts lines and brackets in an `int`.
    pub const CHUNK_BYTES_MAX: usize = 512 << 20;

    pub fn top(&self) -> Slot {
        api!(self.lua_gettop())
    }

    pub fn set_top(&mut self, top: Slot) {
        api!(self.lua_settop(top));
    }

    pub fn pop(&mut self, count: Slot) {
        self.set_top(-count - 1);
    }

    /// Moves the top value down to `slot`.
    pub fn insert(&mut self, slot: Slot) {
        api!(self.lua_insert(slot));
    }

    /// Pops the top value into `slot`.
    pub fn replace(&mut self, slot: Slot) {
        api!(self.lua_replace(slot));
    }

    /// Makes room for more values. Whatever builds values in a loop calls it on each round, since the
    /// allocator refuses nothing to native code.
    pub fn reserve(&self, slots: Slot) -> Result<(), Fault> {
        if self.shared.heap_bytes.get() > HEAP_BYTES_MAX {
            return Err("not enough memory".into());
        }
        if api!(self.lua_checkstack(slots)) == 0 { Err("stack overflow".into()) } else { Ok(()) }
    }

    pub fn type_of(&self, slot: Slot) -> Type {
        match api!(self.lua_type(slot)) {
            ffi::LUA_TNONE => Type::Absent,
            ffi::LUA_TNIL => Type::Nil,
            ffi::LUA_TBOOLEAN => Type::Boolean,
            ffi::LUA_TNUMBER => Type::Number,
            ffi::LUA_TSTRING => Type::String,
            ffi::LUA_TTABLE => Type::Table,
            ffi::LUA_TFUNCTION => Type::Function,
            ffi::LUA_TTHREAD => Type::Thread,
            _ => Type::Null,
        }
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        api!(self.lua_toboolean(slot)) != 0
    }

    /// A number, or a string that reads as one.
    pub fn number(&self, slot: Slot) -> Option<f64> {
        let number = api!(self.lua_tonumber(slot));
        (number != 0.0 || api!(self.lua_isnumber(slot)) != 0).then_some(number)
    }

    /// A string, or a number, which becomes a string in its slot.
    pub fn bytes(&self, slot: Slot) -> Option<&[u8]> {
        self.argument(slot)
    }

    /// As `bytes`, for a slot that stays until the call returns.
    pub fn argument(&self, slot: Slot) -> Option<&'a [u8]> {
        let mut len = 0;
        let start = api!(self.lua_tolstring(slot, &mut len));
        // SAFETY: a string neither moves nor changes while it is on the stack.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), len) })
    }

    pub fn length(&self, slot: Slot) -> usize {
        api!(self.lua_objlen(slot))
    }

    pub fn address(&self, slot: Slot) -> *const c_void {
        api!(self.lua_topointer(slot))
    }

    pub fn push_nil(&self) {
        api!(self.lua_pushnil());
    }

    pub fn push_null(&self) {
        api!(self.lua_pushlightuserdata(ptr::null_mut()));
    }

    pub fn push_boolean(&self, value: bool) {
        api!(self.lua_pushboolean(value.into()));
    }

    pub fn push_number(&self, number: impl Into<f64>) {
        api!(self.lua_pushnumber(number.into()));
    }

    pub fn push_bytes(&self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        api!(self.lua_pushlstring_(bytes.as_ptr().cast(), bytes.len()));
    }

    pub fn push_copy(&self, slot: Slot) {
        api!(self.lua_pushvalue(slot));
    }

    /// An empty table with room for so many items and fields.
    pub fn push_table(&self, items: usize, fields: usize) {
        let hint = |count: usize| count.min(1 << 24) as c_int;
        api!(self.lua_createtable(hint(items), hint(fields)));
    }

    pub fn push_native(&mut self, native: Native) {
        self.push_nil();
        self.wrap(native);
    }

    /// Replaces the value on top with `native`, which may pass its call on to that value.
    pub fn wrap(&mut self, native: Native) {
        if api!(self.lua_getupvalue(TOP, 1)).is_null() {
            self.push_nil();
        }
        self.insert(-2);
        api!(self.lua_pushlightuserdata(native as *mut c_void));
        api!(self.lua_pushcclosure(enter, 3));
    }

    /// Replaces the key on top with its value.
    pub fn get(&mut self, table: Slot) -> Type {
        api!(self.lua_rawget_(table));
        self.type_of(TOP)
    }

    pub fn push_field(&mut self, table: Slot, name: &str) -> Type {
        self.push_bytes(name);
        self.get(after_push(table))
    }

    pub fn push_item(&self, table: Slot, index: i32) -> Type {
        api!(self.lua_rawgeti_(table, index));
        self.type_of(TOP)
    }

    /// Pops a value and the key under it into the table.
    pub fn set(&mut self, table: Slot) -> Result<(), Fault> {
        match self.type_of(-2) {
            Type::Nil => return Err("table index is nil".into()),
            Type::Number if self.number(-2).is_some_and(f64::is_nan) => {
                return Err("table index is NaN".into());
            }
            _ => api!(self.lua_rawset(table)),
        }
        Ok(())
    }

    /// Pops a value into the table.
    pub fn set_field(&mut self, table: Slot, name: &str) {
        self.push_bytes(name);
        self.insert(-2);
        api!(self.lua_rawset(after_push(table)));
    }

    /// Pops a value into the table.
    pub fn set_item(&mut self, table: Slot, index: i32) {
        api!(self.lua_rawseti_(table, index));
    }

    /// Visits each pair, with the key under the value on top. `visit` must leave the key as it is, and
    /// add none to the table. The stack is left as it was, unless `visit` fails.
    #[inline]
    pub fn for_each_pair<E>(
        &mut self,
        table: Slot,
        mut visit: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let top = self.top();
        let table = if (-top..0).contains(&table) { top + 1 + table } else { table };
        self.push_nil();
        while api!(self.lua_next(table)) != 0 {
            visit(self)?;
            self.set_top(top + 1);
        }
        Ok(())
    }

    /// Pushes nothing if there is none.
    pub fn push_metatable(&self, slot: Slot) -> bool {
        api!(self.lua_getmetatable(slot)) != 0
    }

    /// Pops a table, to be the metatable of `slot`.
    pub fn set_metatable(&mut self, slot: Slot) {
        api!(self.lua_setmetatable(slot));
    }

    /// Pops a value to keep.
    pub fn keep(&mut self) -> Handle {
        Handle(api!(self.luaL_ref(Self::REGISTRY)))
    }

    pub fn push_kept(&self, handle: Handle) {
        api!(self.lua_rawgeti_(Self::REGISTRY, handle.0));
    }

    pub fn release(&mut self, handle: Handle) {
        api!(self.luaL_unref(Self::REGISTRY, handle.0));
    }

    /// Replaces a function and its arguments with so many results (or all), or with its error.
    #[must_use]
    pub fn call(&mut self, arguments: Slot, results: Option<Slot>, handler: Option<Slot>) -> bool {
        assert!(self.shared.run.get().is_some(), "native functions need a run");
        let (results, handler) = (results.unwrap_or(ffi::LUA_MULTRET), handler.unwrap_or(0));
        self.shared.may_raise.set(true);
        let status = api!(self.lua_pcall(arguments, results, handler));
        self.after_protection(status)
    }

    /// Pushes the function that `source` stands for, or else the error.
    #[must_use]
    pub fn compile(&mut self, source: &[u8], name: &[u8]) -> bool {
        if source.len() > Self::CHUNK_BYTES_MAX {
            self.push_bytes("chunk is too large");
            return false;
        }
        if source.first() == ffi::LUA_SIGNATURE.first() {
            // Bytecode is not verified. After a space it is only text that makes no sense.
            return self.compile(&[b" ", source].concat(), name);
        }
        let name = CString::new(name.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default();
        // The parser does not keep the name from the collector, so the stack does.
        self.push_bytes(name.as_bytes());
        self.shared.may_raise.set(true);
        let status = api!(self.luaL_loadbuffer(source.as_ptr().cast(), source.len(), name.as_ptr()));
        let succeeded = self.after_protection(status);
        self.replace(-2);
        succeeded
    }

    fn after_protection(&mut self, status: c_int) -> bool {
        self.shared.may_raise.set(false);
        if status == ffi::LUA_ERRMEM {
            // The collector would wait for a heap that is larger than is allowed.
            self.collect_all();
        }
        status == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.shared.heap_bytes.get()
    }

    pub fn collect_all(&mut self) {
        api!(self.lua_gc(ffi::LUA_GCCOLLECT, 0));
    }

    pub fn collect_a_little(&mut self) {
        api!(self.lua_gc(ffi::LUA_GCSTEP, 1));
    }

    /// Undoes whatever `collectgarbage` may have been told.
    pub fn reset_collector(&mut self) {
        const DEFAULT_PERCENT: c_int = 200;
        api!(self.lua_gc(ffi::LUA_GCSETPAUSE, DEFAULT_PERCENT));
        api!(self.lua_gc(ffi::LUA_GCSETSTEPMUL, DEFAULT_PERCENT));
        api!(self.lua_gc(ffi::LUA_GCRESTART, 0));
    }

    /// For an error handler: the source and line of the function that failed, or of its caller if it
    /// is not written in Lua.
    pub fn position_of_error(&self) -> Option<String> {
        let describe = |level| {
            // SAFETY: zeros are a valid record, and `lua_getinfo` points its texts at live strings.
            unsafe {
                let mut frame: ffi::lua_Debug = std::mem::zeroed();
                (ffi::lua_getstack(self.thread, level, &mut frame) != 0).then(|| {
                    ffi::lua_getinfo(self.thread, c"Sl".as_ptr(), &mut frame);
                    let source = CStr::from_ptr(frame.source).to_string_lossy();
                    (CStr::from_ptr(frame.what) == c"C", format!("{source}:{}", frame.currentline))
                })
            }
        };
        match describe(1)? {
            (true, _) => describe(2).map(|(_, position)| position),
            (false, position) => Some(position),
        }
    }
}

/// What `slot` is called once another value has been pushed.
fn after_push(slot: Slot) -> Slot {
    if (Lua::REGISTRY + 1..0).contains(&slot) { slot - 1 } else { slot }
}
