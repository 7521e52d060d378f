-- Format 1. Times are seconds since the epoch. Paths are blobs, as the disk has them.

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

CREATE TABLE calls (
    id INTEGER PRIMARY KEY,             -- grows each time a call is saved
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
    origin TEXT NOT NULL,               -- 'tool', 'undo', 'redo', or how the change was observed
    applied INTEGER NOT NULL,
    redoes INTEGER                      -- the undo that this batch takes back
);
CREATE INDEX batches_by_run ON batches (run);
CREATE INDEX unsettled_batches ON batches (id) WHERE NOT applied;

CREATE TABLE changes (
    batch INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    position INTEGER NOT NULL,
    path BLOB NOT NULL,
    before_kind TEXT, before_digest TEXT, before_mode INTEGER,
    after_kind TEXT, after_digest TEXT, after_mode INTEGER,
    undone_by INTEGER REFERENCES batches ON DELETE SET NULL,
    PRIMARY KEY (batch, position)
) WITHOUT ROWID;
CREATE INDEX undone_changes ON changes (undone_by) WHERE undone_by IS NOT NULL;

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
CREATE INDEX grants_by_run ON grants (run);

CREATE TABLE trust (
    root BLOB PRIMARY KEY,
    digest TEXT NOT NULL
);
