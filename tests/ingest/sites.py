"""A local website whose pages a test can change, and an index to read it into."""

import hashlib
import io
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toolrouter.config import Settings
from toolrouter.ingest.manager import SourceManager
from toolrouter.search import Search
from toolrouter.storage.store import Store

PATHS = [f"/{letter}" for letter in "abcdefgh"]
LOGIN_FORM = "<main><h1>Members</h1><form><input type=password></form></main>"


def html(text, *links, head=""):
    menu = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<!doctype html><head>{head}</head><nav>{menu}</nav><main><p>{text}</p></main>"


def sitemap(*addresses, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc> {address} </loc></{entry}>" for address in addresses)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return f'\n<?xml version="1.0"?><{root} xmlns="{namespace}">{entries}</{root}>'


def redirect(target):
    return 301, {"Location": target}, ""


def pdf(*texts, password=None, stream=None):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = table(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page = writer.add_blank_page(300, 300)
        page[NameObject("/Resources")] = table(Font=table(F1=font))
        content = StreamObject()
        content.set_data(stream or zlib.compress(f"BT /F1 9 Tf 9 200 Td ({text}) Tj ET".encode()))
        content[NameObject("/Filter")] = NameObject("/FlateDecode")
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.cookies.append(self.headers["Cookie"])
        reply = site.pages.get(self.path, site.otherwise)
        reply = reply(self.path) if callable(reply) else reply
        reply = (reply, {}, "") if isinstance(reply, int) else reply
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        body = body.encode() if isinstance(body, str) else body
        headers = {"Content-Type": "text/html", **headers}
        if status == 200 and isinstance(body, bytes) and site.has_etags:
            headers["ETag"] = f'"{hashlib.md5(body).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, body = 304, b""
        site.log.append((self.path, status))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """A page is a body, a status, (status, headers, body), or a function of the path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.otherwise, self.log, self.has_etags = {}, 404, [], True
        self.cookies = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def requested(self):
        return [path for path, _ in self.log]

    def paths(self, addresses):
        return sorted(address.removeprefix(self.url) for address in addresses)


class Index:
    """An index in a folder."""

    def __init__(self, data):
        self.data, self.store = data, Store(data)
        self.search = Search(self.store, Settings(data=data))

    def refresh_all(self, *sources, **settings):
        settings = Settings(data=self.data, sources=list(map(str, sources)), **settings)
        return SourceManager(settings, self.store, self.search).refresh()

    def refresh(self, *sources, **settings):
        [report] = self.refresh_all(*sources, **settings)
        return report

    def pages(self):
        return sorted(page.page for page in self.search.pages())

    def text(self, page):
        return "\n".join(section.text for section in self.search.page(page).sections)
