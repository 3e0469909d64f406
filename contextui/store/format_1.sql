
CREATE TABLE operation (
    n INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, project TEXT NOT NULL, replica TEXT NOT NULL,
    sequence INTEGER NOT NULL, clock INTEGER NOT NULL, at INTEGER NOT NULL, actor TEXT NOT NULL,
    instance TEXT NOT NULL, session TEXT, branch TEXT, "commit" TEXT, verb TEXT NOT NULL, reverts TEXT,
    origin TEXT NOT NULL, format INTEGER NOT NULL, batch TEXT
);
CREATE INDEX operation_arrival ON operation (project);
CREATE INDEX operation_sequence ON operation (project, replica, origin, sequence);
CREATE INDEX operation_clock ON operation (clock);
CREATE INDEX operation_instance ON operation (project, instance);
CREATE INDEX operation_verb ON operation (project, verb, at);
CREATE INDEX operation_saves ON operation (project, branch, at) WHERE verb = 'save';
CREATE INDEX operation_batch ON operation (batch) WHERE batch IS NOT NULL;
CREATE INDEX operation_reverts ON operation (reverts) WHERE reverts IS NOT NULL;

CREATE TABLE change (
    n INTEGER PRIMARY KEY, operation TEXT NOT NULL, record TEXT NOT NULL, clock INTEGER NOT NULL,
    replaces TEXT NOT NULL, fields TEXT NOT NULL
);
CREATE INDEX change_operation ON change (operation);
CREATE INDEX change_record ON change (record, clock);

CREATE TABLE record (
    n INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, project TEXT NOT NULL, heads TEXT NOT NULL, name TEXT,
    digest TEXT, dead_end TEXT, record TEXT, handle TEXT COLLATE NOCASE, external_id TEXT COLLATE NOCASE,
    key TEXT, namespace TEXT, scope TEXT, kind TEXT, status TEXT, priority INTEGER, pinned INTEGER, ttl INTEGER,
    parent TEXT, plan TEXT, position REAL, superseded_by TEXT, caused_by TEXT, actor TEXT, session TEXT,
    branch TEXT, "commit" TEXT, created_at INTEGER, updated_at INTEGER, touched_at INTEGER,
    deleted_at INTEGER, gone TEXT, title TEXT, extra TEXT, body TEXT
);
CREATE INDEX record_listing ON record (
    project, record, deleted_at, touched_at, kind, status, priority, pinned, ttl, superseded_by, uid
);
CREATE INDEX record_kinds ON record (project, kind, touched_at, pinned, ttl, scope, record, deleted_at, superseded_by)
    WHERE record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL;
CREATE INDEX record_sifting ON record (n, uid, project, record, deleted_at, kind, pinned, ttl, touched_at);
CREATE INDEX record_pinned ON record (project, touched_at) WHERE pinned IS NOT NULL;
CREATE INDEX record_urgent ON record (project, priority, touched_at) WHERE record = 'note' AND priority < 2;
CREATE INDEX record_dead_ends ON record (project, touched_at) WHERE dead_end IS NOT NULL;
CREATE INDEX record_unclosed ON record (project, priority, touched_at, status)
    WHERE record = 'issue' AND deleted_at IS NULL AND status != 'closed';
CREATE INDEX record_open ON record (project, record, deleted_at, status, priority, touched_at, n, uid, parent, plan)
    WHERE status = 'open';
CREATE INDEX record_epics ON record (project, record, deleted_at, kind, plan, created_at, uid, parent, status)
    WHERE kind = 'epic';
CREATE INDEX record_projects ON record (record) WHERE record = 'project';
CREATE INDEX record_purged ON record (gone) WHERE gone = 'purged';
CREATE INDEX record_handle ON record (handle);
CREATE INDEX record_name ON record (name) WHERE name IS NOT NULL;
CREATE INDEX record_digest ON record (digest) WHERE digest IS NOT NULL;
CREATE INDEX record_external_id ON record (external_id) WHERE external_id IS NOT NULL;
CREATE INDEX record_parent ON record (parent) WHERE parent IS NOT NULL;
CREATE INDEX record_plan ON record (plan) WHERE plan IS NOT NULL;
CREATE INDEX record_scope ON record (scope) WHERE scope IS NOT NULL;
CREATE INDEX record_superseded_by ON record (superseded_by, deleted_at, uid, handle) WHERE superseded_by IS NOT NULL;
CREATE INDEX record_caused_by ON record (caused_by) WHERE caused_by IS NOT NULL;

CREATE TABLE link (
    source TEXT NOT NULL, kind TEXT NOT NULL, target TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (source, kind, target)
) WITHOUT ROWID;
CREATE INDEX link_target ON link (kind, target);

CREATE VIRTUAL TABLE stems USING fts5 (
    title, body, content = '', contentless_delete = 1, tokenize = 'porter ascii'
);
CREATE VIRTUAL TABLE spellings USING fts5 (
    text, content = '', contentless_delete = 1, detail = none, prefix = 1, tokenize = 'ascii'
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (spellings, row);

CREATE TABLE claim (
    project TEXT NOT NULL, subject TEXT NOT NULL, text TEXT, actor TEXT NOT NULL, instance TEXT NOT NULL,
    ttl INTEGER NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (project, subject)
) WITHOUT ROWID;
CREATE TABLE drift (
    note TEXT NOT NULL, citation TEXT NOT NULL, worktree TEXT NOT NULL, basis TEXT NOT NULL, path TEXT NOT NULL,
    first INTEGER, last INTEGER, change TEXT, watched TEXT NOT NULL, stamp TEXT NOT NULL,
    PRIMARY KEY (note, citation, worktree)
) WITHOUT ROWID;
CREATE TRIGGER citation_dropped AFTER DELETE ON link WHEN old.kind = 'cites' BEGIN
    DELETE FROM drift WHERE note = old.source AND citation = old.target;
END;
CREATE TABLE original (blob TEXT PRIMARY KEY, text BLOB NOT NULL);
CREATE TABLE use (
    note TEXT PRIMARY KEY, home TEXT NOT NULL, reads INTEGER NOT NULL, read_at INTEGER NOT NULL,
    dependents INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX use_reads ON use (home, reads);
CREATE INDEX use_dependents ON use (home, dependents);
CREATE TRIGGER dependent_made AFTER INSERT ON record WHEN new.caused_by IS NOT NULL AND new.deleted_at IS NULL BEGIN
    INSERT INTO use VALUES (
        new.caused_by, coalesce((SELECT project FROM record WHERE uid = new.caused_by), new.project), 0, 0, 1
    ) ON CONFLICT DO UPDATE SET dependents = dependents + 1;
END;
CREATE TRIGGER dependent_changed AFTER UPDATE OF caused_by, deleted_at ON record BEGIN
    UPDATE use SET dependents = dependents - 1 WHERE note = old.caused_by AND old.deleted_at IS NULL;
    INSERT INTO use
    SELECT new.caused_by, coalesce((SELECT project FROM record WHERE uid = new.caused_by), new.project), 0, 0, 1
    WHERE new.caused_by IS NOT NULL AND new.deleted_at IS NULL ON CONFLICT DO UPDATE SET dependents = dependents + 1;
END;
CREATE TRIGGER dependent_dropped AFTER DELETE ON record WHEN old.caused_by IS NOT NULL AND old.deleted_at IS NULL BEGIN
    UPDATE use SET dependents = dependents - 1 WHERE note = old.caused_by;
END;
CREATE TABLE reader (attendance TEXT PRIMARY KEY, read_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE stretch (
    project TEXT NOT NULL, name TEXT NOT NULL, read_first INTEGER NOT NULL, began_at INTEGER NOT NULL,
    PRIMARY KEY (project, name)
) WITHOUT ROWID;
CREATE TABLE summary (
    note TEXT PRIMARY KEY, model TEXT NOT NULL, version TEXT NOT NULL, basis TEXT NOT NULL, text TEXT,
    tags TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE mend (
    project TEXT NOT NULL, record TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (record, field)
) WITHOUT ROWID;
CREATE TABLE clash (
    record TEXT NOT NULL, field TEXT NOT NULL, loser TEXT NOT NULL, PRIMARY KEY (record, field, loser)
) WITHOUT ROWID;
CREATE TABLE folder (path TEXT UNIQUE, token TEXT, project TEXT NOT NULL);
CREATE TABLE local (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
