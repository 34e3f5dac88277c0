//! Giving entries to a consumer, for reads and claims alike.
//!
//! Who gets which entry depends on the clock, so none of those commands enters the write stream as
//! it was sent. Each change to the group goes in as a command that makes just that change.

use super::{CREATE_CONSUMER, GROUP_CHECKED};
use crate::engine::WriteStream;
use crate::keyspace::{Edit, Event};
use crate::sys::UnixMillis;
use crate::value::Stream;
use crate::value::stream::{Consumer, Delivery, Group, Id, Log};

/// A consumer at one moment, by the names that lead to it.
#[derive(Clone, Copy)]
pub struct Recipient<'a> {
    pub key: &'a [u8],
    pub group: &'a [u8],
    pub consumer: &'a [u8],
    pub now: UnixMillis,
}

/// One consumer's visit to its group.
pub struct Handout<'a> {
    pub log: &'a Log,
    group: &'a mut Group,
    recipient: Recipient<'a>,
    write_stream: &'a mut WriteStream,
    has_changed: bool,
    /// How many entries the group has moved on by.
    advanced: usize,
    /// The group's last id, as a replay of the write stream has it so far.
    written_last_id: Id,
    has_written_consumer: bool,
}

impl Recipient<'_> {
    /// Runs `serve` for this consumer, which is added to the group if it is new. The group exists.
    pub fn visit<R>(
        self,
        stream: &mut Edit<Stream>,
        write_stream: &mut WriteStream,
        serve: impl FnOnce(&mut Handout) -> R,
    ) -> R {
        let is_new = stream.change(CREATE_CONSUMER, |stream| {
            stream.groups.get_mut(self.group).expect(GROUP_CHECKED).add_consumer(self.consumer, self.now)
        });
        let (_, result) = stream.change(Event::SILENT, |stream| {
            let (group, log) = stream.group_mut(self.group).expect(GROUP_CHECKED);
            let mut handout = Handout {
                log,
                written_last_id: group.last_id,
                group,
                recipient: self,
                write_stream,
                has_changed: false,
                advanced: 0,
                has_written_consumer: !is_new,
            };
            let result = serve(&mut handout);
            (handout.finish(), result)
        });
        result
    }
}

impl Handout<'_> {
    pub fn group(&self) -> &Group {
        self.group
    }

    pub fn now(&self) -> UnixMillis {
        self.recipient.now
    }

    /// Moves the group on to the next entry.
    pub fn advance(&mut self, id: Id) {
        self.group.advance(self.log, id);
        self.advanced += 1;
    }

    /// Moves the group on to `id` if it is behind that, without counting entries as read.
    pub fn skip_to(&mut self, id: Id) {
        let Recipient { key, group, consumer, .. } = self.recipient;
        if id > self.group.last_id {
            (self.group.last_id, self.written_last_id) = (id, id);
            self.has_changed = true;
            // No entry has the id 0-0, so this claims nothing.
            self.write_stream.rewrite(|command| {
                command.arg("XCLAIM").args([key, group, consumer]).args(["0", "0-0", "LASTID"]).arg(id.text())
            });
        }
    }

    /// Makes an entry pending for the consumer.
    pub fn give(&mut self, id: Id, delivery: Delivery) {
        self.give_again(id, delivery);
        self.consumer().active = Some(self.now());
        self.has_changed = true;
    }

    /// As `give`, for an entry that the consumer has already. That is no activity and no change.
    pub fn give_again(&mut self, id: Id, delivery: Delivery) {
        let Recipient { key, group, consumer, .. } = self.recipient;
        self.group.assign(id, consumer, delivery);
        self.has_written_consumer = true;
        self.write_stream.rewrite(|command| {
            command.arg("XCLAIM").args([key, group, consumer]).arg("0").arg(id.text());
            command.arg("TIME").integer(delivery.time.0).arg("RETRYCOUNT").integer(delivery.count);
            command.args(["FORCE", "JUSTID", "LASTID"]).arg(self.written_last_id.text())
        });
    }

    /// Takes an entry that no longer exists off the pending list.
    pub fn discard(&mut self, id: Id) {
        let Recipient { key, group, .. } = self.recipient;
        if self.group.acknowledge(id) {
            self.has_changed = true;
            self.write_stream.rewrite(|command| command.arg("XACK").args([key, group]).arg(id.text()));
        }
    }

    fn consumer(&mut self) -> &mut Consumer {
        self.group.consumer_mut(self.recipient.consumer).expect("the visit began by adding it")
    }

    /// Returns whether the visit was a write.
    fn finish(mut self) -> bool {
        let Recipient { key, group, consumer, now } = self.recipient;
        self.consumer().seen = now;
        if self.advanced > 0 {
            self.write_position();
        }
        if !self.has_written_consumer {
            self.write_stream
                .rewrite(|command| command.args(["XGROUP", "CREATECONSUMER"]).args([key, group, consumer]));
        }
        self.has_changed || self.advanced > 0
    }

    fn write_position(&mut self) {
        let Recipient { key, group, consumer, .. } = self.recipient;
        self.write_stream.rewrite(|command| match self.group.entries_read {
            // `XSETID` can lead to a count that `SETID` would not take. Reading again gets there too.
            Some(read) if read > self.log.entries_added.min(i64::MAX as u64) => {
                command
                    .args(["XREADGROUP", "GROUP"])
                    .args([group, consumer])
                    .arg("COUNT")
                    .integer(self.advanced);
                command.args(["NOACK", "STREAMS"]).arg(key).arg(">")
            }
            read => {
                command.args(["XGROUP", "SETID"]).args([key, group]).arg(self.group.last_id.text());
                command.arg("ENTRIESREAD").integer(read.map_or(-1, |read| read as i64))
            }
        });
    }
}
