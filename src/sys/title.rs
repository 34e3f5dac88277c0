//! The process's title, as `ps` shows it.
//!
//! Linux shows the memory in which the process was given its arguments. If that no longer ends in a
//! NUL, it reads on into the environment, which therefore moves out of the way first.
//!
//! ```text
//! | arg 0 \0 | arg 1 \0 | NAME=value \0 | NAME=value \0 |
//! ^ start               ^ start + argument_bytes        ^ start + bytes
//! ```

use std::ffi::c_char;
use std::sync::{Mutex, PoisonError};

struct Room {
    program: String,
    memory: &'static mut [u8],
    argument_bytes: usize,
}

/// Empty in a process that belongs to another program.
static ROOM: Mutex<Option<Room>> = Mutex::new(None);

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Makes [`set_title`] work, where there is a `/proc`. Call it once, before any thread has started,
/// and do not ask for the program's arguments afterwards.
pub fn make_room_for_title() {
    let Some([start, arguments_end, environment_start, environment_end]) = bounds() else { return };
    let end = if environment_start == arguments_end { environment_end } else { arguments_end };
    let program = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    // SAFETY: no other thread reads the environment, which is a list of C strings that ends in a
    // null. Once each has been copied, nothing points into the range, which is on the first stack.
    let memory = unsafe {
        let mut variable = environ;
        while !variable.is_null() && !(*variable).is_null() {
            let copy = libc::strdup(*variable);
            if copy.is_null() {
                return;
            }
            *variable = copy;
            variable = variable.add(1);
        }
        std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), end - start)
    };
    *ROOM.lock().unwrap_or_else(PoisonError::into_inner) =
        Some(Room { program, memory, argument_bytes: arguments_end - start });
}

/// Fields 48 to 51 of the process's status. The second field may hold any text, and ends in `)`.
fn bounds() -> Option<[usize; 4]> {
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let fields = status.rsplit_once(") ")?.1.split_whitespace().skip(48 - 3).take(4);
    let bounds: [usize; 4] =
        fields.map_while(|field| field.parse().ok()).collect::<Vec<_>>().try_into().ok()?;
    (0 < bounds[0] && bounds[0] < bounds[1] && bounds.is_sorted()).then_some(bounds)
}

/// `title` is given the name that the program was started by. What does not fit is cut off.
pub fn set_title(title: impl FnOnce(&str) -> String) {
    if let Some(Room { program, memory, argument_bytes }) =
        &mut *ROOM.lock().unwrap_or_else(PoisonError::into_inner)
    {
        let title = title(program);
        let len = title.len().min(memory.len() - 1);
        memory[..len].copy_from_slice(&title.as_bytes()[..len]);
        memory[len..(len + 1).max(*argument_bytes)].fill(0);
    }
}
