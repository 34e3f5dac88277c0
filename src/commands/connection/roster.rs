//! The subcommands of `CLIENT` that describe connections, or close them.

use crate::collections::parse_integer;
use crate::commands::prelude::*;
use crate::engine::{Client, ClientId, Modes, Serial};

const BAD_LISTED_ID: Error = Error::new("ERR Invalid client ID");
const BAD_KILLED_ID: Error = Error::new("ERR client-id should be greater than 0");
const BAD_AGE: Error = Error::new("ERR maxage is not an integer or out of range");
const NO_AGE: Error = Error::new("ERR maxage should be greater than 0");
const NO_SUCH_CLIENT: Error = Error::new("ERR No such client");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Normal,
    Subscriber,
    Primary,
    Replica,
}

impl Role {
    fn parse(name: &[u8]) -> Result<Self, Error> {
        match &*Keyword::new(name) {
            b"NORMAL" => Ok(Self::Normal),
            b"PUBSUB" => Ok(Self::Subscriber),
            b"MASTER" => Ok(Self::Primary),
            b"REPLICA" | b"SLAVE" => Ok(Self::Replica),
            _ => Err(Error::quoting("ERR Unknown client type '", name, "'")),
        }
    }

    fn of(client: &Client) -> Self {
        match client.modes() {
            modes if modes.contains(Modes::PRIMARY) => Self::Primary,
            modes if modes.contains(Modes::REPLICA) => Self::Replica,
            modes if modes.contains(Modes::SUBSCRIBED) => Self::Subscriber,
            _ => Self::Normal,
        }
    }
}

/// A client is picked if it meets every condition that is given.
#[derive(Default)]
struct Filter<'a> {
    serial: Option<Serial>,
    role: Option<Role>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    age_seconds_min: u64,
    spared: Option<ClientId>,
}

impl<'a> Filter<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let mut filter = Self { spared: Some(call.client), ..Self::default() };
        for pair in call.args[2..].chunks(2) {
            let &[name, value] = pair else { return Err(Error::SYNTAX) };
            match (&*Keyword::new(name), &*Keyword::new(value)) {
                (b"ID", _) => {
                    filter.serial = Some(Serial(positive(parse_integer(value)).ok_or(BAD_KILLED_ID)?));
                }
                (b"MAXAGE", _) => {
                    let seconds = parse_integer(value).ok_or(BAD_AGE)?;
                    filter.age_seconds_min = positive(Some(seconds)).ok_or(NO_AGE)?;
                }
                (b"TYPE", _) => filter.role = Some(Role::parse(value)?),
                (b"ADDR", _) => filter.address = Some(value),
                (b"LADDR", _) => filter.local_address = Some(value),
                (b"USER", _) if call.core.users.get(value).is_some() => filter.user = Some(value),
                (b"USER", _) => return Err(Error::quoting("ERR No such user '", value, "'")),
                (b"SKIPME", b"YES") => filter.spared = Some(call.client),
                (b"SKIPME", b"NO") => filter.spared = None,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(filter)
    }

    /// Oldest first.
    fn pick(&self, call: &Call) -> Vec<ClientId> {
        let is_picked = |&(id, client): &(ClientId, &Client)| {
            !client.is_as_good_as_gone()
                && self.spared != Some(id)
                && self.serial.is_none_or(|serial| serial == client.serial)
                && self.role.is_none_or(|role| role == Role::of(client))
                && self.address.is_none_or(|wanted| wanted == call.core.address_of(id).as_bytes())
                && self
                    .local_address
                    .is_none_or(|wanted| wanted == call.core.local_address_of(id, call.host).as_bytes())
                && self.user.is_none_or(|name| client.user().is_some_and(|user| user.name() == name))
                && call.db.now().since(client.connected_at).as_secs() >= self.age_seconds_min
        };
        let mut picked: Vec<_> = call.core.clients.iter().filter(is_picked).map(|(id, _)| id).collect();
        picked.sort_unstable_by_key(|&id| call.core.clients[id].serial);
        picked
    }
}

fn positive(number: Option<i64>) -> Option<u64> {
    number.filter(|&number| number > 0).map(i64::cast_unsigned)
}

pub fn info(call: &mut Call) -> Outcome {
    let line = describe(call, call.client);
    call.reply.verbatim(line);
    Ok(())
}

pub fn list(call: &mut Call) -> Outcome {
    // Those who are due to go are not shown.
    let caller = call.client;
    call.nested().0.enforce_client_memory(Some(caller));
    let clients = match &call.args[2..] {
        [] => Filter::default().pick(call),
        [word, role] if word.eq_ignore_ascii_case(b"TYPE") => {
            Filter { role: Some(Role::parse(role)?), ..Filter::default() }.pick(call)
        }
        [word, ids @ ..] if word.eq_ignore_ascii_case(b"ID") && !ids.is_empty() => {
            let ids: Option<Vec<_>> = ids.iter().map(|id| parse_integer(id)).collect();
            let find = |id: i64| call.core.clients.with_serial(Serial(id.cast_unsigned()));
            ids.ok_or(BAD_LISTED_ID)?.into_iter().filter_map(find).collect()
        }
        _ => return Err(Error::SYNTAX),
    };
    let text: String = clients.into_iter().map(|id| describe(call, id)).collect();
    call.reply.verbatim(text);
    Ok(())
}

pub fn kill(call: &mut Call) -> Outcome {
    let victims = if let [_, _, address] = call.args {
        let victims = Filter { address: Some(address), ..Filter::default() }.pick(call);
        if victims.is_empty() {
            return Err(NO_SUCH_CLIENT);
        }
        call.reply.ok();
        victims
    } else {
        let victims = Filter::parse(call)?.pick(call);
        call.reply.integer(victims.len());
        victims
    };
    let (caller, mut context) = (call.client, call.nested().0);
    victims.into_iter().for_each(|victim| context.dismiss(victim, caller));
    Ok(())
}

fn describe(call: &mut Call, client: ClientId) -> String {
    call.nested().0.describe_client(client) + "\n"
}
