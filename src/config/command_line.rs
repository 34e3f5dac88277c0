//! The command line, which is redis-server's: each option becomes a line of configuration.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::loader::Loader;
use super::start_error::{Origin, Place, StartError};
use super::table::Config;
use crate::resp::{quote, split_words};

pub const USAGE: &str = "\
Usage: kermes-server [FILE | -] [--NAME VALUE ...] [-]
       kermes-server --check FILE
       kermes-server --version | -v
       kermes-server --help | -h

Settings come from FILE (a redis.conf), then from standard input if - is given,
then from the options. The last value wins. Any setting can be an option.

--check verifies an RDB file, an append-only file or a manifest by loading it,
and lists its keys by type and its biggest keys. It changes no file.

Examples:
  kermes-server
  kermes-server --port 7777 --bind 127.0.0.1 ::1
  kermes-server /etc/redis/redis.conf --loglevel verbose
  echo 'maxclients 100' | kermes-server -
";

#[derive(Debug)]
pub enum Invocation {
    Help,
    Version,
    Check(PathBuf),
    Serve(Box<Config>),
}

/// Reads the arguments that follow the program's name, and the files that they lead to.
pub fn parse_command_line(args: impl IntoIterator<Item = OsString>) -> Result<Invocation, StartError> {
    let args = Vec::from_iter(args);
    let mut loader = Loader::default();
    let mut options = Vec::from_iter((1..).zip(args.iter().map(|argument| argument.as_bytes())));
    match options.first() {
        Some((_, b"--help" | b"-h")) => return Ok(Invocation::Help),
        Some((_, b"--version" | b"-v")) => return Ok(Invocation::Version),
        Some((_, b"--check")) if args.len() == 2 => return Ok(Invocation::Check(args[1].clone().into())),
        Some((_, first)) if !first.starts_with(b"-") => {
            loader.read_main_file(args[0].as_ref(), &argument_place(1))?;
            options.remove(0);
        }
        _ => {}
    }
    let is_dash_at_an_end =
        |&mut (number, text): &mut (usize, &[u8])| text == b"-" && (number == 1 || number == args.len());
    if let Some((number, _)) = options.extract_if(.., is_dash_at_an_end).last() {
        loader.read_standard_input(&argument_place(number))?;
    }
    for (number, line) in lines(&options) {
        loader.read_line(&line, &argument_place(number))?;
    }
    Ok(Invocation::Serve(Box::new(loader.finish()?)))
}

fn argument_place(number: usize) -> Place {
    Place { origin: Origin::CommandLine, number }
}

/// Groups numbered arguments into lines, each with the number of its first argument.
///
/// The argument after a name is its value even if it starts with `--`. That does not hold after
/// `"--name value"` in one argument, nor after `--save`, which alone turns saving off.
fn lines(arguments: &[(usize, &[u8])]) -> Vec<(usize, Vec<u8>)> {
    let mut arguments = arguments.iter().peekable();
    let mut lines = Vec::new();
    while let Some(&(number, first)) = arguments.next() {
        let mut line = first.strip_prefix(b"--").map_or_else(|| quote(first).into(), Vec::from);
        let is_lone_name = first.starts_with(b"--") && split_words(first).is_ok_and(|words| words.len() == 1);
        let mut needs_value = is_lone_name && !first.eq_ignore_ascii_case(b"--save");
        while let Some((_, value)) = arguments.next_if(|(_, next)| needs_value || !next.starts_with(b"--")) {
            line.push(b' ');
            line.extend(quote(value).bytes());
            needs_value = false;
        }
        lines.push((number, line));
    }
    lines
}
