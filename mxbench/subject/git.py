"""The subject's repository: its commits, and the files in them."""

import hashlib
import os
import posixpath
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import UserError
from ..core.privacy import redact

LINK, SUBMODULE = "120000", "160000"  # git's modes
MOST_UNTRACKED_BYTES = 500 * 2**20
# Each of these could otherwise have git take an edited file for unchanged.
NO_SHORTCUTS = (
    "core.fsmonitor=",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
)
# With these, a patch is the same for every user, and a shallow clone's oldest commit does not seem to add every line.
PLAIN_PATCHES = "core.quotePath=true", "diff.algorithm=myers", "log.diffMerges=separate", "log.showRoot=false"
WORKING_TREE = "the working tree"
UNSHALLOW = "A shallow clone needs `git fetch --unshallow`."


@dataclass(frozen=True)
class Revision:
    """A version of the subject, under which results are stored."""

    commit: str
    subject: str
    date: int  # milliseconds, as asv keeps them
    # These two order commits whose parents are unknown: the committer's date in seconds, and the number of ancestors.
    committed: int
    depth: int
    is_working_tree: bool = False  # as a commit that no branch leads to, whose hash means nothing to the user

    @property
    def short_name(self) -> str:
        return WORKING_TREE if self.is_working_tree else self.commit[:8]

    def __str__(self) -> str:
        return WORKING_TREE if self.is_working_tree else f"{self.commit[:8]} {self.subject}"


@dataclass(frozen=True)
class Repository:
    path: Path
    is_mirror: bool = False  # of a remote one, and so without a working tree

    @staticmethod
    def around(folder: Path) -> "Repository | None":
        """Find the repository that is this folder, or that tracks files in it."""
        if (folder / ".git").exists() or (folder / "objects").is_dir():
            return Repository(folder, is_mirror=not (folder / ".git").exists())
        if not shutil.which("git"):
            return None
        inside = Repository(folder)
        if (listed := inside._run("ls-files", check=False)).stdout:
            return Repository(Path(inside._git("rev-parse", "--show-toplevel")))
        tops = (top for top in folder.parents if any(os.path.isfile(top / mark) for mark in (".git", ".git/HEAD")))  # noqa: PTH113
        if listed.returncode and (top := next(tops, None)):
            Repository(top)._run("rev-parse")  # raises git's own reason, such as another user's ownership
        return None

    def revision(self, name: str) -> Revision:
        if not (commit := self.commit_named(name)):
            raise UserError(f"git knows no commit {name!r} in {self.path}. {UNSHALLOW}")
        described = self._git("log", "-1", "--no-show-signature", "--format=%at %ct %s.", commit)
        date, committed, subject = described[:-1].split(" ", 2)
        depth = int(self._git("rev-list", "--count", commit))
        return Revision(commit, subject, int(date) * 1000, int(committed), depth)

    def commit_named(self, name: str) -> str | None:
        return self._git("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}", check=False) or None

    def describe(self, commits: Iterable[str]) -> list[Revision]:
        """Describe those of these commits that the repository has, without their depths."""
        hashes = "".join(f"{each}\n" for each in commits if re.fullmatch("[0-9a-f]{7,64}", each))
        flags = "--no-walk", "--ignore-missing", "--stdin", "--format=%H %at %ct %s"
        environ = {"GIT_NO_LAZY_FETCH": "1"}  # a partial clone would ask its server for each one that it lacks
        done = self._run("rev-list", *flags, feed=hashes.encode(), environ=environ, check=False)
        lines = (line.split(" ", 3) for line in done.stdout.decode(errors="replace").split("\n")[1::2])
        return [Revision(commit, subject, int(date) * 1000, int(at), 0) for commit, date, at, subject in lines]

    def first_parents(self, branch: str) -> list[str]:
        """List a branch's commits along first parents, oldest first. Where it is merely behind its remote branch, or
        was never checked out, that one counts. A branch that this clone does not know has none."""
        upstream = self._run("rev-parse", "--verify", "-q", "--end-of-options", f"{branch}@{{upstream}}", check=False)
        tips = self.commit_named(branch), upstream.stdout.decode().strip(), self.commit_named(f"origin/{branch}")
        own, *remote = (self.commits(tip)[::-1] if tip else [] for tip in dict.fromkeys(tips))
        return max((each for each in (own, *remote) if each[: len(own)] == own), key=len)

    def has_dropped(self, branch: str, commit: str) -> bool:
        """Tell whether a commit that once followed a branch's tip was taken off it. A clone that lacks the commit may
        just be behind, and so may a detached HEAD."""
        is_detached = branch == "HEAD" and not self._git("symbolic-ref", "-q", "HEAD", check=False)
        return not is_detached and bool(self.describe([commit]))

    def has_parents(self, commit: str) -> bool:
        """Tell whether a commit has any parent, even one that a shallow clone lacks."""
        return "\nparent " in self._git("cat-file", "commit", commit).partition("\n\n")[0]

    def commits(self, range_spec: str) -> list[str]:
        """Newest first, along first parents, as asv takes them."""
        try:
            return self._git("rev-list", "--first-parent", *shlex.split(range_spec), "--").split()
        except (UserError, ValueError) as error:
            raise UserError(f"git knows no range {range_spec!r} in {self.path}. {UNSHALLOW}") from error

    def parent(self, commit: str) -> str | None:
        """Give a commit's first parent. It is None also where a shallow clone lacks that, or the commit itself."""
        return self.commit_named(f"{commit}^1")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self._run("merge-base", "--is-ancestor", older, newer, check=False).returncode == 0

    def merge_base(self, one: str, other: str) -> str | None:
        return self._git("merge-base", "--end-of-options", one, other, check=False) or None

    def authored(self, range_spec: str) -> set[tuple[int, str]]:
        """Give the author's date, in milliseconds, and the subject of each commit in a range, along all parents."""
        lines = self._git("log", "--no-show-signature", "--format=%at %s", range_spec, "--").split("\n")
        return {(int(date) * 1000, subject) for date, _, subject in (line.partition(" ") for line in lines if line)}

    def patches(self, command: str, *arguments: str, left_out: str) -> bytes:
        """Give what `diff` or `log` prints without context, where > begins an added line and < a removed one."""
        flags = "-p", "-U0", "-M", "--full-index", "--no-prefix", "--no-relative"
        flags_of_submodules = "--submodule=short", "--ignore-submodules=dirty"
        plain = "--no-color", "--no-ext-diff", "--no-textconv", "--output-indicator-new=>", "--output-indicator-old=<"
        outside = f":(top,literal,exclude){left_out}"
        return self._run(command, *flags, *flags_of_submodules, *plain, *arguments, "--", outside).stdout

    def name_of(self, path: Path) -> str | None:
        """Give the name by which git would know a path, if that is in the working tree."""
        resolved = path.parent.resolve() / path.name
        return str(resolved.relative_to(self.path)) if resolved.is_relative_to(self.path) else None

    def read(self, commit: str, path: str) -> bytes | None:
        done = self._run("cat-file", "blob", f"{commit}:{path}", check=False)
        return None if done.returncode else done.stdout

    def files_in(self, commit: str, folder: str) -> dict[str, bytes]:
        """Read the files that a commit has directly in a folder, by name."""
        if not self.has_object(f"{commit}:{folder}"):
            return {}
        entries = [entry.split("\t", 1) for entry in self._listed("ls-tree", "-z", "--full-tree", f"{commit}:{folder}")]
        ids = {name: details.split()[2] for details, name in entries if details.split()[1] == "blob"}
        blobs = self._blobs(list(ids.values()))
        return {name: blobs[each] for name, each in ids.items()}

    def objects(self) -> Path:
        return self.path / self._git("rev-parse", "--git-path", "objects")

    def has_object(self, name: str) -> bool:
        return self._run("cat-file", "-e", name, check=False).returncode == 0

    def fetch_files(self, commit: str) -> None:
        """Fetch those of a commit's files that a partial clone lacks. asv's clone of it has nowhere to ask."""
        if "\n?" not in self._git("rev-list", "--objects", "--no-object-names", "--missing=print", "-1", commit):
            return
        empty = self._git("hash-object", "-t", "tree", "--stdin")
        # To count a difference's lines, git fetches all the files in one request.
        if (done := self._run("diff-tree", "-r", "--shortstat", empty, commit, check=False)).returncode:
            said = redact(done.stderr.decode(errors="replace").strip(), os.environ)
            raise UserError(f"This clone lacks files of {commit[:8]}, and git could not fetch them: {said}")

    def files(self, commit: str) -> dict[str, str]:
        """Give the id of each file's contents, by its path."""
        return {path: name for path, _, name in self.entries(commit)}

    def mentions(self, pattern: str, *commits: str) -> bool:
        """Search the tracked Python files, of the working tree unless a commit is given."""
        return self._run("grep", "-qE", pattern, *commits, "--", "*.py", check=False).returncode == 0

    def past_modules(self, folder: Path) -> list[bytes]:
        """Read every committed version of the Python files in a folder, on any branch, the newest first."""
        flags = "--all", "--full-history", "-m", "--root", "--raw", "--no-abbrev", "--no-renames", "--format="
        changes = self._git("log", *flags, "--no-show-signature", "--", f":(literal){folder}").splitlines()
        names = [line.split()[3] for line in changes if line.startswith(":") and line.rstrip('"').endswith(".py")]
        found = "\n".join(name for name in dict.fromkeys(names) if name.strip("0"))
        kinds = self._run("cat-file", "--batch-check", feed=found.encode()).stdout.decode().splitlines()
        return list(self._blobs([line.split()[0] for line in kinds if line.split()[1] == "blob"]).values())

    def tracked(self) -> set[str]:
        return set() if self.is_mirror else set(self._listed("ls-files", "-z"))

    def submodules(self) -> list[str]:
        entries = (entry.split("\t", 1) for entry in self._listed("ls-files", "-z", "--stage"))
        return [name for description, name in entries if description.startswith(SUBMODULE)]

    def untracked(self) -> list[str]:
        """List the ignored files too. A folder in which nothing is tracked is one entry."""
        return [] if self.is_mirror else self._listed("ls-files", "-z", "--others", "--directory")

    def uncommitted(self, pathspecs: Sequence[str]) -> list[str]:
        """List the paths that differ from HEAD, whatever the user has told git to overlook."""
        if self.is_mirror:
            return []
        flags = "--porcelain", "--no-renames", "-z", "--untracked-files=normal", "--ignore-submodules=dirty"
        return self._changed(("status", *flags), pathspecs, path_from=3)

    def differing_from(self, commit: str, pathspecs: Sequence[str]) -> list[str]:
        """List the tracked paths that differ from a commit, whatever the user has told git to overlook."""
        flags = "--name-only", "--no-renames", "--no-relative", "-z", "--ignore-submodules=dirty"
        return self._changed(("diff", *flags, commit), pathspecs)

    def _changed(self, command: Sequence[str], pathspecs: Sequence[str], path_from: int = 0) -> list[str]:
        """Run a command that lists changed paths, each from the column `path_from`, with an index that hides no file.
        Add the submodules that have edits."""
        entries = [entry.split("\t", 1) for entry in self._listed("ls-files", "-z", "-v", "--stage", "--", *pathspecs)]
        with tempfile.TemporaryDirectory() as folder:
            environ = {"GIT_INDEX_FILE": f"{folder}/index"}
            if (index := self.path / self._git("rev-parse", "--git-path", "index")).exists():
                shutil.copy2(index, environ["GIT_INDEX_FILE"])  # with its date, by which git knows what to read again
            # A file that a sparse checkout leaves out is absent, and has not been deleted.
            hidden = [
                f"{details[2:]}\t{path}\0"
                for details, path in entries
                if details[0] == "h" or (details[0] in "sS" and os.path.lexists(self.path / path))
            ]
            if hidden:  # entering a file anew drops its flags
                self._run("update-index", "-z", "--index-info", feed=os.fsencode("".join(hidden)), environ=environ)
            changed = [entry[path_from:] for entry in self._listed(*command, "--", *pathspecs, environ=environ)]
        submodules = [path for details, path in entries if details.split()[1] == SUBMODULE and path not in changed]
        return changed + [path for path in submodules if self._has_edits_in(path)]

    def _has_edits_in(self, submodule: str) -> bool:
        return (self.path / submodule / ".git").exists() and bool(Repository(self.path / submodule).uncommitted([]))

    def snapshot(self, pathspecs: Sequence[str]) -> Revision:
        """Store the working tree as a commit that no branch leads to. Equal contents give the same one, so its build is
        found again. The index and the working tree stay as they are."""
        if self.is_mirror:
            raise UserError(f"{self.path} has no working tree, so name a commit for each side.")
        head = self.revision("HEAD")
        new = self._listed("ls-files", "-z", "--others", "--exclude-standard", "--", *pathspecs)
        sizes = {name: (self.path / name).lstat().st_size for name in new}
        if sum(sizes.values()) > MOST_UNTRACKED_BYTES:
            raise UserError(
                f"The working tree has over 500 MiB of untracked files, such as {max(sizes, key=sizes.__getitem__)}. "
                "Add them to .gitignore, or name a commit."
            )
        if not (changed := self.uncommitted(pathspecs)):
            return head
        for path in changed:
            if self._has_edits_in(path):
                raise UserError(
                    f"The submodule {path} has uncommitted changes, which cannot be built. Commit them there."
                )
        with tempfile.TemporaryDirectory() as folder:
            environ = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_LITERAL_PATHSPECS": "1"}
            for role in ("AUTHOR", "COMMITTER"):
                who = {"NAME": "mxbench", "EMAIL": "mxbench@example.invalid", "DATE": f"@{head.committed} +0000"}
                environ |= {f"GIT_{role}_{key}": value for key, value in who.items()}
            self._git("read-tree", head.commit, environ=environ)
            paths = [path for path in (*changed, *new) if not path.endswith("/")]
            listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
            self._run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=listed, environ=environ)
            tree = self._git("write-tree", environ=environ)
            flags = "--no-gpg-sign", "-p", head.commit, "-m", "The working tree"
            return replace(self.revision(self._git("commit-tree", tree, *flags, environ=environ)), is_working_tree=True)

    def export(self, commit: str, folder: str, cache: Path) -> Path:
        """Check a folder of a commit out, with those of its submodules that the working tree has. Each version gets a
        place that never changes, so no run can see another's commit."""
        entries = {path: (mode, name) for path, mode, name in self.entries(commit)}
        files = {
            name: source
            for name, source in self._following_links(entries, folder, "")
            if isinstance(source, Path) or entries[source][0] != SUBMODULE or self._has_in(source, entries[source][1])
        }
        contents = sorted((name, entries.get(str(source), source)) for name, source in files.items())
        place = cache / hashlib.sha1(ascii(contents).encode()).hexdigest()
        if not files or place.is_dir():
            return place
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            checkout, staging = Path(scratch, "checkout"), Path(scratch, "staging")
            self.check_out(commit, list({source for source in files.values() if isinstance(source, str)}), checkout)
            for name, source in files.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(source, Path):
                    (staging / name).symlink_to(source)
                elif entries[source][0] != SUBMODULE:
                    shutil.copy(checkout / source, staging / name)
                elif (inner := Repository(self.path / source).export(entries[source][1], "", cache)).is_dir():
                    shutil.copytree(inner, staging / name, symlinks=True)
            try:
                staging.rename(place)
            except OSError:
                if not place.is_dir():  # otherwise another run was first
                    raise
        return place

    def _has_in(self, submodule: str, commit: str) -> bool:
        return (self.path / submodule / ".git").exists() and Repository(self.path / submodule).has_object(commit)

    def _following_links(
        self, entries: Mapping[str, tuple[str, str]], source: str, name: str, links: tuple[str, ...] = ()
    ) -> Iterator[tuple[str, str | Path]]:
        """List what lies below `source`, each with the path in the commit that has its contents. A link that leads out
        of the commit has its target instead."""
        for path, (mode, blob) in entries.items():
            if source and not f"{path}/".startswith(f"{source}/"):
                continue
            exported = (name + path[len(source) :]).lstrip("/")
            if mode != LINK:
                yield exported, path
                continue
            if path in links:
                raise UserError(f"The symbolic link {path} leads back to itself.")
            target = os.fsdecode(self._blobs([blob])[blob])
            inside = posixpath.relpath(posixpath.join(self.path, posixpath.dirname(path), target), self.path)
            found = list(self._following_links(entries, inside, exported, (*links, path)))
            yield from found or [(exported, Path(os.path.normpath(self.path / inside)))]

    def behind_links(self, entries: Mapping[str, tuple[str, str]], path: str) -> str | Path:
        """Return the id of a file's contents, or the target of a link that leaves the commit."""
        is_a_link = entries[path][0] == LINK
        source = dict(self._following_links(entries, path, "")).get("", Path(path)) if is_a_link else path
        return source if isinstance(source, Path) else entries[source][1]

    def name_if_added(self, file: Path, path: str) -> str:
        """Return the id that a file's contents would get at a path, after git's filters and its change of line ends."""
        return self._git("hash-object", f"--path={path}", "--", str(file))

    def check_out(self, commit: str, paths: Sequence[str], folder: Path) -> None:
        """Write some of a commit's files into a folder, as a checkout would. The user's index stays as it is."""
        folder.mkdir(parents=True, exist_ok=True)
        self.fetch_files(commit)
        with tempfile.TemporaryDirectory() as scratch:
            environ = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
            self._git("read-tree", commit, environ=environ)
            listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
            self._run("checkout-index", "-z", "--stdin", feed=listed, environ=environ)

    def shares_history_with(self, other: "Repository") -> bool:
        return any(map(other.has_object, self._run("rev-list", "HEAD", check=False).stdout.decode().split()[-1:]))

    def entries(self, commit: str) -> Iterator[tuple[str, str, str]]:
        """List each file's path, its mode and the id of its contents."""
        for entry in self._listed("ls-tree", "-r", "-z", "--full-tree", commit):
            details, path = entry.split("\t", 1)
            mode, _, name = details.split()
            yield path, mode, name

    def _blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        output, start, blobs = self._run("cat-file", "--batch", feed="\n".join(names).encode()).stdout, 0, {}
        for name in names:
            body = output.index(b"\n", start) + 1
            size = int(output[start:body].split()[2])
            blobs[name], start = output[body : body + size], body + size + 1
        return blobs

    def _listed(self, *arguments: str, environ: Mapping[str, str] | None = None) -> list[str]:
        return os.fsdecode(self._run(*arguments, environ=environ).stdout).split("\0")[:-1]

    def _git(self, *arguments: str, check: bool = True, environ: Mapping[str, str] | None = None) -> str:
        done = self._run(*arguments, check=check, environ=environ)
        if done.returncode and b"fatal" in done.stderr:
            raise UserError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace").strip()

    def _run(
        self, *arguments: str, check: bool = True, feed: bytes = b"", environ: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        # A kill must not leave index.lock behind.
        variables = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(environ or {})}
        settings = *NO_SHORTCUTS, *PLAIN_PATCHES
        command = ["git", *(part for setting in settings for part in ("-c", setting)), *arguments]
        done = subprocess.run(command, cwd=self.path, env=variables, input=feed, capture_output=True)
        if done.returncode and check:
            raise UserError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done


def forget_calling_repository() -> None:
    """Remove the variables by which git tells a hook of its repository and index. A git that inherited them would work
    on those, in whichever folder it ran. Every command calls this before it starts a process."""
    if not any(name.startswith("GIT_") for name in os.environ) or not (git := shutil.which("git")):
        return
    others = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    local = subprocess.check_output([git, "rev-parse", "--local-env-vars"], cwd="/", env=others, text=True)
    # git never sets GIT_CONFIG_COUNT, so that is the user's own, as for safe.directory or a server's credentials.
    # GIT_QUARANTINE_PATH, which is not on git's list, would forbid every change of a ref in a pre-receive hook.
    for name in {*local.split(), "GIT_QUARANTINE_PATH"} - {"GIT_CONFIG_COUNT"}:
        os.environ.pop(name, None)


def tracked_in(folder: Path) -> list[str]:
    """List the files that git tracks below a folder, relative to it. The folder need not be in a repository."""
    return _list_files(folder)


def kept_in_lfs(folder: Path) -> list[str]:
    """List the files below a folder whose contents git LFS keeps."""
    return _list_files(folder, "--", ":(attr:filter=lfs)")


def ignored_in(folder: Path) -> list[str]:
    """List what git ignores below a folder. A folder that is ignored as a whole is one entry."""
    return _list_files(folder, "--others", "--ignored", "--exclude-standard", "--directory")


def _list_files(folder: Path, *flags: str) -> list[str]:
    if not folder.is_dir() or not shutil.which("git"):
        return []
    return os.fsdecode(Repository(folder)._run("ls-files", "-z", *flags, check=False).stdout).split("\0")[:-1]
