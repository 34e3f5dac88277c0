//! The subcommands of `CLIENT` for client-side caching.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::commands::prelude::*;
use crate::engine::{Caching, Serial, Tracker, TrackingMode};

const TWO_REDIRECTS: Error = Error::new("ERR A client can only redirect to a single other client");
const NO_SUCH_RECEIVER: Error = Error::new("ERR The client ID you want redirect to does not exist");
const PREFIX_WITHOUT_BCAST: Error = Error::new("ERR PREFIX option requires BCAST mode to be enabled");
const OPT_WITH_BCAST: Error = Error::new("ERR OPTIN and OPTOUT are not compatible with BCAST");
const BOTH_OPTS: Error = Error::new("ERR You can't specify both OPTIN mode and OPTOUT mode");
const BCAST_SWITCH: Error = Error::new(
    "ERR You can't switch BCAST mode on/off before disabling tracking for this client, and then \
     re-enabling it with a different mode.",
);
const OPT_SWITCH: Error = Error::new(
    "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then \
     re-enabling it with a different mode.",
);
const CACHING_WITHOUT_TRACKING: Error = Error::new(
    "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled",
);
const YES_WITHOUT_OPTIN: Error =
    Error::new("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.");
const NO_WITHOUT_OPTOUT: Error =
    Error::new("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.");

/// The options of `CLIENT TRACKING`, before they have been checked against one another.
#[derive(Default)]
struct Wishes<'a> {
    redirect: Option<Serial>,
    prefixes: Vec<&'a [u8]>,
    broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
}

pub fn tracking(call: &mut Call) -> Outcome {
    let wishes = Wishes::parse(call)?;
    match &*Keyword::new(call.args[2]) {
        b"ON" => {
            let tracker = wishes.into_tracker(call.core.tracking.tracker(call.client))?;
            call.core.tracking.start(call.client, tracker);
        }
        b"OFF" => call.core.tracking.stop(call.client),
        _ => return Err(Error::SYNTAX),
    }
    call.update_listeners();
    call.reply.ok();
    Ok(())
}

impl<'a> Wishes<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let (mut wishes, mut options) = (Self::default(), Options::new(&call.args[3..]));
        while let Some(option) = options.keyword() {
            match &*option {
                b"REDIRECT" if wishes.redirect.is_some() && !options.rest.is_empty() => {
                    return Err(TWO_REDIRECTS);
                }
                b"REDIRECT" => {
                    let serial = Serial(args::integer(options.value()?)?.cast_unsigned());
                    call.core.clients.with_serial(serial).ok_or(NO_SUCH_RECEIVER)?;
                    wishes.redirect = Some(serial);
                }
                b"PREFIX" => wishes.prefixes.push(options.value()?),
                b"BCAST" => wishes.broadcast = true,
                b"OPTIN" => wishes.opt_in = true,
                b"OPTOUT" => wishes.opt_out = true,
                b"NOLOOP" => wishes.no_loop = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(wishes)
    }

    fn into_tracker(self, old: Option<&Tracker>) -> Result<Tracker, Error> {
        let old_mode = old.map(|old| old.mode);
        let mode = match (self.broadcast, self.opt_in, self.opt_out) {
            (false, ..) if !self.prefixes.is_empty() => return Err(PREFIX_WITHOUT_BCAST),
            _ if old_mode.is_some_and(|old| (old == TrackingMode::Broadcast) != self.broadcast) => {
                return Err(BCAST_SWITCH);
            }
            (true, false, false) => TrackingMode::Broadcast,
            (true, ..) => return Err(OPT_WITH_BCAST),
            (false, true, true) => return Err(BOTH_OPTS),
            (false, true, false) if old_mode != Some(TrackingMode::OptOut) => TrackingMode::OptIn,
            (false, false, true) if old_mode != Some(TrackingMode::OptIn) => TrackingMode::OptOut,
            (false, false, false) => TrackingMode::AllReads,
            _ => return Err(OPT_SWITCH),
        };
        let mut prefixes = BTreeSet::new();
        for prefix in self.prefixes {
            if let Some(other) = old.and_then(|old| overlapping(&old.prefixes, prefix)) {
                return Err(overlap_error(prefix, "an existing", other));
            }
            if let Some(other) = overlapping(&prefixes, prefix) {
                return Err(overlap_error(other, "another provided", prefix));
            }
            prefixes.insert(prefix.into());
        }
        if self.broadcast && prefixes.is_empty() {
            prefixes.insert(Box::default());
        }
        Ok(Tracker { mode, redirect: self.redirect, no_loop: self.no_loop, prefixes, ..Tracker::default() })
    }
}

/// Among prefixes that do not overlap one another, only the neighbours of a new one can overlap it.
fn overlapping<'a>(prefixes: &'a BTreeSet<Box<[u8]>>, new: &[u8]) -> Option<&'a [u8]> {
    let before = prefixes.range::<[u8], _>((Bound::Unbounded, Bound::Included(new))).next_back();
    let after = prefixes.range::<[u8], _>((Bound::Excluded(new), Bound::Unbounded)).next();
    before.filter(|old| new.starts_with(old)).or(after.filter(|old| old.starts_with(new))).map(|old| &**old)
}

fn overlap_error(prefix: &[u8], which: &str, other: &[u8]) -> Error {
    let middle = format!("' overlaps with {which} prefix '");
    let text = [
        b"ERR Prefix '",
        prefix,
        middle.as_bytes(),
        other,
        b"'. Prefixes for a single client must not overlap.",
    ];
    text.concat().into()
}

pub fn caching(call: &mut Call) -> Outcome {
    let tracker = call.core.tracking.tracker_mut(call.client).ok_or(CACHING_WITHOUT_TRACKING)?;
    match (&*Keyword::new(call.args[2]), tracker.mode) {
        (b"YES", TrackingMode::OptIn) | (b"NO", TrackingMode::OptOut) => {
            tracker.caching = Caching::ExceptionForNext
        }
        (b"YES", _) => return Err(YES_WITHOUT_OPTIN),
        (b"NO", _) => return Err(NO_WITHOUT_OPTOUT),
        _ => return Err(Error::SYNTAX),
    }
    call.reply.ok();
    Ok(())
}

pub fn getredir(call: &mut Call) -> Outcome {
    call.reply.integer(call.core.tracking.redirect_number(call.client));
    Ok(())
}

pub fn trackinginfo(call: &mut Call) -> Outcome {
    let tracker = call.core.tracking.tracker(call.client);
    let flags = tracker.map_or(vec!["off"], flag_names);
    call.reply.map(3);
    call.reply.field("flags").set(flags.len());
    flags.into_iter().for_each(|flag| call.reply.bulk(flag));
    call.reply.field("redirect").integer(call.core.tracking.redirect_number(call.client));
    call.reply.field("prefixes").bulks(tracker.map(|tracker| tracker.prefixes.iter()).unwrap_or_default());
    Ok(())
}

fn flag_names(tracker: &Tracker) -> Vec<&'static str> {
    let (mode, exception) = match tracker.mode {
        TrackingMode::AllReads => (None, None),
        TrackingMode::Broadcast => (Some("bcast"), None),
        TrackingMode::OptIn => (Some("optin"), Some("caching-yes")),
        TrackingMode::OptOut => (Some("optout"), Some("caching-no")),
    };
    let flags = [
        Some("on"),
        mode,
        exception.filter(|_| tracker.caching != Caching::AsUsual),
        tracker.no_loop.then_some("noloop"),
        tracker.redirect_is_broken.then_some("broken_redirect"),
    ];
    flags.into_iter().flatten().collect()
}
