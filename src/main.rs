//! `kermes-server`: the library, with what belongs to a whole process.

use std::fs;
use std::process::{self, ExitCode};

use kermes::config::{Config, Invocation, USAGE, parse_command_line};
use kermes::log::Log;
use kermes::server::{Server, StartError, check_file};
use kermes::sys::Jemalloc;

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

fn main() -> ExitCode {
    match parse_command_line(std::env::args_os().skip(1)) {
        Ok(Invocation::Help) => print!("{USAGE}"),
        // Launchers take the first dotted number for the version of Redis.
        Ok(Invocation::Version) => {
            println!(
                "Redis server v={} kermes={} malloc=jemalloc bits={}",
                kermes::REDIS_VERSION,
                kermes::VERSION,
                usize::BITS
            );
        }
        Ok(Invocation::Check(path)) => match check_file(&path) {
            Ok(summary) => print!("{summary}"),
            Err(error) => {
                eprintln!("{error}");
                return ExitCode::FAILURE;
            }
        },
        Ok(Invocation::Serve(config)) => return serve_or_explain(*config),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn serve_or_explain(config: Config) -> ExitCode {
    let (log, logs_to_file) = (Log::new(&config), config.logfile.is_some());
    let Err(error) = serve(config, &log) else { return ExitCode::SUCCESS };
    log.warning(&error);
    if logs_to_file {
        eprintln!("{error}");
    }
    ExitCode::FAILURE
}

fn serve(config: Config, log: &Log) -> Result<(), StartError> {
    #[cfg(target_os = "linux")]
    kermes::sys::use_huge_pages();
    kermes::sys::purge_in_background(config.jemalloc_bg_thread);
    let pid_file = config.pidfile.as_ref().map(|file| config.dir.join(file));
    let mut server = Server::bind(config)?;
    server.stop_on_signals()?;
    let pid_file = pid_file.filter(|file| {
        let written = fs::write(file, format!("{}\n", process::id()));
        written.inspect_err(|error| log.warning(format_args!("Failed to write PID file: {error}"))).is_ok()
    });
    let outcome = server.run().map(std::mem::forget);
    _ = pid_file.map(fs::remove_file);
    outcome
}
