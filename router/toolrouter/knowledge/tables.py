"""The tables of the knowledge base. Passages, terms and vectors are derived from the sections."""

from toolrouter.store import Store

# A section with no anchor holds the site's contact details. `cut` is false on a page whose
# passages follow an earlier format's rules.
_PASSAGES = """
CREATE TABLE IF NOT EXISTS passages (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, section INTEGER, hash INTEGER, size INTEGER,
  text TEXT, kind TEXT, unit INTEGER, joint TEXT, repeated INTEGER)"""
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS pages (
  id INTEGER PRIMARY KEY, source TEXT, page TEXT, url TEXT, title TEXT, date TEXT, language TEXT,
  stamp TEXT, description TEXT, facts TEXT, private INTEGER, cut INTEGER, UNIQUE (page, source));
CREATE TABLE IF NOT EXISTS sections (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, headings TEXT, anchor TEXT, text TEXT);
{_PASSAGES};
CREATE VIRTUAL TABLE IF NOT EXISTS passage_terms USING fts5(headings, text, tokenize = ascii);
CREATE VIRTUAL TABLE IF NOT EXISTS passage_vocabulary USING fts5vocab(passage_terms, row);
CREATE TABLE IF NOT EXISTS passage_vectors (
  id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, embedder TEXT, vector BLOB,
  UNIQUE (hash, embedder));
CREATE TABLE IF NOT EXISTS index_changes (id INTEGER PRIMARY KEY, version INTEGER);
CREATE INDEX IF NOT EXISTS sections_of_page ON sections (page);
CREATE INDEX IF NOT EXISTS sections_of_facts ON sections (page) WHERE anchor IS NULL;
CREATE INDEX IF NOT EXISTS passages_of_page ON passages (page);
CREATE INDEX IF NOT EXISTS passages_by_hash ON passages (hash);
"""
_FROM_FORMAT_1 = f"""
ALTER TABLE pages ADD COLUMN description TEXT DEFAULT '';
ALTER TABLE pages ADD COLUMN facts TEXT DEFAULT '';
ALTER TABLE pages ADD COLUMN private INTEGER DEFAULT 0;
ALTER TABLE pages ADD COLUMN cut INTEGER DEFAULT 0;
ALTER TABLE passages RENAME TO spans;
{_PASSAGES};
INSERT INTO passages
  SELECT spans.id, spans.page, section, hash, size, substr(text, start + 1, stop - start), 'prose',
  start, char(10, 10), 0 FROM spans JOIN sections ON sections.id = section;
DROP TABLE spans;
PRAGMA user_version = 2
"""


def define(store: Store) -> None:
    db = store.db.conn
    outdated = "SELECT 1 FROM pragma_table_info('passages') WHERE name = 'start'"
    if db.execute(outdated).fetchone():
        with db:
            db.execute("BEGIN IMMEDIATE")
            if db.execute(outdated).fetchone():  # Another process may have been quicker.
                for statement in _FROM_FORMAT_1.split(";"):
                    db.execute(statement)
    store.define(_SCHEMA)
