"""A site's repository against a crawl of its build: `python -m tests.bench.generators [NAME...]`

Builds a small site with each real generator that is on the PATH. Both readings must give the same
pages, with the same text under the same headings, and each link must exist in the build.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

from tests.bench.generator_sites import SITES
from tests.ingest.reading import read_source
from tests.ingest.sites import Site, sitemap
from tests.support import write_site
from toolrouter.config import Settings


def crawl(built):
    with Site() as site:
        for file in built.rglob("*.html"):
            path = "/" + file.relative_to(built).as_posix().removesuffix("index.html")
            site.pages[path] = file.read_bytes()
        site.pages["/sitemap.xml"] = sitemap(*(site.url + path for path in site.pages))
        pages = read_source(f"{site.url}/sitemap.xml", Settings())
        return {unquote(page.url.removeprefix(site.url)): page for page in pages}, site.pages


def facts(page):
    return {(*part.headings, block) for part in page.sections for block in part.text.split("\n\n")}


def differences(name, folder):
    files, command, output, generated = SITES[name]
    write_site(folder, files)
    modules = Path(shutil.which(command.split()[0])).parents[1]
    if modules.name == "node_modules":
        (folder / modules.name).symlink_to(modules)
    subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    crawled, built = crawl(folder / output)
    read = {unquote(page.url): page for page in read_source(folder, Settings())}
    print(f"{name}: {len(read)} pages, {sum(len(facts(page)) for page in read.values())} blocks")
    yield from (f"only in the folder: {url}" for url in read.keys() - crawled.keys())
    yield from (f"only in the build: {url}" for url in crawled.keys() - read.keys() - generated)
    for url in read.keys() & crawled.keys():
        ours, theirs = facts(read[url]), facts(crawled[url])
        yield from (f"{url}: only in the folder: {fact}" for fact in ours - theirs)
        yield from (f"{url}: only in the build: {fact}" for fact in theirs - ours)
        for anchor in filter(None, {section.anchor for section in read[url].sections}):
            if f'id="{unquote(anchor)}"' not in built[url].decode():
                yield f"{url}: no anchor {anchor}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SITES), help=", ".join(SITES))
    found = []
    for name in parser.parse_args().names:
        if not shutil.which(SITES[name][1].split()[0]):
            print(f"{name}: not installed")
            continue
        with tempfile.TemporaryDirectory() as folder:
            found += [f"{name}: {line}" for line in differences(name, Path(folder).resolve())]
    print("\n".join(found) or "No differences.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
