-- Format 2 keeps each turn's prompt. runs.memory holds a RunState, which has its own version.

CREATE TABLE turns (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    prompt TEXT,                        -- NULL for a bridge that is served alone
    PRIMARY KEY (run, number)
);

-- A process of format 1 may still be running. These triggers keep it from beginning a run, a turn
-- or a call. It may still record the end of what is under way, so that none of that is lost.
-- They know it by what it leaves out: a run's state, and a row in turns.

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

-- An effect is recorded first with no outcome, and a read only once, as 'ok'.
CREATE TRIGGER no_outdated_calls BEFORE INSERT ON calls
WHEN coalesce(NEW.outcome, 'ok') = 'ok'
    AND NOT EXISTS (SELECT 1 FROM turns WHERE run = NEW.run AND number = NEW.turn)
    AND NOT EXISTS (SELECT 1 FROM calls WHERE run = NEW.run AND number = NEW.number)
BEGIN
    SELECT RAISE(ABORT, 'harness-bridge was upgraded, so this process must be restarted');
END;
