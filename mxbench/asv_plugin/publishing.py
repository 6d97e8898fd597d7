"""asv's site puts names into its pages unescaped, so it is given none that could be markup."""

import json
import re
from collections.abc import Callable
from typing import Any
from unittest import mock

from asv import util
from asv.plugins.git import Git

# Entities would not do: the site also uses the names as text, in links and in file names.
LOOK_ALIKES = {"<": "‹", ">": "›", "&": "＆", '\\"': "”"}


def _harmless(data: Any) -> Any:
    return json.loads(re.sub(r"\\.|[<>&]", lambda found: LOOK_ALIKES.get(found[0], found[0]), json.dumps(data)))


def as_text(original: Callable[..., Any], conf: Any, **arguments: Any) -> Any:
    load_json, get_tags = util.load_json, Git.get_tags
    with (
        mock.patch.object(util, "load_json", lambda *args, **named: _harmless(load_json(*args, **named))),
        mock.patch.object(Git, "get_tags", lambda repo: _harmless(get_tags(repo))),
    ):
        return original(conf, **arguments)
