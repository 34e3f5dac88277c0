//! `kermes-server`: the library, with what belongs to a whole process.

use std::process::{self, ExitCode};
use std::{fs, io, panic, thread};

use kermes::config::{Config, Invocation, Supervisor, USAGE, parse_command_line};
use kermes::log::Log;
use kermes::server::{Server, StartError, check_file};
use kermes::sys::{self, Daemon, Jemalloc};
use rustix::process::{Signal, getpid, kill_process};

const DAEMON_PID_FILE: &str = "/var/run/redis.pid";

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
    let (log, logs_elsewhere) = (Log::new(&config), config.logfile.is_some() || detaches(&config));
    if logs_elsewhere {
        log_panics(log.clone());
    }
    let Err(error) = serve(config, &log) else { return ExitCode::SUCCESS };
    log.warning(&error);
    if logs_elsewhere {
        eprintln!("{error}");
    }
    ExitCode::FAILURE
}

fn serve(config: Config, log: &Log) -> Result<(), StartError> {
    // These two need the process to have one thread.
    let daemon = detaches(&config).then(Daemon::detach).transpose()?;
    if config.set_proc_title {
        sys::make_room_for_title();
    }
    sys::ignore_hangups();
    #[cfg(target_os = "linux")]
    sys::use_huge_pages();
    sys::purge_in_background(config.jemalloc_bg_thread);

    let pid_file = config.pidfile.as_ref().map(|file| config.dir.join(file));
    let pid_file = pid_file.or_else(|| daemon.is_some().then(|| DAEMON_PID_FILE.into()));
    let follows_input = config.shutdown_on_stdin_close;
    let mut server = Server::bind(config)?;
    server.stop_on_signals()?;
    if follows_input {
        thread::Builder::new().name("stdin".into()).spawn(stop_at_end_of_input)?;
    }
    let pid_file = pid_file.filter(|file| {
        let written = fs::write(file, format!("{}\n", process::id()));
        written.inspect_err(|error| log.warning(format_args!("Failed to write PID file: {error}"))).is_ok()
    });
    daemon.map(Daemon::confirm_start).transpose()?;
    let outcome = server.run(|| ()).map(std::mem::forget);
    _ = pid_file.map(fs::remove_file);
    outcome
}

/// Nobody may be reading standard error.
fn log_panics(log: Log) {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        log.warning(format_args!("Kermes has met a fault of its own, and stops: {panic}"));
        print(panic);
    }));
}

/// A service manager follows the process that it has started.
fn detaches(config: &Config) -> bool {
    config.daemonize && config.supervised.in_force() == Supervisor::No
}

fn stop_at_end_of_input() {
    // Input that cannot be read has ended too, and a process may always signal itself.
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    _ = kill_process(getpid(), Signal::TERM);
}
