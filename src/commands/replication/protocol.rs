//! The commands that primaries and replicas send each other.

use crate::collections::parse_integer;
use crate::commands::prelude::*;
use crate::engine::{Modes, Offset};
use crate::replication::primary::{self, Introduction, Request, Wants};
use crate::replication::{self, HistoryId, Point, parse_offset};

const HOST_BYTES_MAX: usize = 255;

pub fn sync(call: &mut Call) -> Outcome {
    attach(call, Request::Sync)
}

pub fn psync(call: &mut Call) -> Outcome {
    let id = HistoryId::parse(call.args[1]);
    if call.args.get(3).is_some_and(|word| word.eq_ignore_ascii_case(b"FAILOVER")) {
        take_over(call, id)?;
    }
    let next = args::integer(call.args[2]).inspect_err(|_| {
        let peer = call.core.clients[call.client].peer;
        call.core
            .log
            .warning(format_args!("Replica {peer} asks for synchronization but with a wrong offset"));
    })?;
    // What is malformed names a point that no history has.
    let offset = Offset(next.cast_unsigned().wrapping_sub(1));
    let point = (call.args[1] != b"?").then(|| Point { id: id.unwrap_or(HistoryId::BLANK), offset });
    attach(call, Request::Psync(point))
}

fn take_over(call: &mut Call, id: Option<HistoryId>) -> Outcome {
    if call.services.replication.link.is_none() {
        return Err(Error::new("ERR PSYNC FAILOVER can't be sent to a master."));
    }
    if id != Some(call.services.replication.history.id) {
        return Err(Error::new("ERR PSYNC FAILOVER replid must match my replid."));
    }
    let peer = call.client().peer;
    call.core.log.notice(format_args!("MASTER MODE enabled (failover request from {peer})"));
    replication::set_primary(&mut call.nested().0, None);
    Ok(())
}

fn attach(call: &mut Call, request: Request) -> Outcome {
    if call.services.replication.failover.is_some() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while failing over"));
    }
    if !call.services.replication.is_current() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while not connected with my master"));
    }
    if call.core.is_mid_command() {
        return Err(Error::new("ERR Command not allowed inside a transaction"));
    }
    let client = call.client;
    let (mut context, reply) = call.nested();
    primary::attach(&mut context, client, request, reply);
    Ok(())
}

pub fn replconf(call: &mut Call) -> Outcome {
    let (pairs, []) = call.args[1..].as_chunks() else { return Err(Error::SYNTAX) };
    let (replication, client) = (&mut call.services.replication, &call.core.clients[call.client]);
    for (index, &[name, value]) in pairs.iter().enumerate() {
        // Neither of the first two is ever answered.
        match &*Keyword::new(name) {
            b"ACK" => {
                let synced = pairs.get(index + 1).filter(|[name, _]| name.eq_ignore_ascii_case(b"FACK"));
                if let Some(applied) = parse_offset(value) {
                    let synced = synced.and_then(|[_, offset]| parse_offset(offset));
                    replication.replicas.acknowledge(client.serial, applied, synced, call.db.now());
                }
                return Ok(());
            }
            b"GETACK" => {
                let link = replication.link.as_mut().filter(|_| client.modes().contains(Modes::PRIMARY));
                link.into_iter().for_each(|link| link.acknowledge_soon());
                return Ok(());
            }
            _ => introduce(replication.replicas.introduction(call.client, &call.core.clients), name, value)?,
        }
    }
    call.reply.ok();
    Ok(())
}

fn introduce(introduction: &mut Introduction, name: &[u8], value: &[u8]) -> Outcome {
    match &*Keyword::new(name) {
        b"LISTENING-PORT" => introduction.port = args::integer(value)?.try_into().unwrap_or(0),
        b"IP-ADDRESS" if value.len() > HOST_BYTES_MAX => {
            let len = value.len();
            return Err(format!(
                "ERR REPLCONF ip-address provided by replica instance is too long: {len} bytes"
            )
            .into());
        }
        // A comma would pose as another part of its line in `INFO`.
        b"IP-ADDRESS" => introduction.host = Some(String::from_utf8_lossy(value).replace(',', " ")),
        b"CAPA" => {
            introduction.knows_marks |= value.eq_ignore_ascii_case(b"eof");
            introduction.knows_new_ids |= value.eq_ignore_ascii_case(b"psync2");
        }
        b"RDB-ONLY" => match args::integer_in(value, 0..=1)? {
            1 if introduction.wants == Wants::Functions => {}
            1 => introduction.wants = Wants::Snapshot,
            _ => introduction.wants = Wants::Everything,
        },
        b"RDB-FILTER-ONLY" if value.eq_ignore_ascii_case(b"functions") => {
            introduction.wants = Wants::Functions
        }
        b"RDB-FILTER-ONLY" => {
            return Err(Error::quoting("ERR Unsupported rdb-filter-only option: ", value, ""));
        }
        // What Valkey's replicas can read, which is all that Kermes writes for them.
        b"VERSION" if value.split(|&byte| byte == b'.').all(|part| parse_integer(part).is_some()) => {}
        _ => return Err(Error::quoting("ERR Unrecognized REPLCONF option: ", name, "")),
    }
    Ok(())
}
