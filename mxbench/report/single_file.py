"""A dashboard's folder as one HTML file.

The page's own scripts and style go in as they are, and the policy allows just those scripts. What the page loads only
on demand goes in compressed.
"""

import base64
import gzip
import hashlib
import re
from pathlib import Path

SCRIPT = re.compile(r' *<script defer src="([^"]+)"></script>\n')
STYLE = re.compile(r'<link rel="stylesheet" href="([^"]+)">')


def as_one_file(folder: Path, assets: Path) -> bytes:
    """`assets` is the subfolder that holds all but the page."""
    page = (folder / "index.html").read_text("utf-8")
    inline = [folder / name for name in (*SCRIPT.findall(page), *STYLE.findall(page))]
    scripts = [path.read_text("utf-8") for path in inline if path.suffix == ".js"]
    on_demand = sorted(path for path in (folder / assets).rglob("*") if path.is_file() and path not in inline)
    allowed = [*(each.encode() for each in scripts), *(p.read_bytes() for p in on_demand if p.name == "plotly.min.js")]
    hashes = " ".join(f"'sha256-{_base64(hashlib.sha256(each).digest())}'" for each in allowed)
    packed = [
        f'<script type="application/gzip" id="{path.relative_to(folder / assets)}">'
        f"{_base64(gzip.compress(path.read_bytes(), 6, mtime=0))}</script>"
        for path in on_demand
    ]
    page = SCRIPT.sub("", page).replace("script-src 'self'", f"script-src {hashes}")
    page = STYLE.sub(lambda found: f"<style>{(folder / found[1]).read_text('utf-8')}</style>", page)
    body = "\n".join([*packed, *(f"<script>{script}</script>" for script in scripts)])
    return page.replace("</body>", f"{body}\n</body>").encode()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
