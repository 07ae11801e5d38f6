"""Reads an HTML report, and checks what must be true of every one."""

import base64
import re
from html.parser import HTMLParser

import pictures

PICTURE = "data:image/png;base64,"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source = path.read_text(encoding="utf-8")
        self.elements, self.texts, self.rows, self.cell = [], [], [], None
        self.feed(self.source)
        self.links = [
            value
            for _, attributes in self.elements
            for name, value in attributes.items()
            if name in ("href", "src")
        ]
        assert all(link.startswith(("#", PICTURE)) for link in self.links)
        assert not {"script", "link", "iframe"} & {tag for tag, _ in self.elements}
        drawn = re.sub(f"{PICTURE}[^']*", "", self.source)
        assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])|\(null\)|url\(", drawn)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.cell = []
            self.rows[-1].append(self.cell)

    def handle_endtag(self, tag):
        if tag in ("th", "td"):
            self.cell = None

    def handle_data(self, text):
        if text.strip():
            self.texts.append(text.strip())
            if self.cell is not None:
                self.cell.append(text.strip())

    def row(self, *heading):
        """The first table row whose heading starts so. Each cell is its pieces of text."""
        return next(row for row in self.rows if row[0][: len(heading)] == list(heading))

    def pictures(self):
        files = [link.removeprefix(PICTURE) for link in self.links if link.startswith(PICTURE)]
        return [pictures.decode(base64.b64decode(file)) for file in files]

    def paths(self, style):
        return [at["d"] for tag, at in self.elements if tag == "path" and at.get("class") == style]

    def outline(self, style):
        """Left, top, right and bottom of the first outline in that style."""
        runs = re.findall(r"M(\d+) ([\d.]+)H(\d+)", self.paths(style)[0])
        starts, rows, ends = (list(map(float, column)) for column in zip(*runs, strict=True))
        return [min(starts), min(rows), max(ends), max(rows)]
