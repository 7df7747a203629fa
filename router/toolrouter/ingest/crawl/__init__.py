"""Reading a site over HTTP. The entry point is `crawler.crawl`."""
