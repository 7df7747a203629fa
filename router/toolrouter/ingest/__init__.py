"""Reading folders and sites into the search index, and keeping the index up to date.

`sources.read_outcomes` reads one source with `folder` or `crawl`, which parse files with `formats`
and yield an `Outcome` for each page. `refresh` applies those outcomes to the index. `manager` does
that for every source, and `indexer` schedules it while the service runs.

A page's *stamp* is the JSON stored beside it (hashes, ETag, links), by which the next refresh tells
whether the page has changed. Its less obvious keys are `edition` (the extractor's version), `gist`
(see `content_signature`), `opening` (the first words), and `content` and `facts` (hashes of the
text and of the metadata).
"""
