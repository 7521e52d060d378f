-- Format version 1. Times are seconds since the epoch. Paths are blobs, as the disk has them.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    root BLOB NOT NULL,
    scope TEXT NOT NULL,
    harness TEXT,                       -- NULL for a bridge that is served alone
    policy TEXT NOT NULL,
    started REAL NOT NULL,
    finished REAL,
    status TEXT NOT NULL,
    turn INTEGER NOT NULL,
    memory TEXT NOT NULL DEFAULT '{}'   -- JSON that the next turn starts from
);
CREATE INDEX runs_by_root ON runs (root, started);

CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    number INTEGER NOT NULL,
    started REAL NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,            -- JSON, redacted
    decision TEXT,
    rule TEXT,
    approver TEXT,
    duration_ms REAL,
    outcome TEXT,                       -- NULL while the call is being applied
    UNIQUE (run, number)
);

CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    call INTEGER NOT NULL,
    origin TEXT NOT NULL,               -- 'tool', or how the change was observed
    applied INTEGER NOT NULL
);
CREATE INDEX batches_by_run ON batches (run);
CREATE INDEX unsettled_batches ON batches (id) WHERE NOT applied;

CREATE TABLE changes (
    batch INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    position INTEGER NOT NULL,
    path BLOB NOT NULL,
    before_kind TEXT, before_digest TEXT, before_mode INTEGER,
    after_kind TEXT, after_digest TEXT, after_mode INTEGER,
    PRIMARY KEY (batch, position)
) WITHOUT ROWID;

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    binding TEXT NOT NULL,              -- a digest of the prepared change
    request TEXT NOT NULL,              -- the digest of its JSON in the byte store
    created REAL NOT NULL,
    expires REAL NOT NULL,
    answer TEXT                         -- JSON. The row is deleted when the answer is used
);
CREATE INDEX requests_by_run ON requests (run, binding);

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root BLOB NOT NULL,
    scope TEXT NOT NULL,
    run TEXT REFERENCES runs ON DELETE CASCADE,     -- NULL for always
    category TEXT NOT NULL,
    subject BLOB NOT NULL,
    revision TEXT NOT NULL,
    created REAL NOT NULL
);
CREATE INDEX grants_by_root ON grants (root, scope);

CREATE TABLE trust (
    root BLOB PRIMARY KEY,
    digest TEXT NOT NULL
);
