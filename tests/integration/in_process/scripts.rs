//! What scripts do that no transcript can show: limits and isolation that Redis lacks, and the write stream.

use kermes::engine::{Guest, Peer};

use super::Bench;
use super::write_stream::lines;

fn eval(bench: &mut Bench, script: &str) -> String {
    String::from_utf8_lossy(&bench.call(&["EVAL", script, "0"]).raw).into_owned()
}

#[test]
fn effects_enter_the_stream_as_one_unit() {
    let mut bench = Bench::new(1);
    bench.record_writes();
    let library = "#!lua name=a\nredis.register_function('f', function() redis.call('INCR', 'a') end)";
    eval(&mut bench, "redis.call('SET', 'a', 1) redis.call('SELECT', 1) redis.call('INCR', 'b') error()");
    eval(&mut bench, "return redis.call('GET', 'a')");
    let dirty = bench.engine.db.journal.dirty();
    bench.call(&["FUNCTION", "LOAD", library]);
    assert_eq!(bench.engine.db.journal.dirty(), dirty + 1);
    bench.say("FCALL f 0");
    let mut writes = lines(&bench.writes());
    assert!(writes.remove(7).starts_with("FUNCTION LOAD"), "{writes:?}");
    assert_eq!(writes, ["MULTI", "SELECT 0", "SET a 1", "SELECT 1", "INCR b", "EXEC", "SELECT 0", "INCR a"]);
}

#[test]
fn excess_is_an_error() {
    // Commands run on the main thread, whose stack is larger than a test's.
    std::thread::Builder::new().stack_size(8 << 20).spawn(try_excesses).unwrap().join().unwrap();
}

fn try_excesses() {
    let mut bench = Bench::new(1);
    for (script, error) in [
        ("return string.find(string.rep('a', 1e6), string.rep('a?', 1e6))", "pattern too complex"),
        ("return ('a'):gsub(string.rep('a*', 1e6), '')", "pattern too complex"),
        ("return cmsgpack.unpack(string.rep('\\145', 1e6))", "Too many nested"),
        ("return cmsgpack.unpack(string.rep('\\1', 1e6))", "stack overflow"),
        ("return cmsgpack.unpack('\\129\\192\\1')", "table index is nil"),
        ("cjson.decode_max_depth(1e9) return cjson.decode(string.rep('[', 1e6))", "too many nested"),
        ("cjson.encode_max_depth(1e9) local t = {} t.t = t return cjson.encode(t)", "excessive nesting"),
        ("local t = {} t[1], t[2] = t, t return t", "reached lua stack limit"),
        ("local t = {} t.map = {[t] = t} return t", "reached lua stack limit"),
        (
            "local s = string.rep('x', 2^24) return #loadstring('local s = ... return s' .. string.rep('..s', 150))(s)",
            "not enough memory",
        ),
        (
            "local s = string.rep(' ', 2^24) return {select(2, load(function() return s end))}",
            "chunk is too large",
        ),
    ] {
        let reply = eval(&mut bench, script);
        assert!(reply.contains(error), "{script}: {reply:.200}");
    }
}

#[test]
fn a_large_run_gives_its_memory_back() {
    let fill = "local t = {} for i = 1, 2e5 do t[i] = {i} end";
    let library = format!("#!lua name=a\n{fill} redis.register_function('f', function() {fill} end)");
    let (failing, argument) = (format!("{fill} error(t)"), "x".repeat(16 << 20));
    let mut bench = Bench::new(1);
    for request in [
        &["EVAL", fill, "0"][..],
        &["EVAL", &failing, "0"],
        &["EVAL", "return 1", "1", &argument, &argument],
        &["FUNCTION", "LOAD", &library],
        &["FCALL", "f", "0"],
    ] {
        bench.call(request);
        let info = String::from_utf8(bench.call(&["INFO", "memory"]).raw).unwrap();
        let bytes = info.lines().find_map(|line| line.strip_prefix("used_memory_vm_total:")).unwrap();
        assert!(bytes.parse::<usize>().unwrap() < 2 << 20, "{bytes} bytes after {:.60}", request[1]);
    }
    assert_eq!(bench.call(&["FCALL", "f", "0"]).raw, b"$-1\r\n");
}

#[test]
fn nothing_that_a_script_sets_reaches_the_next() {
    let mut bench = Bench::new(1);
    bench.engine.core.config.lua_enable_deprecated_api = true;
    for script in [
        "cjson.encode_number_precision(2) collectgarbage('setpause', 5000) math.randomseed(1) KEYS[1] = 1",
        "select(2, pairs(_G)).leak = 1",
        "setfenv(0, {leak = 1})",
        "getfenv(0).leak = 1",
        "rawset(getfenv(type), 'leak', 1)",
        "setfenv(pcall, {leak = 1})",
        "getmetatable(newproxy(true)).__gc = function() error('late') end",
        "getmetatable(newproxy(_G)).__index.leak = 1",
    ] {
        eval(&mut bench, script);
        let probe = "collectgarbage() local drawn = math.random() math.randomseed(1)
            return {cjson.encode(1.125), collectgarbage('setpause', 200), #KEYS, rawget(_G, 'leak') == nil, drawn ~= math.random()}";
        assert_eq!(eval(&mut bench, probe), "*5\r\n$5\r\n1.125\r\n:200\r\n:0\r\n:1\r\n:1\r\n", "{script}");
    }
}

#[test]
fn no_script_outlives_a_kill() {
    for script in [
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() while true do end end, function() while true do end end) end",
        "local function fan(depth) for _ = 1, depth > 0 and 100 or 0 do pcall(coroutine.wrap(fan), depth - 1) end end fan(20)",
        "coroutine.resume(coroutine.create(function() while true do end end)) redis.call('SET', 'a', 1)",
    ] {
        let mut bench = Bench::new(1);
        bench.say("CONFIG SET busy-reply-threshold 1");
        let killer = bench.engine.lend().connect(Peer::Unix, &bench.clock).unwrap();
        bench.clock.meanwhile = Some(bench.batch(killer, &["SCRIPT", "KILL"]));
        assert!(eval(&mut bench, script).contains("killed by user"), "{script}");
        assert_eq!(eval(&mut bench, "for _ = 1, 1e6 do end return redis.call('EXISTS', 'a')"), ":0\r\n");
    }
}

#[test]
fn a_loaded_script_stays_even_if_it_first_came_by_eval() {
    let mut bench = Bench::new(1);
    (0..3).for_each(|number| _ = eval(&mut bench, &format!("return {number}")));
    let sha = bench.call(&["SCRIPT", "LOAD", "return 0"]).text();
    (1..1000).for_each(|number| _ = eval(&mut bench, &format!("return {number}")));
    assert_eq!(bench.call(&["EVALSHA", &sha, "0"]).integer(), 0);
    assert!(bench.say("INFO memory").text().contains("number_of_cached_scripts:501\r"));
}
