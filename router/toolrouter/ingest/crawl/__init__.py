"""Reading a site over HTTP. `crawler.crawl` is the way in."""
