//! Lua's C API. The usual safe binding costs seven times as much per call.
//!
//! Lua raises errors with `longjmp`, which must not cross a Rust value that needs dropping. So nothing
//! that [`Lua`] offers can raise: it calls no metamethod, no value has a finalizer, and the allocator
//! refuses memory only while Lua's own code runs. A native function returns its error, and [`enter`]
//! raises it once that function is gone.
//!
//! The rest of the layer keeps to the discipline of Lua's stack: it names only slots that exist, calls
//! [`Lua::reserve`] before it uses more than twenty, and pops no argument that it has borrowed.

#![allow(unsafe_code)]

mod arguments;
mod stack;

use std::alloc::{self, Layout};
use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};

use mlua_sys as ffi;
pub use stack::{Handle, Lua, Slot, TOP, Type};

use super::run::{self, Run};

/// A script that wants more gets an error, where it would otherwise bring the server down.
const HEAP_BYTES_MAX: usize = 2 << 30;

const INSTRUCTIONS_PER_TICK: c_int = 100_000;

/// A function that scripts can call.
pub type Native = fn(&mut Lua, &Run) -> Outcome;

pub type Outcome = Result<Return, Fault>;

#[derive(Clone, Copy)]
pub enum Return {
    /// So many values, from the top of the stack.
    Values(Slot),
    /// Whatever the function that this one [wraps](Lua::wrap) makes of the arguments.
    Wrapped,
}

pub const ONE: Outcome = Ok(Return::Values(1));
pub const NOTHING: Outcome = Ok(Return::Values(0));

pub enum Fault {
    /// A text that follows the caller's position.
    Message(String),
    Argument(Slot, String),
    /// The value on top of the stack.
    Value,
}

impl<Text: Into<String>> From<Text> for Fault {
    fn from(text: Text) -> Self {
        Self::Message(text.into())
    }
}

/// What the allocator and the callbacks of one interpreter share.
#[derive(Default)]
struct Shared {
    heap_bytes: Cell<usize>,
    /// Whether Lua's own code is running, under a protected call.
    may_raise: Cell<bool>,
    /// The [`Run`] in progress, without its lifetime.
    run: Cell<Option<NonNull<()>>>,
    /// A panic must not unwind through C, so it waits here until the script has been stopped.
    panic: Cell<Option<Box<dyn Any + Send>>>,
}

/// An interpreter.
pub struct State {
    thread: *mut ffi::lua_State,
    shared: NonNull<Shared>,
}

// SAFETY: it owns all that it points to, and Lua keeps nothing per thread.
unsafe impl Send for State {}

impl State {
    /// With the standard libraries that do not load code or open files, `os` among them.
    pub fn new() -> Self {
        let shared = NonNull::from(Box::leak(Box::<Shared>::default()));
        // SAFETY: `shared` outlives the interpreter, and these calls raise only for want of memory.
        unsafe {
            let thread = ffi::lua_newstate(allocate, shared.as_ptr().cast());
            for open in [
                ffi::luaopen_base,
                ffi::luaopen_table,
                ffi::luaopen_string,
                ffi::luaopen_math,
                ffi::luaopen_os,
            ] {
                ffi::lua_pushcfunction(thread, open);
                ffi::lua_call(thread, 0, 0);
            }
            ffi::lua_sethook(thread, Some(tick), ffi::LUA_MASKCOUNT, INSTRUCTIONS_PER_TICK);
            Self { thread, shared }
        }
    }

    #[inline]
    pub fn stack(&mut self) -> Lua<'_> {
        Lua { thread: self.thread, shared: self.shared() }
    }

    pub fn heap_bytes(&self) -> usize {
        self.shared().heap_bytes.get()
    }

    /// As [`Lua::call`], for one result. Native functions are given `run`.
    #[inline]
    pub fn call(&mut self, run: &Run, arguments: Slot, handler: Option<Slot>) -> bool {
        self.shared().run.set(Some(NonNull::from(run).cast()));
        let succeeded = self.stack().call(arguments, Some(1), handler);
        self.shared().run.set(None);
        if run.is_aborted() {
            if let Some(panic) = self.shared().panic.take() {
                panic::resume_unwind(panic);
            }
            // SAFETY: the thread is alive.
            unsafe { ffi::lua_sethook(self.thread, Some(tick), ffi::LUA_MASKCOUNT, INSTRUCTIONS_PER_TICK) };
        }
        succeeded
    }

    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: it is freed only by `drop`.
        unsafe { self.shared.as_ref() }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: both were made by `new`, and the interpreter goes before what its allocator uses.
        unsafe {
            ffi::lua_close(self.thread);
            drop(Box::from_raw(self.shared.as_ptr()));
        }
    }
}

unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: Lua passes the pointer that it was made with, and a block with its true size. No size is
    // near `isize::MAX`: Lua's own requests are limited here, and ours are for copies of what exists.
    unsafe {
        let shared = &*shared.cast::<Shared>();
        let total = (shared.heap_bytes.get() - old).saturating_add(new);
        if total > HEAP_BYTES_MAX && new > old && shared.may_raise.get() {
            return ptr::null_mut();
        }
        shared.heap_bytes.set(total);
        let layout = |size| Layout::from_size_align_unchecked(size, align_of::<f64>());
        let block = match (old, new) {
            (0, 0) => return ptr::null_mut(),
            (_, 0) => {
                alloc::dealloc(block.cast(), layout(old));
                return ptr::null_mut();
            }
            (0, _) => alloc::alloc(layout(new)),
            _ => alloc::realloc(block.cast(), layout(old), new),
        };
        if block.is_null() {
            alloc::handle_alloc_error(layout(new));
        }
        block.cast()
    }
}

/// The upvalues of every native function. The first is a copy of the wrapped function's own.
const WRAPPED: Slot = ffi::lua_upvalueindex(2);
const NATIVE: Slot = ffi::lua_upvalueindex(3);

/// What is left to do once all Rust values are gone.
#[derive(Clone, Copy)]
enum Exit {
    Return(Return),
    Raise,
    RaiseWithPosition,
    RaiseForArgument(Slot),
}

/// # Safety
/// `thread` must be calling back, from within [`State::call`].
#[inline(always)]
unsafe fn call_back(thread: *mut ffi::lua_State, native: Native) -> Exit {
    // SAFETY: the allocator's argument is the `Shared`, and its run outlives `State::call`.
    let (shared, run) = unsafe {
        let mut shared = ptr::null_mut();
        ffi::lua_getallocf(thread, &mut shared);
        let shared = &*shared.cast::<Shared>();
        (shared, shared.run.get().unwrap_unchecked().cast::<Run>().as_ref())
    };
    let mut lua = Lua { thread, shared };
    shared.may_raise.set(false);
    let work = AssertUnwindSafe(|| match native(&mut lua, run) {
        Ok(values) => Exit::Return(values),
        Err(Fault::Value) => Exit::Raise,
        Err(Fault::Message(text)) => {
            lua.set_top(0);
            lua.push_bytes(text);
            Exit::RaiseWithPosition
        }
        Err(Fault::Argument(slot, text)) => {
            lua.set_top(0);
            lua.push_bytes(text);
            Exit::RaiseForArgument(slot)
        }
    });
    let exit = panic::catch_unwind(work).unwrap_or_else(|panic| {
        shared.panic.set(Some(panic));
        run.abort("The server has met a fault of its own");
        lua.set_top(0);
        lua.push_nil();
        Exit::Raise
    });
    shared.may_raise.set(true);
    exit
}

/// Every native function, as Lua sees it.
unsafe extern "C-unwind" fn enter(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: `Lua::wrap` made this closure and its upvalues. This frame holds nothing to drop.
    unsafe {
        let native = std::mem::transmute::<*mut c_void, Native>(ffi::lua_touserdata(thread, NATIVE));
        match call_back(thread, native) {
            Exit::Return(Return::Values(count)) => count,
            Exit::Return(Return::Wrapped) => call_wrapped(thread),
            Exit::Raise => ffi::lua_error(thread),
            Exit::RaiseWithPosition => {
                ffi::luaL_error(thread, c"%s".as_ptr(), ffi::lua_tostring(thread, TOP))
            }
            Exit::RaiseForArgument(slot) => ffi::luaL_argerror(thread, slot, ffi::lua_tostring(thread, TOP)),
        }
    }
}

/// # Safety
/// Only [`enter`] may call it, since it may raise.
unsafe fn call_wrapped(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: a function with at most one upvalue finds in this frame all that it would in its own.
    unsafe {
        let has_more_upvalues = !ffi::lua_getupvalue(thread, WRAPPED, 2).is_null();
        ffi::lua_pop(thread, has_more_upvalues.into());
        if let Some(function) = ffi::lua_tocfunction(thread, WRAPPED).filter(|_| !has_more_upvalues) {
            // Sharing the frame keeps the names and positions in its errors right.
            return function(thread);
        }
        ffi::lua_pushvalue(thread, WRAPPED);
        ffi::lua_insert(thread, 1);
        ffi::lua_call(thread, ffi::lua_gettop(thread) - 1, ffi::LUA_MULTRET);
        ffi::lua_gettop(thread)
    }
}

unsafe extern "C-unwind" fn tick(thread: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua code runs only within `State::call`. This frame holds nothing to drop.
    unsafe {
        if let Exit::Raise = call_back(thread, run::poll) {
            // From now on every instruction raises, so that `pcall` cannot keep the script alive.
            ffi::lua_sethook(thread, Some(tick), ffi::LUA_MASKCOUNT, 1);
            ffi::lua_error(thread);
        }
    }
}
