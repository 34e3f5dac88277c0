use super::*;
use crate::config::LogLevel;
use crate::resp::Reply;

struct BrokenServer;

impl Host for BrokenServer {
    fn execute(&mut self, _: &[&[u8]], _: &mut Reply) {
        panic!("a broken invariant");
    }

    fn permits(&mut self, _: &[&[u8]]) -> Result<bool, &'static str> {
        Ok(true)
    }

    fn log(&mut self, _: LogLevel, _: &str) {}

    fn random(&mut self) -> u32 {
        0
    }

    fn poll(&mut self) -> Option<&'static str> {
        None
    }
}

/// An embedded server's panic must end its own thread, and not the program.
#[test]
#[should_panic = "a broken invariant"]
fn a_panic_in_a_command_unwinds_once_the_script_has_been_stopped() {
    let mut vm = Vm::new(Kind::Script, false);
    let code = vm.compile_script(b"while true do pcall(redis.call, 'PING') end").unwrap();
    _ = vm.run(Invocation { code, keys: &[], args: &[] }, &mut BrokenServer);
}
