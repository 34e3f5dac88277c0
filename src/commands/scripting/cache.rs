//! Compiled scripts, by their SHA-1 and by a much cheaper hash of their bodies.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::{Interpreter, shebang};
use crate::engine::{Core, Error};
use crate::script::{Flags, Handle, Kind, Sha, sha1_hex};

/// How many scripts are kept that came by `EVAL`. Those that were loaded stay until they are flushed.
const EVICTABLE_MAX: usize = 500;

#[derive(Default)]
pub struct Cache {
    pub interpreter: Interpreter,
    by_sha: HashMap<Sha, (Script, Box<[u8]>)>,
    /// Only a hint, since bodies may collide.
    by_body: HashMap<u64, Sha>,
    /// Each with the value of `uses` when it last ran.
    evictable: Vec<(Sha, u64)>,
    uses: u64,
}

#[derive(Clone, Copy)]
pub struct Script {
    pub sha: Sha,
    pub code: Handle,
    pub flags: Option<Flags>,
    /// Its place among the evictable ones.
    place: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    Evictable,
    Permanent,
}

impl Cache {
    pub fn count(&self) -> usize {
        self.by_sha.len()
    }

    pub(super) fn find(&self, sha: &[u8]) -> Option<Script> {
        let sha = Sha::try_from(sha).ok()?.map(|digit| digit.to_ascii_lowercase());
        self.by_sha.get(&sha).map(|&(script, _)| script)
    }

    pub(super) fn find_or_compile(
        &mut self,
        body: &[u8],
        tenure: Tenure,
        core: &mut Core,
    ) -> Result<Script, Error> {
        let hash = xxh3_64(body);
        let hinted = self.by_body.get(&hash).and_then(|sha| self.by_sha.get(sha));
        if let Some(&(script, _)) = hinted.filter(|(_, known)| **known == *body) {
            return Ok(script);
        }
        let sha = sha1_hex(body);
        if let Some(script) = self.find(&sha) {
            return Ok(script);
        }
        let (flags, source) = shebang::of_script(body)?;
        let code = self.interpreter.get(Kind::Script, &core.config).compile_script(source)?;
        let place = (tenure == Tenure::Evictable).then(|| self.make_place(sha, core));
        let script = Script { sha, code, flags, place };
        self.by_sha.insert(sha, (script, body.into()));
        self.by_body.insert(hash, sha);
        Ok(script)
    }

    /// As `find_or_compile`, and the script stays even if it first came by `EVAL`.
    pub(super) fn load(&mut self, body: &[u8], core: &mut Core) -> Result<Sha, Error> {
        let Script { sha, place, .. } = self.find_or_compile(body, Tenure::Permanent, core)?;
        if let Some(place) = place {
            self.evictable.swap_remove(place);
            let moved = self.evictable.get(place).map(|&(moved, _)| (moved, Some(place)));
            for (sha, place) in moved.into_iter().chain([(sha, None)]) {
                self.by_sha.get_mut(&sha).expect("an evictable script is cached").0.place = place;
            }
        }
        Ok(sha)
    }

    pub(super) fn note_use(&mut self, script: &Script) {
        if let Some(place) = script.place {
            self.uses += 1;
            self.evictable[place].1 = self.uses;
        }
    }

    fn make_place(&mut self, sha: Sha, core: &mut Core) -> usize {
        if self.evictable.len() < EVICTABLE_MAX {
            self.evictable.push((sha, self.uses));
            return self.evictable.len() - 1;
        }
        let place = (0..EVICTABLE_MAX).min_by_key(|&place| self.evictable[place].1).unwrap_or_default();
        let (stalest, _) = std::mem::replace(&mut self.evictable[place], (sha, self.uses));
        let (script, body) = self.by_sha.remove(&stalest).expect("an evictable script is cached");
        self.by_body.remove(&xxh3_64(&body));
        self.interpreter.get(Kind::Script, &core.config).release(script.code);
        core.stats.evicted_scripts += 1;
        place
    }
}
