-- Format 4 keeps what project_remember was told. An older process neither reads nor writes it.

CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,   -- never used again, so an old id forgets nothing new
    root BLOB NOT NULL,                     -- for a run in a worktree, the root it came from
    scope TEXT NOT NULL,
    text TEXT NOT NULL,
    run TEXT NOT NULL,                      -- no reference: a memory outlives its pruned run
    created REAL NOT NULL,
    UNIQUE (root, scope, text)
);
