use std::sync::Arc;

use kermes::commands::{CommandTable, Services};
use kermes::engine::command::{Command, Family, Group};
use kermes::engine::{Call, Error, Guest, Outcome, PauseScope};
use kermes::sys::UnixMillis;

use super::{Bench, START_MILLIS};

const FAMILY: Family<Services> = Family { group: Group::Generic, commands: &[Command::new("long", 2, long)] };

/// Lets others in, then echoes its argument.
fn long(call: &mut Call<Services>) -> Outcome {
    let client = call.client;
    call.nested().0.serve_others_meanwhile(client, Error::new("BUSY"));
    call.reply.bulk(call.args[1]);
    Ok(())
}

#[test]
fn a_request_does_not_overtake_a_backlog_that_holds_a_long_command() {
    let mut bench = Bench::new(1);
    bench.engine.table = Arc::new(CommandTable::new(&[FAMILY]));
    bench.engine.context(&mut bench.clock).pause(PauseScope::Everything, UnixMillis(START_MILLIS + 10));
    bench.send(bench.client, &["LONG", "1"]);
    bench.send(bench.client, &["LONG", "2"]);
    bench.clock.meanwhile = Some(bench.batch(bench.client, &["LONG", "3"]));
    bench.pass(10);
    let mut replies = String::new();
    let mut collect = |_, output: kermes::engine::Output| {
        replies += str::from_utf8(&output.reply.into_bytes()).unwrap();
    };
    bench.engine.lend().drain_output(&mut collect);
    assert_eq!(replies, "$1\r\n1\r\n$1\r\n2\r\n$1\r\n3\r\n");
}
