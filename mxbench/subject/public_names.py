"""How an environment is described in results, where asv would spell out every value of the matrix.

A secret is replaced by a mark that does not depend on it, so a series goes on when a token is rotated. Any other
private value gets a digest, since another value may mean other numbers.
"""

import collections
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from asv import environment as asv_environment
from asv.config import Config
from asv.util import sanitize_filename

from ..core import privacy
from ..core.privacy import HIDDEN, digest

WITH_A_DIGEST = re.compile(rf"~[0-9a-f]{{{privacy.DIGEST_DIGITS}}}$")
LONGEST_HINT = 40
ASVS_INTERPRETER = re.compile(r"existing-py_.*")  # the rest is its path, with _ for /
# Where a private value starts, in a name whose entries are not known.
PRIVATE_VALUE = re.compile(r"(TOKEN|SECRET|PASSWORD|KEY)(?!IZE|S?_[A-Z]|S?\(hidden)(?=[^-]{8}|--)|(?=_home_|_Users_)")


@dataclass(frozen=True)
class Description:
    """An environment's name, and the entries of the matrix that the name spells out."""

    name: str
    requirements: Mapping[str, str]
    variables: Mapping[str, str]

    def public(self, ambiguous: Collection[str] = ()) -> "Description":
        """Hide what is private. The entries that are named as `ambiguous` get a digest even of a secret."""
        secrets = [secret for item in self.variables.items() for secret in privacy.secrets_in(*item)]
        variables = {name: _public_variable(name, value, secrets) for name, value in self.variables.items()}
        requirements = {_public_requirement(key): _public_requirement(each) for key, each in self.requirements.items()}
        name = self.name
        for private, public in ((self.requirements, requirements), (self.variables, variables)):
            for key, value in private.items():
                shown = _public_requirement(key)
                public[shown] += f"~{digest(key + value)}" if shown in ambiguous else ""
                name = name.replace(sanitize_filename(key + value), sanitize_filename(shown + public[shown]))
        return Description(name, requirements, variables)


def ambiguous_among(descriptions: Iterable[Description]) -> set[str]:
    """Name the entries whose secrets are all that tells some of these environments apart."""
    entries = collections.defaultdict(set)
    for each in descriptions:
        public = each.public()
        alike = public.name, frozenset(public.requirements.items()), frozenset(public.variables.items())
        for key, value in (*each.requirements.items(), *each.variables.items()):
            entries[alike, _public_requirement(key)].add((key, value))
    return {name for (_, name), values in entries.items() if len(values) > 1}


def as_published(description: Description, config: Config) -> Description:
    """Describe one of a configuration's environments, so that no other of them reads alike."""
    if description.public() == description:
        return description
    return description.public(ambiguous_among(_combinations(config)))


def shown_environment(name: str) -> str:
    """Clean the name of an environment that no result file describes, or the name of its file."""
    name = privacy.redact(ASVS_INTERPRETER.sub(lambda found: f"existing-{digest(found[0])}", name))
    found = PRIVATE_VALUE.search(name)
    return f"{name[: found.end()]}{HIDDEN}~{digest(name)}" if found else name


def keep_secrets_of(config: Config) -> None:
    """Hide a configuration's secrets in everything that we or asv print from now on."""
    for name, value in _named_values("", [{"repo": config.repo}, config.matrix, config.include]):
        if privacy.is_secret(name, value) or not privacy.SECRET_NAME.search(name):
            privacy.keep_secret(name, value)
    logging.getLogger().addFilter(_redact_record)  # asv logs each command that fails, with its output


def _combinations(config: Config) -> Iterator[Description]:
    for entries in asv_environment.iter_matrix(config.environment_type, config.pythons, config):
        python, requirements, tagged = asv_environment._parse_matrix_entries(entries)
        yield Description(python, requirements, {name: value for (_, name), value in tagged.items()})


def _public_variable(name: str, value: str, secrets: Iterable[str]) -> str:
    """Choose what is recorded of a variable. `secrets` are those of the whole environment."""
    if WITH_A_DIGEST.search(value):  # it was read from a result file
        return value
    if privacy.is_secret(name, value):
        return f"{HIDDEN}~{digest(value)}" if privacy.may_be_a_setting(name, value) else HIDDEN
    for secret in itertools.filterfalse(privacy.WORD_OR_NUMBER.fullmatch, secrets):
        value = value.replace(secret, HIDDEN)
    value = privacy.without_credentials(value)
    hint = HIDDEN if "\n" in value else privacy.plain_words(value)
    return value if hint == value else f"{hint.replace('…', '...')[-LONGEST_HINT:]}~{digest(value)}"


def _public_requirement(text: str) -> str:
    return privacy.FOLDERS.sub(lambda found: f"...{digest(found[0])}/", privacy.without_credentials(text))


def _named_values(name: str, data: Any) -> Iterator[tuple[str, str]]:
    """List each text in a part of the configuration, with the key that it stands under."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield "matrix", key  # a requirement's name can be a URL
            yield from _named_values(key, value)
    elif isinstance(data, list):
        for value in data:
            yield from _named_values(name, value)
    elif isinstance(data, str):
        yield name, data


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = privacy.redact(record.getMessage()), ()
    return True
