"""The tables of the search.

`pages`, `sections`, `pins`, `corrections` and `written_questions` hold what was read, typed or
paid for. Passages, their terms, their questions and all vectors are derived from those.
"""

import hashlib

from toolrouter.storage.store import Store

# A pin's section and passage belong to one of these in place of a page.
PUBLIC_PINS, PRIVATE_PINS = -1, -2

# A section with a NULL anchor is the site's description or its contact details. `cut` is false on a
# page whose passages follow an earlier format's rules.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pages (
  id INTEGER PRIMARY KEY, source TEXT, page TEXT, url TEXT, title TEXT, date TEXT, language TEXT,
  stamp TEXT, description TEXT, facts TEXT, private INTEGER, cut INTEGER, UNIQUE (page, source));
CREATE TABLE IF NOT EXISTS sections (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, headings TEXT, anchor TEXT, text TEXT);
CREATE TABLE IF NOT EXISTS passages (
  id INTEGER PRIMARY KEY AUTOINCREMENT, page INTEGER, section INTEGER, hash INTEGER, size INTEGER,
  text TEXT, kind TEXT, unit INTEGER, joint TEXT, repeated INTEGER);
CREATE TABLE IF NOT EXISTS passage_questions (
  id INTEGER PRIMARY KEY AUTOINCREMENT, passage INTEGER, hash INTEGER, text TEXT,
  by_owner INTEGER, correction INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS passage_terms
  USING fts5(headings, text, questions, tokenize = ascii);
CREATE VIRTUAL TABLE IF NOT EXISTS passage_vocabulary USING fts5vocab(passage_terms, row);
CREATE TABLE IF NOT EXISTS passage_vectors (
  id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, embedder TEXT, vector BLOB, tokens BLOB,
  UNIQUE (hash, embedder));
CREATE TABLE IF NOT EXISTS written_questions (hash INTEGER PRIMARY KEY, questions TEXT);
CREATE TABLE IF NOT EXISTS question_tokens (day TEXT PRIMARY KEY, tokens INTEGER);
CREATE TABLE IF NOT EXISTS corrections (
  id INTEGER PRIMARY KEY AUTOINCREMENT, question TEXT, wording TEXT UNIQUE, source TEXT, page TEXT,
  title TEXT, headings TEXT, passage TEXT, outline TEXT);
CREATE TABLE IF NOT EXISTS index_changes (id INTEGER PRIMARY KEY, version INTEGER);
CREATE INDEX IF NOT EXISTS pages_to_cut ON pages (id) WHERE NOT cut;
CREATE INDEX IF NOT EXISTS sections_of_page ON sections (page);
CREATE INDEX IF NOT EXISTS sections_of_facts ON sections (page) WHERE anchor IS NULL;
CREATE INDEX IF NOT EXISTS passages_of_page ON passages (page);
CREATE INDEX IF NOT EXISTS passages_by_hash ON passages (hash);
CREATE INDEX IF NOT EXISTS questions_of_passage ON passage_questions (passage);
CREATE INDEX IF NOT EXISTS questions_by_hash ON passage_questions (hash);
CREATE INDEX IF NOT EXISTS questions_of_correction ON passage_questions (correction)
  WHERE correction IS NOT NULL;
"""
# Every transaction that changes the index runs this, to raise the version that readers watch.
CHANGED = (
    "INSERT INTO index_changes VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET version = version + 1"
)


def define(store: Store) -> None:
    store.define(_SCHEMA)


def hash_of(text: str) -> int:
    """What a text's vector is stored under."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)
