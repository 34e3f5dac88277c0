//! Keyspace notifications: the journal's changes, published as messages.

use super::PubSub;
use crate::config::KeyspaceEvents as Wanted;
use crate::engine::Clients;
use crate::keyspace::{Change, Class};

pub fn announce(change: Change, wanted: Wanted, pubsub: &mut PubSub, clients: &mut Clients) {
    let Change::Key { db, key, event, fields } = change else { return };
    if !wanted.intersects(setting_for(event.class)) || !pubsub.has_listeners() {
        return;
    }
    let (mut digits, name) = (itoa::Buffer::new(), event.name.as_bytes());
    let db = digits.format(db.number()).as_bytes();
    let mut publish = |channels: Wanted, kind: &str, subject: &[&[u8]], message: &[u8]| {
        if wanted.contains(channels) {
            let channel = [&[b"__", kind.as_bytes(), b"@", db, b"__:"], subject].concat().concat();
            pubsub.publish(&channel, message, clients);
        }
    };
    publish(Wanted::KEYSPACE, "keyspace", &[key], name);
    publish(Wanted::KEYEVENT, "keyevent", &[name], key);

    let subkey_channels =
        Wanted::SUBKEYSPACE | Wanted::SUBKEYEVENT | Wanted::SUBKEYSPACE_ITEM | Wanted::SUBKEYSPACE_EVENT;
    if fields.iter().len() == 0 || !wanted.intersects(subkey_channels) {
        return;
    }
    let list = fields.iter().map(with_length).collect::<Vec<_>>().join(&b',');
    publish(Wanted::SUBKEYSPACE, "subkeyspace", &[key], &[name, b"|", &list].concat());
    publish(Wanted::SUBKEYEVENT, "subkeyevent", &[name], &[&with_length(key), &b"|"[..], &list].concat());
    // The line break parts the key from the field, so a key that has one would be ambiguous.
    for field in fields.iter().filter(|_| !key.contains(&b'\n')) {
        publish(Wanted::SUBKEYSPACE_ITEM, "subkeyspaceitem", &[key, b"\n", field], name);
    }
    publish(Wanted::SUBKEYSPACE_EVENT, "subkeyspaceevent", &[name, b"|", key], &list);
}

fn with_length(text: &[u8]) -> Vec<u8> {
    [itoa::Buffer::new().format(text.len()).as_bytes(), b":", text].concat()
}

fn setting_for(class: Class) -> Wanted {
    match class {
        Class::Generic => Wanted::GENERIC,
        Class::String => Wanted::STRING,
        Class::List => Wanted::LIST,
        Class::Set => Wanted::SET,
        Class::SortedSet => Wanted::SORTED_SET,
        Class::Hash => Wanted::HASH,
        Class::Stream => Wanted::STREAM,
        Class::Array => Wanted::ARRAY,
        Class::Expired => Wanted::EXPIRED,
        Class::Evicted => Wanted::EVICTED,
        Class::Miss => Wanted::KEY_MISS,
        Class::New => Wanted::NEW,
        Class::Overwritten => Wanted::OVERWRITTEN,
        Class::TypeChanged => Wanted::TYPE_CHANGED,
        Class::Silent => Wanted::empty(),
    }
}
