"""The log's SQLite layout. A migration is appended, never changed."""

HELD, MISSING, ERASED = range(3)  # the states of an entry's body

MIGRATIONS = [
    f"""
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY,
        hash BLOB NOT NULL UNIQUE,
        space BLOB NOT NULL,
        author BLOB NOT NULL,
        sequence INTEGER NOT NULL,
        clock INTEGER NOT NULL,
        kind TEXT NOT NULL,
        subject BLOB NOT NULL,
        header BLOB NOT NULL,
        signature BLOB NOT NULL,
        linked INTEGER NOT NULL,  -- every earlier entry of its chain is here too
        state INTEGER NOT NULL
    );
    CREATE INDEX by_chain ON entries (space, author, sequence);
    CREATE INDEX by_subject ON entries (subject);
    CREATE INDEX by_kind ON entries (kind);
    CREATE INDEX unlinked ON entries (space) WHERE NOT linked;
    CREATE INDEX owed ON entries (space, kind, clock) WHERE state = {MISSING};
    CREATE TABLE heads (hash BLOB PRIMARY KEY, space BLOB, author BLOB, sequence INTEGER) WITHOUT ROWID;

    -- The two feeds that the index follows.
    CREATE TABLE payloads (
        arrival INTEGER PRIMARY KEY AUTOINCREMENT,
        entry INTEGER NOT NULL UNIQUE,
        payload BLOB NOT NULL
    );
    CREATE TABLE erasures (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        entry INTEGER NOT NULL,
        ordered_elsewhere INTEGER  -- when another device's tombstone erased this part of a session
    );

    -- Payloads that another device erased in bulk, kept for a while in case it was stolen.
    CREATE TABLE quarantine (entry INTEGER PRIMARY KEY, payload BLOB NOT NULL, until INTEGER NOT NULL);

    -- What this machine keeps for itself, written in the same transaction as the entries that it describes.
    CREATE TABLE local (topic TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (topic, key)) WITHOUT ROWID;
    """,
]
