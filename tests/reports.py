"""Reading a report as its own script does."""

import base64
import re
import zlib

_PACKED = re.compile(r'(?<=<script type="application/octet-stream")([^>]*>)([^<]*)')


def unpacked(page):
    """The page with its compressed data written out, so that a search sees all that it holds."""
    return _PACKED.sub(lambda found: found[1] + zlib.decompress(base64.b64decode(found[2])).decode(), page)
