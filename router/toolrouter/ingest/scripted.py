"""Reading a page that is empty without JavaScript: from its Markdown, or else in a browser."""

from contextlib import suppress
from functools import cache, lru_cache, partial

from toolrouter.config import Settings
from toolrouter.ingest import llms
from toolrouter.ingest.addresses import Scope, is_same_site, resolve, route, split
from toolrouter.ingest.browser import Browser, what_is_missing
from toolrouter.ingest.fetch import Fetcher, Reply
from toolrouter.ingest.formats import UTF8, read_document, to_text
from toolrouter.ingest.listings import MOST_BYTES, Listing, llms_listing
from toolrouter.ingest.outcomes import Document, Unreadable

EMPTY = "is empty without JavaScript"
_CACHED_SHEETS = 100


class Scripted:
    def __init__(self, fetcher: Fetcher, settings: Settings) -> None:
        self.twins: dict[str, str] = {}  # By `llms.key_of`.
        self.folder = "/"  # Where the site keeps its llms.txt.
        self._fetcher, self._is_off = fetcher, settings.render == "off"
        self._browser = Browser(fetcher)
        self.listing = cache(self._read_listing)
        self._sheets = lru_cache(_CACHED_SHEETS)(self._text_at)
        self._full_texts = cache(self._read_full_texts)

    def style_sheet(self, page: str, href: str) -> str:
        """The text of one of the site's own style sheets, which may hide parts of the page."""
        address = Scope(split(page)[0]).admit(resolve(page, href))
        return self._sheets(address) if address else ""

    def close(self) -> None:
        self._browser.close()

    def read(self, reply: Reply, shell: Document) -> Document:
        """Raises `Unreadable`."""
        address = reply.address
        if "#" not in address and (markdown := self._markdown(address, shell)):
            document = read_document(markdown.encode(), "markdown", address, UTF8)
            document.links = shell.links + list(map(llms.page_of, document.links))
            document.title, document.facts = document.title or shell.title, shell.facts
            document.name, document.canonical = shell.name, shell.canonical
            return document
        if self._is_off:
            raise Unreadable(f"{EMPTY}, and `render` is off")
        if missing := what_is_missing():
            raise Unreadable(f"{EMPTY}; to read it, {missing}")
        arrived, html = self._browser.render(reply)
        load_style = partial(self.style_sheet, address)
        document = read_document(html.encode(errors="replace"), "html", address, UTF8, load_style)
        document.name, document.is_rendered = shell.name, True
        document.redirect = arrived if route(address, arrived) != address else ""
        if not (document.sections or document.redirect or document.unlisted or document.links):
            raise Unreadable("is empty, even with JavaScript run")
        if any(link.startswith(("#/", "#!/")) for link in document.links):
            for section in document.sections:
                section.anchor = ""  # The site would take it for a route.
        return document

    def _markdown(self, address: str, shell: Document) -> str:
        key = llms.key_of(address)
        if not (twin := resolve(address, shell.twin) if shell.twin else self.twins.get(key)):
            listing = self.listing(split(address)[0])
            twin = listing.twins.get(key) if listing else None
        text = self._text_at(twin) if twin and is_same_site(twin, address) else ""
        return text or self._full_texts(split(address)[0]).get(key, "")

    def _read_listing(self, origin: str) -> Listing | None:
        address = f"{origin}{self.folder}llms.txt"
        return llms_listing(self._text_at(address), address)

    def _read_full_texts(self, origin: str) -> dict[str, str]:
        address = f"{origin}{self.folder}llms-full.txt"
        texts = llms.full_texts(self._text_at(address), address)
        return {llms.key_of(page): text for page, text in texts.items()}

    def _text_at(self, address: str) -> str:
        """Nothing if there is none. Such a site may answer every address with its empty page."""
        with suppress(Unreadable):
            if self._fetcher.allows(address) and not self._fetcher.credentials.may_act(address):
                reply = self._fetcher.follow(address, MOST_BYTES)
                content_type = reply.headers.get("content-type", "")
                if "html" not in content_type:
                    return to_text(reply.body, content_type if "charset" in content_type else UTF8)
        return ""
