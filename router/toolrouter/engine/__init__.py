"""The embedded model: chosen, fetched, tested, warmed and kept running."""
