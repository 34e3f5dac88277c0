//! What is known of each client, and the memory that it holds.

use std::fmt::{Display, Write};

use super::{Client, ClientId, Context, Core, Habits, Host, Modes, Peer, Topic, TrackingMode};

impl Core {
    pub fn address_of(&self, client: ClientId) -> String {
        self.socket_path_of(client).map_or_else(|| self.clients[client].peer.to_string(), |path| path + ":0")
    }

    /// On one line, if the client has come by the Unix socket.
    pub(super) fn socket_path_of(&self, client: ClientId) -> Option<String> {
        let path =
            self.config.unixsocket.as_ref().filter(|_| matches!(self.clients[client].peer, Peer::Unix))?;
        Some(path.display().to_string().replace(['\r', '\n'], " "))
    }

    /// The address that a client has connected to.
    pub fn local_address_of(&self, client: ClientId, host: &dyn Host) -> String {
        host.local_address(client).map_or_else(|| self.address_of(client), |address| address.to_string())
    }

    /// All that would be freed if a client left, and the values that its unsent replies share.
    pub fn footprint_of(&self, id: ClientId, host: &dyn Host) -> usize {
        let (client, vitals) = (&self.clients[id], host.vitals(id));
        let prefixes = self.tracking.tracker(id).into_iter().flat_map(|tracker| &tracker.prefixes);
        size_of::<Client>()
            + (vitals.input_capacity + vitals.output_memory + client.reply.len().max(client.reply.capacity()))
            + (client.backlog.bytes() + client.transaction().map_or(0, |queued| queued.size()))
            + (self.blocked.bytes_for(id) + self.watches.bytes_for(id) + self.pubsub.bytes_for(id))
            + prefixes.map(|prefix| registration_bytes(prefix)).sum::<usize>()
    }
}

/// About what it takes to list a client under a name, and the name under the client.
pub(super) fn registration_bytes(name: &[u8]) -> usize {
    const LISTS_BYTES: usize = 160;
    LISTS_BYTES + 2 * name.len()
}

impl<S> Context<'_, S> {
    /// One line of `name=value` pairs, without its ending.
    pub fn describe_client(&self, id: ClientId) -> String {
        let (core, now, vitals) = (&*self.core, self.db.now(), self.host.vitals(id));
        let (client, reply) = (&core.clients[id], &core.clients[id].reply);
        let mut line = format!("id={}", client.serial.0);
        let mut field = |name: &str, value: &dyn Display| _ = write!(line, " {name}={value}");
        field("addr", &core.address_of(id));
        field("laddr", &core.local_address_of(id, self.host));
        field("fd", &vitals.descriptor.unwrap_or(-1));
        field("name", &String::from_utf8_lossy(&client.labels.name));
        field("age", &now.since(client.connected_at).as_secs());
        field("idle", &now.since(client.last_active).as_secs());
        field("flags", &flags(core, id));
        field("db", &client.db.number());
        for (name, topic) in ["sub", "psub", "ssub"].into_iter().zip(Topic::ALL) {
            field(name, &core.pubsub.subscription_count(id, topic));
        }
        field("multi", &client.transaction().map_or(-1, |queued| queued.request_count() as i64));
        field("watch", &core.watches.count_for(id));
        field("qbuf", &vitals.input_bytes);
        field("qbuf-free", &vitals.input_capacity.saturating_sub(vitals.input_bytes));
        field("argv-mem", &(client.backlog.bytes() + core.blocked.bytes_for(id)));
        field("multi-mem", &client.transaction().map_or(0, |queued| queued.size()));
        field("rbs", &reply.capacity());
        field("rbp", &client.reply_bytes_hint);
        field("obl", &reply.len());
        field("oll", &vitals.unsent_replies);
        field("omem", &vitals.unsent_bytes);
        field("omem-shared", &vitals.unsent_shared_bytes);
        field("omem-unshared", &vitals.unsent_bytes.saturating_sub(vitals.unsent_shared_bytes));
        field("tot-mem", &core.footprint_of(id, self.host));
        field("events", &if vitals.unsent_bytes > 0 { "rw" } else { "r" });
        field("cmd", &client.last_command.map_or("NULL", |command| &self.table[command].full_name));
        field("user", &String::from_utf8_lossy(client.user().map_or(b"(superuser)", |user| user.name())));
        field("redir", &core.tracking.redirect_number(id));
        field("resp", &if client.speaks_resp3() { 3 } else { 2 });
        field("lib-name", &String::from_utf8_lossy(&client.labels.library_name));
        field("lib-ver", &String::from_utf8_lossy(&client.labels.library_version));
        field("io-thread", &vitals.io_thread);
        field("tot-net-in", &vitals.bytes_in);
        field("tot-net-out", &vitals.bytes_out);
        field("tot-cmds", &client.commands_run);
        field("read-events", &vitals.reads);
        field("avg-pipeline-len-sum", &client.pipelines.requests);
        field("avg-pipeline-len-cnt", &client.pipelines.batches);
        line
    }
}

fn flags(core: &Core, id: ClientId) -> String {
    let (client, tracker) = (&core.clients[id], core.tracking.tracker(id));
    let letters = [
        ('O', client.modes.contains(Modes::MONITORING)),
        ('S', client.modes.contains(Modes::REPLICA)),
        ('M', client.modes.contains(Modes::PRIMARY)),
        ('P', client.modes.contains(Modes::SUBSCRIBED)),
        ('x', client.transaction().is_some()),
        ('b', client.is_waiting()),
        ('t', tracker.is_some()),
        ('R', tracker.is_some_and(|tracker| tracker.redirect_is_broken)),
        ('B', tracker.is_some_and(|tracker| tracker.mode == TrackingMode::Broadcast)),
        ('d', core.watches.is_touched(id)),
        ('c', client.is_ending()),
        ('U', matches!(client.peer, Peer::Unix)),
        ('e', client.habits.contains(Habits::NO_EVICT)),
        ('T', client.habits.contains(Habits::NO_TOUCH)),
    ];
    let flags: String = letters.into_iter().filter_map(|(letter, is_set)| is_set.then_some(letter)).collect();
    if flags.is_empty() { "N".into() } else { flags }
}
