//! Compiled scripts, by their SHA-1 and by a much cheaper hash of their bodies.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::{Interpreter, shebang};
use crate::collections::footprint::Progress;
use crate::engine::{Core, Error};
use crate::script::{Flags, Handle, Kind, Sha, sha1_hex};
use crate::sys::Mover;

/// How many scripts are kept that came by `EVAL`. Those that were loaded stay until they are flushed.
const EVICTABLE_MAX: usize = 500;

/// An index into `Cache::entries`.
type Place = usize;

#[derive(Default)]
pub struct Cache {
    pub interpreter: Interpreter,
    entries: Vec<Entry>,
    by_sha: HashMap<Sha, Place>,
    /// Only a hint, since bodies may collide.
    by_body: HashMap<u64, Place>,
    evictable: Vec<Place>,
    uses: u64,
}

struct Entry {
    script: Script,
    body: Box<[u8]>,
    /// The value of `uses` when it last ran.
    last_use: u64,
}

#[derive(Clone, Copy)]
pub struct Script {
    pub sha: Sha,
    pub code: Handle,
    pub flags: Option<Flags>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    Evictable,
    Permanent,
}

impl Cache {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Moves one body if it is stray.
    pub fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        mover.renew_slice(&mut self.entries.get_mut(progress.index())?.body);
        Some(Progress::after(progress.index()))
    }

    pub(super) fn find(&self, sha: &[u8]) -> Option<Script> {
        let sha = Sha::try_from(sha).ok()?.map(|digit| digit.to_ascii_lowercase());
        self.by_sha.get(&sha).map(|&place| self.entries[place].script)
    }

    pub(super) fn find_or_compile(
        &mut self,
        body: &[u8],
        tenure: Tenure,
        core: &mut Core,
    ) -> Result<Script, Error> {
        let hinted = self.by_body.get(&xxh3_64(body)).map(|&place| &self.entries[place]);
        let script = match hinted.filter(|entry| *entry.body == *body) {
            Some(entry) => entry.script,
            None => {
                let sha = sha1_hex(body);
                self.find(&sha).map_or_else(|| self.compile(body, sha, tenure, core), Ok)?
            }
        };
        if tenure == Tenure::Permanent {
            self.evictable.retain(|&place| place != script.place);
        }
        Ok(script)
    }

    pub(super) fn note_use(&mut self, script: &Script) {
        self.uses += 1;
        self.entries[script.place].last_use = self.uses;
    }

    fn compile(&mut self, body: &[u8], sha: Sha, tenure: Tenure, core: &mut Core) -> Result<Script, Error> {
        let (flags, source) = shebang::of_script(body)?;
        let code = self.interpreter.get(Kind::Script, &core.config).compile_script(source)?;
        let stalest = (tenure == Tenure::Evictable && self.evictable.len() == EVICTABLE_MAX)
            .then(|| self.evictable.iter().copied().min_by_key(|&place| self.entries[place].last_use))
            .flatten();
        let script = Script { sha, code, flags, place: stalest.unwrap_or(self.entries.len()) };
        let entry = Entry { script, body: body.into(), last_use: self.uses };
        if let Some(place) = stalest {
            let evicted = std::mem::replace(&mut self.entries[place], entry);
            self.by_sha.remove(&evicted.script.sha);
            self.by_body.remove(&xxh3_64(&evicted.body));
            self.interpreter.get(Kind::Script, &core.config).release(evicted.script.code);
            core.stats.evicted_scripts += 1;
        } else {
            self.entries.push(entry);
            self.evictable.extend((tenure == Tenure::Evictable).then_some(script.place));
        }
        self.by_sha.insert(sha, script.place);
        self.by_body.insert(xxh3_64(body), script.place);
        Ok(script)
    }
}
