"""The records' tables. The indexes cover the console's queries, so those read no table rows."""

UNGROUPED = 0  # The `gap` of a record that is not grouped yet.

SCHEMA = f"""
CREATE TABLE IF NOT EXISTS records (
  number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, at REAL NOT NULL,
  day INTEGER NOT NULL, session TEXT NOT NULL, visitor TEXT NOT NULL, question TEXT NOT NULL,
  kind TEXT NOT NULL, seconds REAL NOT NULL, helpful INTEGER, comment TEXT NOT NULL DEFAULT '',
  gap INTEGER, pin INTEGER, degraded INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS record_details (
  number INTEGER PRIMARY KEY, dictionary INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS record_dictionaries (id INTEGER PRIMARY KEY, body BLOB NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS record_channels (number INTEGER PRIMARY KEY, channel TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS opened_sections (
  number INTEGER, url TEXT, page TEXT, title TEXT, heading TEXT, snippet TEXT,
  PRIMARY KEY (number, url, heading));
-- The visitor of each conversation, so that it can be deleted even if it has no record.
CREATE TABLE IF NOT EXISTS askers (
  session TEXT, visitor TEXT, at REAL NOT NULL, PRIMARY KEY (session, visitor));
CREATE TABLE IF NOT EXISTS gaps (number INTEGER PRIMARY KEY, embedder TEXT, vector BLOB);
CREATE TABLE IF NOT EXISTS outages (
  id INTEGER PRIMARY KEY, began REAL NOT NULL, seen REAL NOT NULL, ended REAL, problem TEXT);

CREATE INDEX IF NOT EXISTS records_by_age ON records (at);
CREATE INDEX IF NOT EXISTS records_by_day ON records (day, kind, helpful);
CREATE INDEX IF NOT EXISTS records_by_pace ON records (seconds, day);
CREATE INDEX IF NOT EXISTS records_by_daily_pace ON records (day, seconds);
CREATE INDEX IF NOT EXISTS records_by_session ON records (session);
CREATE INDEX IF NOT EXISTS records_by_visitor ON records (visitor);
CREATE INDEX IF NOT EXISTS records_by_gap ON records (gap, at, helpful) WHERE gap IS NOT NULL;
CREATE INDEX IF NOT EXISTS records_by_pin ON records (pin) WHERE pin IS NOT NULL;
CREATE INDEX IF NOT EXISTS records_degraded ON records (at) WHERE degraded;

-- A gap holds its first question's vector, so it goes with that record, and the rest regroup.
CREATE TRIGGER IF NOT EXISTS record_deleted AFTER DELETE ON records BEGIN
  DELETE FROM record_details WHERE number = old.number;
  DELETE FROM gaps WHERE number = old.number;
  UPDATE records SET gap = {UNGROUPED} WHERE gap = old.number;
END;
CREATE TRIGGER IF NOT EXISTS record_channel_deleted AFTER DELETE ON records BEGIN
  DELETE FROM record_channels WHERE number = old.number;
END;
CREATE TRIGGER IF NOT EXISTS opened_section_deleted AFTER DELETE ON records BEGIN
  DELETE FROM opened_sections WHERE number = old.number;
END;
"""
