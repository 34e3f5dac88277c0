//! The process, its log and its diagnostics.

#[rustfmt::skip]
macro_rules! process { ($($earlier:tt)*) => { rows! { $($earlier)*
    /// The directory for data files, and the start of every relative path. By default, the current one.
    InEffect dir: PathBuf = std::env::current_dir().unwrap_or_else(|_| ".".into()), Directory, PROTECTED;
    /// The log file; empty logs to standard output.
    InEffect logfile: Option<PathBuf> = None, Text, IMMUTABLE;
    /// The least important messages that are logged.
    InEffect loglevel: LogLevel = LogLevel::Notice, OneOf;
    /// A file that holds the process id while the server runs. A daemon's is `/var/run/redis.pid` by default.
    InEffect pidfile: Option<PathBuf> = None, Text, IMMUTABLE;
    /// Detach from the terminal and run in the background, unless the server is supervised.
    InEffect daemonize: bool = false, YesNo, IMMUTABLE;
    /// The service manager to tell when the server is ready.
    InEffect supervised: Supervisor = Supervisor::No, OneOf, IMMUTABLE;
    /// Also log to syslog.
    InEffect syslog_enabled: bool = false, YesNo, IMMUTABLE;
    /// The program name in syslog.
    InEffect syslog_ident: String = "redis".into(), Text, IMMUTABLE;
    /// The syslog facility.
    InEffect syslog_facility: SyslogFacility = SyslogFacility::Local0, OneOf, IMMUTABLE;
    /// Keep keys and values out of the log.
    InEffect hide_user_data_from_log: bool = false, YesNo;
    /// Show the server's address in process listings, on Linux.
    InEffect set_proc_title: bool = true, YesNo, IMMUTABLE;
    /// The form of that title.
    InEffect proc_title_template: String = "{title} {listen-addr} {server-mode}".into(), Text => title_template;
    /// The `SHUTDOWN` options that SIGINT implies.
    InEffect shutdown_on_sigint: ShutdownOptions = ShutdownOptions::empty(), AnyOf => shutdown;
    /// The `SHUTDOWN` options that SIGTERM implies.
    InEffect shutdown_on_sigterm: ShutdownOptions = ShutdownOptions::empty(), AnyOf => shutdown;
    /// Stop as on SIGTERM when standard input ends, as it does when the program that holds it dies. Not for a daemon, which has none. Not in Redis.
    InEffect shutdown_on_stdin_close: bool = false, YesNo, IMMUTABLE, HIDDEN;
    /// Seconds that a shutdown waits for replicas to catch up.
    InEffect shutdown_timeout: u64 = 10, Integer(0, INT_MAX);
    /// Whether and how to adjust the kernel's out-of-memory score.
    InEffect oom_score_adj: OomScoreMode = OomScoreMode::No, OneOf;
    /// That adjustment for a primary, a replica and a child process.
    InEffect oom_score_adj_values: [i16; 3] = [0, 200, 800], Words;
    /// The CPUs for the command and I/O threads.
    InEffect server_cpulist or "server_cpulist": Option<String> = None, Text => cpu_list, IMMUTABLE;
    /// The CPUs for background threads.
    InEffect bio_cpulist or "bio_cpulist": Option<String> = None, Text => cpu_list, IMMUTABLE;
    /// The CPUs for the process that rewrites the append-only log.
    InEffect aof_rewrite_cpulist or "aof_rewrite_cpulist": Option<String> = None, Text => cpu_list, IMMUTABLE;
    /// The CPUs for the process that writes a snapshot.
    InEffect bgsave_cpulist or "bgsave_cpulist": Option<String> = None, Text => cpu_list, IMMUTABLE;
    /// The locale by which `SORT ALPHA` and scripts compare text.
    Ignored("Kermes compares bytes") locale_collate: String = String::new(), Text;
    /// Who may run `KERMES`, the command for [tests](testing.md). It also fixes the hash's secret. Not in Redis.
    InEffect enable_kermes_command: Permission = Permission::No, OneOf, IMMUTABLE, HIDDEN;
    /// Milliseconds that a script runs before other clients are answered `BUSY`.
    InEffect busy_reply_threshold or "lua-time-limit": u64 = 5000, Integer(0, LONG_MAX);
    /// Give scripts the Lua functions that Redis has withdrawn.
    InEffect lua_enable_deprecated_api: bool = false, YesNo, IMMUTABLE, HIDDEN;
    /// Microseconds past which a command enters the slow log; -1 logs none.
    InEffect slowlog_log_slower_than: i64 = 10_000, Integer(-1, LONG_MAX);
    /// Entries kept in the slow log.
    InEffect slowlog_max_len: usize = 128, Integer(0, LONG_MAX);
    /// Arguments kept in a slow log entry.
    InEffect slowlog_entry_max_argc: usize = 32, Integer(2, INT_MAX);
    /// Bytes kept of each of those arguments.
    InEffect slowlog_entry_max_string_len: usize = 128, Integer(1, LONG_MAX);
    /// Milliseconds past which `LATENCY` records an event; 0 records none.
    InEffect latency_monitor_threshold: u64 = 0, Integer(0, LONG_MAX);
    /// Keep a latency histogram for each command.
    InEffect latency_tracking: bool = true, YesNo;
    /// The percentiles that `INFO latencystats` reports.
    InEffect latency_tracking_info_percentiles: Vec<f64> = vec![50.0, 99.0, 99.9], Words;
    /// Print the logo even when the log is not a terminal.
    Ignored("Kermes prints no logo") always_show_logo: bool = false, YesNo, IMMUTABLE;
    /// Start-up warnings to pass over.
    Ignored("Kermes has no warning that stops start-up") ignore_warnings: String = String::new(), Text;
    /// Ticks of background work in a second.
    Ignored(NO_TICK) hz: usize = 10, Clamped(1, 500);
    /// Tick faster when there are many clients.
    Ignored(NO_TICK) dynamic_hz: bool = true, YesNo;
    /// Log a report after a crash.
    Ignored(NO_CRASH_REPORT) crash_log_enabled: bool = true, YesNo;
    /// Test memory as part of that report.
    Ignored(NO_CRASH_REPORT) crash_memcheck_enabled: bool = true, YesNo;
    /// Exit after that report instead of aborting.
    Ignored(NO_CRASH_REPORT) use_exit_on_panic: bool = false, YesNo, HIDDEN;
    /// Milliseconds of stall after which a stack trace is logged.
    Ignored(NO_CRASH_REPORT) watchdog_period: u64 = 0, Integer(0, INT_MAX), HIDDEN;
    /// Keep vector set commands on one thread.
    Ignored(NO_MODULES) vset_force_single_threaded_execution: bool = false, YesNo;
}}}
