BEGIN TRANSACTION;
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    call INTEGER NOT NULL,
    origin TEXT NOT NULL,               -- 'tool', 'undo', 'redo', or how the change was observed
    applied INTEGER NOT NULL,
    redoes INTEGER                      -- the undo that this batch takes back
);
INSERT INTO "batches" VALUES(1,'f1b9b64467',1,2,'tool',1,NULL);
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
INSERT INTO "calls" VALUES(1,'f1b9b64467',1,1,1.79855351230631327636e+09,'fs_read','{"path": "notes.txt"}','allow','defaults.read of preset ask',NULL,1.25,'ok');
INSERT INTO "calls" VALUES(3,'f1b9b64467',1,2,1.79855351235625553129e+09,'fs_write','{"path": "notes.txt", "content": "[4 characters]", "overwrite": true}','ask','defaults.write of preset ask','host',20.66,'ok');
CREATE TABLE changes (
    batch INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    position INTEGER NOT NULL,
    path BLOB NOT NULL,
    before_kind TEXT, before_digest TEXT, before_mode INTEGER,
    after_kind TEXT, after_digest TEXT, after_mode INTEGER,
    undone_by INTEGER REFERENCES batches ON DELETE SET NULL,
    PRIMARY KEY (batch, position)
) WITHOUT ROWID;
INSERT INTO "changes" VALUES(1,0,X'6E6F7465732E747874','file','2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806',420,'file','27dd8ed44a83ff94d557f9fd0412ed5a8cbca69ea04922d88c01184a07300a5a',420,NULL);
CREATE TABLE gaps (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    path BLOB NOT NULL,
    kind TEXT NOT NULL,                 -- 'lost', 'unread', 'arrived' or 'output'
    PRIMARY KEY (run, turn, path, kind)
) WITHOUT ROWID;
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
INSERT INTO "grants" VALUES(1,X'2F7372762F6578616D706C652F70726F6A656374','{}',NULL,'write',X'6E6F7465732E747874','',1.79855351236904549595e+09);
CREATE TABLE late_batches (
    batch INTEGER PRIMARY KEY REFERENCES batches ON DELETE CASCADE,
    precedes INTEGER NOT NULL
);
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    binding TEXT NOT NULL,              -- a digest of the prepared change
    request TEXT NOT NULL,              -- the digest of its JSON in the byte store
    created REAL NOT NULL,
    expires REAL NOT NULL,
    answer TEXT                         -- JSON. The row is deleted when the answer is used
);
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
INSERT INTO "runs" VALUES('f1b9b64467',X'2F7372762F6578616D706C652F70726F6A656374','{}',NULL,'preset ask',1.79855351205848932273e+09,1.7985535123897032737e+09,'finished',1,'{"version": 2, "checkout": "/srv/example/project", "terms": {"policy": null, "model": null, "timeout": null, "schema": null, "require": {"checks": false, "change": false, "paths": [], "content": {}, "calls_before_write": []}}, "calls_due": [], "checks": [], "session": null, "tokens": [0, 0, 0], "stamps": {"notes.txt": ["27dd8ed44a83ff94d557f9fd0412ed5a8cbca69ea04922d88c01184a07300a5a", [[[1, 1], [9223372036854775807, 1]]]]}}');
CREATE TABLE trust (
    root BLOB PRIMARY KEY,
    digest TEXT NOT NULL
);
CREATE TABLE turns (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    prompt TEXT,                        -- NULL for a bridge that is served alone
    PRIMARY KEY (run, number)
);
INSERT INTO "turns" VALUES('f1b9b64467',1,NULL);
CREATE INDEX batches_by_run ON batches (run);
CREATE INDEX unsettled_batches ON batches (id) WHERE NOT applied;
CREATE INDEX undone_changes ON changes (undone_by) WHERE undone_by IS NOT NULL;
CREATE INDEX requests_by_run ON requests (run, binding);
CREATE INDEX grants_by_root ON grants (root, scope);
CREATE INDEX grants_by_run ON grants (run);
CREATE TRIGGER no_outdated_runs BEFORE INSERT ON runs
WHEN NEW.memory = '{}'
BEGIN
    SELECT RAISE(ABORT, 'harness-bridge was upgraded, so this process must be restarted');
END;
CREATE TRIGGER no_outdated_turns BEFORE UPDATE OF turn ON runs
WHEN NOT EXISTS (SELECT 1 FROM turns WHERE run = NEW.id AND number = NEW.turn)
BEGIN
    SELECT RAISE(ABORT, 'harness-bridge was upgraded, so this process must be restarted');
END;
CREATE TRIGGER no_outdated_calls BEFORE INSERT ON calls
WHEN coalesce(NEW.outcome, 'ok') = 'ok'
    AND NOT EXISTS (SELECT 1 FROM turns WHERE run = NEW.run AND number = NEW.turn)
    AND NOT EXISTS (SELECT 1 FROM calls WHERE run = NEW.run AND number = NEW.number)
BEGIN
    SELECT RAISE(ABORT, 'harness-bridge was upgraded, so this process must be restarted');
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('grants',1);
INSERT INTO "sqlite_sequence" VALUES('batches',1);
COMMIT;
PRAGMA user_version = 3;
