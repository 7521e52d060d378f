-- Format 3 records what undo cannot take back. A change's digest may now name bytes that are not
-- in the byte store, and a batch's origin may be 'ignored' or 'ignored-background'. A redo stays
-- in batches, where a command that runs meanwhile finds it.
-- Only tables are added: a process of format 1 inserts into the others by position.

CREATE TABLE gaps (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    path BLOB NOT NULL,
    kind TEXT NOT NULL,                 -- 'lost', 'unread', 'arrived' or 'output'
    PRIMARY KEY (run, turn, path, kind)
) WITHOUT ROWID;

-- A command's change that was recorded after a tool had written over it.
CREATE TABLE late_batches (
    batch INTEGER PRIMARY KEY REFERENCES batches ON DELETE CASCADE,
    precedes INTEGER NOT NULL
);
