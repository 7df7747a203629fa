"""The tables of the knowledge base. Passages, terms and vectors are derived from the sections."""

from toolrouter.store import Store

# A section with no anchor holds the site's contact details. `cut` is false on a page whose
# passages follow an earlier format's rules. `private` says that a page was read with a login: who
# may see it is for `visibility` to decide.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pages (
  id INTEGER PRIMARY KEY, source TEXT, page TEXT, url TEXT, title TEXT, date TEXT, language TEXT,
  stamp TEXT, description TEXT, facts TEXT, private INTEGER, cut INTEGER, UNIQUE (page, source));
CREATE TABLE IF NOT EXISTS sections (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, headings TEXT, anchor TEXT, text TEXT);
CREATE TABLE IF NOT EXISTS passages (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, section INTEGER, hash INTEGER, size INTEGER,
  text TEXT, kind TEXT, unit INTEGER, joint TEXT, repeated INTEGER);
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


def define(store: Store) -> None:
    store.define(_SCHEMA)
