-- +goose Up

-- One row: the newest generation of the journal that these tables hold.
CREATE TABLE journal (
    generation INTEGER NOT NULL,
    salt       INTEGER NOT NULL
) STRICT;
INSERT INTO journal VALUES (0, random() & 0xffffffff);

-- The log. A run is a stream's events from one generation, encoded as in codec.go.
CREATE TABLE runs (
    stream TEXT    NOT NULL,
    last   INTEGER NOT NULL,
    events BLOB    NOT NULL
) STRICT;
CREATE UNIQUE INDEX runs_by_stream ON runs (stream, last);

-- Large payloads lie here in pieces, so that storing one never copies it whole.
CREATE TABLE pieces (
    stream TEXT    NOT NULL,
    seq    INTEGER NOT NULL,
    start  INTEGER NOT NULL,
    bytes  BLOB    NOT NULL
) STRICT;
CREATE UNIQUE INDEX pieces_by_event ON pieces (stream, seq, start);

CREATE TABLE kept_values (
    kind  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;

-- The rest is derived from the log. Times are microseconds since 1970, or 0.

CREATE TABLE calls (
    id           TEXT    NOT NULL PRIMARY KEY,
    conversation TEXT    NOT NULL,
    seq          INTEGER NOT NULL,
    door         TEXT    NOT NULL,
    owner        TEXT    NOT NULL,
    client       TEXT    NOT NULL,
    server       TEXT    NOT NULL,
    tool         TEXT    NOT NULL,
    state        TEXT    NOT NULL,
    fault        BLOB,
    is_error     INTEGER NOT NULL,
    repeatable   INTEGER NOT NULL,
    sends        INTEGER NOT NULL,
    received_at  INTEGER NOT NULL,
    sent_at      INTEGER NOT NULL,
    ended_at     INTEGER NOT NULL,
    delivered_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX calls_by_server ON calls (server);
CREATE INDEX calls_by_tool ON calls (tool, server);
-- The usual call, one that a gateway client sent and got an answer to, is in none of these.
CREATE INDEX calls_by_conversation ON calls (conversation) WHERE conversation <> '';
CREATE INDEX calls_by_owner ON calls (owner) WHERE owner <> '';
CREATE INDEX calls_by_door ON calls (door) WHERE door <> 'gateway';
CREATE INDEX calls_by_state ON calls (state) WHERE state <> 'answered';
CREATE INDEX calls_undelivered ON calls (id) WHERE delivered_at = 0;

CREATE TABLE conversations (
    id        TEXT    NOT NULL PRIMARY KEY,
    owner     TEXT    NOT NULL,
    status    TEXT    NOT NULL,
    archived  INTEGER NOT NULL,
    active_at INTEGER NOT NULL,
    summary   TEXT    NOT NULL -- a ledger.Conversation, as JSON
) STRICT;
CREATE INDEX conversations_by_activity ON conversations (active_at);
CREATE INDEX conversations_by_owner ON conversations (owner, active_at) WHERE owner <> '';
CREATE INDEX conversations_by_status ON conversations (status, active_at);

CREATE VIRTUAL TABLE messages USING fts5 (
    text, conversation UNINDEXED, seq UNINDEXED, tokenize = 'unicode61 remove_diacritics 2'
);
INSERT INTO messages (messages, rank) VALUES ('secure-delete', 1);
