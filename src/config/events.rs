//! The value of `notify-keyspace-events`.

use super::syntax::{Reason, Syntax};

bitflags::bitflags! {
    /// Which classes of event are published, and on which kinds of channel.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct KeyspaceEvents: u32 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        const MODULE = 1 << 9;
        const ARRAY = 1 << 10;
        /// All of the above: what `A` stands for.
        const USUAL_CLASSES = (1 << 11) - 1;

        const NEW = 1 << 11;
        const OVERWRITTEN = 1 << 12;
        const TYPE_CHANGED = 1 << 13;
        const KEY_MISS = 1 << 14;

        const KEYSPACE = 1 << 15;
        const KEYEVENT = 1 << 16;
        const SUBKEYSPACE = 1 << 17;
        const SUBKEYEVENT = 1 << 18;
        const SUBKEYSPACE_ITEM = 1 << 19;
        const SUBKEYSPACE_EVENT = 1 << 20;
    }
}

impl KeyspaceEvents {
    /// In the order in which they are shown.
    const LETTERS: [(u8, Self); 22] = [
        (b'A', Self::USUAL_CLASSES),
        (b'g', Self::GENERIC),
        (b'$', Self::STRING),
        (b'l', Self::LIST),
        (b's', Self::SET),
        (b'h', Self::HASH),
        (b'z', Self::SORTED_SET),
        (b'x', Self::EXPIRED),
        (b'e', Self::EVICTED),
        (b't', Self::STREAM),
        (b'd', Self::MODULE),
        (b'a', Self::ARRAY),
        (b'n', Self::NEW),
        (b'o', Self::OVERWRITTEN),
        (b'c', Self::TYPE_CHANGED),
        (b'K', Self::KEYSPACE),
        (b'E', Self::KEYEVENT),
        (b'm', Self::KEY_MISS),
        (b'S', Self::SUBKEYSPACE),
        (b'T', Self::SUBKEYEVENT),
        (b'I', Self::SUBKEYSPACE_ITEM),
        (b'V', Self::SUBKEYSPACE_EVENT),
    ];
}

pub(super) struct EventLetters;

impl Syntax<KeyspaceEvents> for EventLetters {
    fn read(&self, words: &[&[u8]], value: &mut KeyspaceEvents) -> Result<(), Reason> {
        let events =
            |given| KeyspaceEvents::LETTERS.iter().find(|(letter, _)| letter == given).map(|row| row.1);
        let events: Option<_> = words[0].iter().map(events).collect();
        *value = events.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")?;
        Ok(())
    }

    fn show(&self, value: &KeyspaceEvents) -> Vec<u8> {
        let (mut letters, mut unshown) = (Vec::new(), *value);
        // Redis omits these three after `A`, although `A` does not stand for them.
        if value.contains(KeyspaceEvents::USUAL_CLASSES) {
            unshown -= KeyspaceEvents::NEW | KeyspaceEvents::OVERWRITTEN | KeyspaceEvents::TYPE_CHANGED;
        }
        for (letter, events) in KeyspaceEvents::LETTERS {
            if unshown.contains(events) {
                unshown -= events;
                letters.push(letter);
            }
        }
        letters
    }

    fn describe(&self) -> String {
        format!("letters of `{}`", String::from_iter(KeyspaceEvents::LETTERS.map(|row| char::from(row.0))))
    }
}
