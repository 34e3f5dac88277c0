//! A primary under load, and the replica that must come to equal it.

use std::time::{Duration, Instant};

use super::Node;
use super::load::Load;
use crate::differential::generator::Command;

const REQUEST_GROUPS_PER_BURST: usize = 60;

/// Deletes what no two servers digest alike: arrays too long for Redis to digest, and the sign of
/// a zero score, which one encoding keeps. With an argument, also fields' deadlines, which Valkey digests its own way.
const TIDY: &str =
    "for db = 0, 15 do redis.call('SELECT', db) for _, key in ipairs(redis.call('KEYS', '*')) do
    local kind = redis.call('TYPE', key).ok
    if kind == 'array' and tonumber(redis.call('ARLEN', key)) > 20000 then redis.call('DEL', key) end
    if kind == 'zset' then for _, member in ipairs(redis.call('ZRANGEBYSCORE', key, 0, 0)) do
        redis.call('ZADD', key, 1, member) redis.call('ZADD', key, 0, member) end end
    if kind == 'hash' and ARGV[1] then for _, field in ipairs(redis.call('HKEYS', key)) do
        redis.call('HPERSIST', key, 'FIELDS', 1, field) end end
end end";

pub struct Pair<'a> {
    pub primary: Node,
    pub replica: Node,
    pub load: Load,
    pub is_wanted: &'a mut dyn FnMut(&Command) -> bool,
    pub tidying: &'a [&'a str],
}

impl Pair<'_> {
    /// Sends a burst of the load, and returns how many requests that was.
    pub fn write(&mut self) -> usize {
        let requests: Vec<_> =
            (0..REQUEST_GROUPS_PER_BURST).flat_map(|_| self.load.next(self.is_wanted)).collect();
        self.primary.pipe(&requests);
        requests.len()
    }

    /// Keys may be expiring, so it looks more than once.
    pub fn assert_equal(&mut self, context: &str) {
        let tidied = self.primary.client.call(&[&["EVAL", TIDY, "0"], self.tidying].concat());
        assert!(!tidied.is_error(), "{tidied}");
        self.replica.catch_up_with(&mut self.primary);
        let started = Instant::now();
        while self.primary.say("DEBUG DIGEST") != self.replica.say("DEBUG DIGEST") {
            assert!(
                started.elapsed() < Duration::from_secs(5),
                "{context}, these differ:{}",
                self.differing_keys()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        assert!(!self.replica.server.log().contains("CRITICAL"), "{context}");
    }

    fn differing_keys(&mut self) -> String {
        let mut names = String::new();
        for db in 0..16 {
            let mut nodes = [&mut self.primary, &mut self.replica];
            let keys = nodes
                .each_mut()
                .map(|node| (node.say(&format!("SELECT {db}")), node.say("KEYS *").items()).1);
            for key in keys.concat() {
                let [ours, theirs] = nodes
                    .each_mut()
                    .map(|node| node.client.call(&[b"DEBUG", &b"DIGEST-VALUE"[..], key.bytes()]));
                if ours != theirs {
                    let [ours, theirs] =
                        nodes.each_mut().map(|node| node.client.call(&[b"DUMP", key.bytes()]));
                    names += &format!("\n{db}:{}\n  {ours}\n  {theirs}", key.bytes().escape_ascii());
                }
            }
        }
        names
    }
}
