import re
from base64 import b64decode
from dataclasses import dataclass, field
from hashlib import sha1
from xml.etree.ElementTree import fromstring
from xml.sax.saxutils import escape

from support.http_server import Reply
from support.standins.base import StandIn, require

ATOM, APP, OLD_ATOM = "http://www.w3.org/2005/Atom", "http://www.w3.org/2007/app", "http://purl.org/atom/ns#"
WSSE = re.compile(r'UsernameToken Username="(.+)", PasswordDigest="(.+)", Nonce="(.+)", Created="(.+)"')
PAGE_SIZE = 7


@dataclass
class Entry:
    id: int
    title: str
    content: str
    draft: bool = False
    categories: list = field(default_factory=list)
    unlisted_for: int = 0

    @property
    def url(self):
        return f"https://{Hatena.blog}/entry/{'provisional/' if self.draft else ''}{self.id}"


class Hatena(StandIn):
    """A blog and its Fotolife. Every POST makes a new entry, which the next `lag` listings do not show yet."""

    user = "hanako"
    key = "hatena-key-d83b6e12"
    blog = "hanako.hatenablog.example"

    def __init__(self):
        super().__init__()
        self.entries = []
        self.photos = []  # (bytes, media type, title)
        self.folders = []
        self.lag = 0
        self.keeps_comments = True
        self.owner = self.user
        self._nonces = set()

    @property
    def env(self):
        urls = {"HATENA_BASE_URL": self.url, "HATENA_FOTOLIFE_BASE_URL": self.url}
        return urls | {"HATENA_ID": self.user, "HATENA_API_KEY": self.key}

    @property
    def published(self):
        return [entry for entry in self.entries if not entry.draft]

    def add(self, title, content, **more):
        self.entries.append(Entry(len(self.entries) + 1, title, content, **more))
        return self.entries[-1]

    def error(self, status, message):
        return Reply(status, f"<p class='error-box'>{escape(message)}</p>", {"content-type": "text/html"})

    def handle(self, request):
        self._authenticate(request.headers.get("x-wsse", ""))
        if (request.method, request.path) == ("POST", "/atom/post"):
            return self._upload(fromstring(request.body))
        path = re.fullmatch(rf"/{self.owner}/{self.blog}/atom/entry(?:/(\d+))?", request.path)
        require(path, "Not Found", 404)
        if request.method == "GET" and not path[1]:
            return self._feed(int(request.query.get("page", [0])[0]))
        require(request.method == ("PUT" if path[1] else "POST"), "Method Not Allowed", 405)
        require(request.headers["content-type"].startswith("application/atom+xml"), "not Atom")
        sent = fromstring(request.body)
        require(sent.tag == f"{{{ATOM}}}entry", "not an Atom entry")
        entry = self.entries[int(path[1]) - 1] if path[1] else self.add("", "", unlisted_for=self.lag)
        entry.title, entry.content = sent.findtext(f"{{{ATOM}}}title"), sent.findtext(f"{{{ATOM}}}content")
        entry.content = entry.content if self.keeps_comments else re.sub("<!--.*?-->", "", entry.content)
        entry.categories = [each.get("term") for each in sent.iterfind(f"{{{ATOM}}}category")]
        entry.draft = sent.findtext(f"{{{APP}}}control/{{{APP}}}draft") == "yes"
        return Reply(200 if path[1] else 201, self._xml(entry), {"location": f"{self._collection}/{entry.id}"})

    @property
    def _collection(self):
        return f"{self.url}/{self.owner}/{self.blog}/atom/entry"

    def _authenticate(self, header):
        require(signed := WSSE.fullmatch(header), "Invalid login", 401)
        user, digest, nonce, created = signed.groups()
        right = sha1(b64decode(nonce) + created.encode() + self.key.encode()).digest()
        require(user == self.user and b64decode(digest) == right, "Invalid login", 401)
        require(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", created), "Invalid time", 401)
        require(nonce not in self._nonces, "Nonce used before", 401)
        self._nonces.add(nonce)

    def _feed(self, start):
        listed = [entry for entry in reversed(self.entries) if entry.unlisted_for <= 0]
        for entry in self.entries:
            entry.unlisted_for -= 1
        end = start + PAGE_SIZE
        more = f'<link rel="next" href="{self._collection}?page={end}"/>' if listed[end:] else ""
        return Reply(body=f'<feed xmlns="{ATOM}">{more}{"".join(map(self._xml, listed[start:end]))}</feed>')

    def _xml(self, entry):
        return f"""<entry xmlns="{ATOM}" xmlns:app="{APP}">
          <link rel="edit" href="{self._collection}/{entry.id}"/>
          <link rel="alternate" type="text/html" href="{entry.url}"/>
          <title>{escape(entry.title)}</title>
          <content type="text/x-markdown">{escape(entry.content)}</content>
          <app:control><app:draft>{"yes" if entry.draft else "no"}</app:draft></app:control>
        </entry>"""

    def _upload(self, sent):
        content = sent.find(f"{{{OLD_ATOM}}}content")
        require(content is not None and content.get("mode") == "base64", "no content in base64")
        require(content.get("type") in ("image/png", "image/jpeg", "image/gif"), "not a picture")
        data = b64decode(content.text, validate=True)
        self.photos.append((data, content.get("type"), sent.findtext(f"{{{OLD_ATOM}}}title")))
        self.folders.append(sent.findtext("{http://purl.org/dc/elements/1.1/}subject"))
        address = f"<hatena:imageurl>https://fotolife.example/{len(self.photos)}.png</hatena:imageurl>"
        namespaces = f'xmlns="{OLD_ATOM}" xmlns:hatena="http://www.hatena.ne.jp/info/xmlns#"'
        return Reply(201, f"<entry {namespaces}>{address}</entry>")
