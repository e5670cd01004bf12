-- +goose Up

-- Ids sort as bytes, so each is COLLATE "C". Times are microseconds since 1970, or 0.
-- JSON is bytea, never jsonb: key order, spacing and big numbers must survive.

-- A commit takes the row of its stream, so a stream's commits are visible in order.
CREATE TABLE streams (
    stream text COLLATE "C" PRIMARY KEY,
    last   bigint NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE events (
    stream  text COLLATE "C" NOT NULL,
    seq     bigint NOT NULL,
    -- A random number for each commit, by which a writer that lost its connection
    -- learns whether it got through.
    commit  bigint NOT NULL,
    at      bigint NOT NULL,
    type    text   NOT NULL,
    call    text   NOT NULL,
    body    bytea  NOT NULL,
    payload bytea,
    PRIMARY KEY (stream, seq)
);

CREATE TABLE kept_values (
    kind  text  NOT NULL,
    key   text  NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (kind, key)
);
-- Names this ledger, so that clusters can share one Temporal.
INSERT INTO kept_values VALUES ('cluster', 'id', convert_to(gen_random_uuid()::text, 'UTF8'));

-- The rest is derived from the events, in the statement that adds them.

CREATE TABLE calls (
    id           text COLLATE "C" PRIMARY KEY,
    conversation text   NOT NULL,
    owner        text   NOT NULL,
    door         text   NOT NULL,
    server       text   NOT NULL,
    tool         text   NOT NULL,
    state        text   NOT NULL,
    delivered_at bigint NOT NULL,
    summary      bytea  NOT NULL -- a ledger.Call
);
CREATE INDEX calls_by_server ON calls (server, id);
CREATE INDEX calls_by_tool ON calls (tool, id);
CREATE INDEX calls_by_conversation ON calls (conversation, id) WHERE conversation <> '';
CREATE INDEX calls_by_owner ON calls (owner, id) WHERE owner <> '';
CREATE INDEX calls_by_door ON calls (door, id) WHERE door <> 'gateway';
CREATE INDEX calls_by_state ON calls (state, id) WHERE state <> 'answered';
CREATE INDEX calls_undelivered ON calls (id) WHERE delivered_at = 0;

CREATE TABLE conversations (
    id        text COLLATE "C" PRIMARY KEY,
    owner     text    NOT NULL,
    title     text    NOT NULL,
    status    text    NOT NULL,
    archived  boolean NOT NULL,
    unclaimed boolean NOT NULL, -- a turn has started, and no runner has taken it up
    active_at bigint  NOT NULL,
    summary   bytea   NOT NULL  -- a ledger.Conversation
) WITH (fillfactor = 70);
CREATE INDEX conversations_by_activity ON conversations (active_at);
CREATE INDEX conversations_by_owner ON conversations (owner, active_at) WHERE owner <> '';
CREATE INDEX conversations_by_status ON conversations (status, active_at);
CREATE INDEX conversations_unclaimed ON conversations (id) WHERE unclaimed;

CREATE TABLE messages (
    conversation text COLLATE "C" NOT NULL,
    seq          bigint   NOT NULL,
    text         text     NOT NULL,
    words        tsvector NOT NULL,
    PRIMARY KEY (conversation, seq)
);
CREATE INDEX messages_by_word ON messages USING gin (words);

-- Erases each stream that still ends at its last, or whose last is 0, and returns those
-- that are gone. As a function it is one statement, which cannot stop halfway, and yet
-- its second step sees every commit that got in before the first.
-- +goose StatementBegin
CREATE FUNCTION erase(ids text[], lasts bigint[]) RETURNS SETOF text LANGUAGE sql AS $$
    DELETE FROM streams s USING unnest(ids, lasts) AS h (stream, last)
    WHERE s.stream = ANY (ids) AND s.stream = h.stream AND h.last IN (0, s.last);

    WITH gone AS (SELECT unnest(ids) COLLATE "C" AS stream EXCEPT SELECT stream FROM streams WHERE stream = ANY (ids)),
        e AS (DELETE FROM events WHERE stream = ANY (ARRAY(TABLE gone))),
        l AS (DELETE FROM calls WHERE id = ANY (ARRAY(TABLE gone))),
        c AS (DELETE FROM calls WHERE conversation = ANY (ARRAY(TABLE gone)) AND conversation <> ''),
        m AS (DELETE FROM messages WHERE conversation = ANY (ARRAY(TABLE gone))),
        v AS (DELETE FROM conversations WHERE id = ANY (ARRAY(TABLE gone)))
    TABLE gone ORDER BY stream;
$$;
-- +goose StatementEnd
