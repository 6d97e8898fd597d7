"""Enough of a GitHub runner for our own workflows: their scripts run in bash, and the official actions are stand-ins."""

import os
import re
import shutil
import subprocess

import yaml

from scripts.scratch import BIN, git

TOKEN = "the-token-of-the-job"
WORDS = re.compile(r"'[^']*'|&&|\|\||!(?!=)|[A-Za-z][\w.-]*")
OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
# It answers as the API does for a repository and its site. An empty setting makes the request fail.
GH = """#!/bin/sh
case "$*" in
  "api repos/ours --jq .private") answer=$STAND_IN_PRIVATE ;;
  "api repos/ours/pages --jq .public") answer=$STAND_IN_PUBLIC_SITE ;;
esac
[ -n "$answer" ] && [ -n "$GH_TOKEN" ] && echo "$answer"
"""


class Runner:
    def __init__(self, folder, origin):
        self.folder, self.origin, self.workspace = folder, origin, folder / "work space"
        self.path = [str(BIN), os.environ["PATH"]]
        self.add_program("gh", GH)
        self.repository = {"STAND_IN_PRIVATE": "false", "STAND_IN_PUBLIC_SITE": "true"}
        self.api = ""  # the address of a stand-in for the API; with none, a request fails before it is sent

    def add_program(self, name, script):
        path = self.folder / "programs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
        path.chmod(0o755)

    def run(self, workflow, commit, base="", environ=None, merge=None, fork=False, event=None, **inputs):
        """Run a workflow, whose jobs check out `merge` if there is one. `inputs` replace those that it gives the
        action, and `environ` its variables. A script that makes the file $RUNNER_TEMP/cancel cancels the run."""
        event = event or ("schedule" if workflow == "nightly" else "pull_request")
        text = git(self.origin, "show", f"{merge or commit}:.github/workflows/mxbench-{workflow}.yml")
        self._workflow, self._commit, self._inputs, self._environ = yaml.safe_load(text), merge or commit, inputs, environ or {}  # fmt: skip
        assert event in self._workflow[True], f"{event} does not start it"  # YAML reads `on` as True
        self._run = {"github.repository": "ours", "github.token": TOKEN, "github.event_name": event}
        if event == "pull_request":
            self._run["github.event.pull_request.head.repo.full_name"] = "theirs" if fork else "ours"
            self._run["github.event.pull_request.number"] = 7
            self._run["github.event.pull_request.base.sha"] = base
            self._run["github.event.pull_request.head.sha"] = commit if base else ""
        elif event == "merge_group":
            self._run |= {"github.event.merge_group.base_sha": base, "github.event.merge_group.head_sha": commit}
        elif event == "workflow_dispatch":
            self._run["github.event.repository.default_branch"] = "main"
        for name in ("artifacts", "site"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        self.artifacts, self._attempt = [], 0
        return self.run_again()

    def run_again(self, *names):
        """Make a further attempt at those jobs, or at all. Earlier artifacts and the outputs of other jobs stay."""
        self._attempt += 1
        self.log, self.summary, self.outputs, self.failed_jobs, self._is_cancelled = "", "", {}, [], False
        for name in names or self._workflow["jobs"]:
            self._job(name, self._workflow["jobs"][name])
        self.has_failed = bool(self.failed_jobs)
        return self

    def _job(self, name, job):
        self._context = {**self._run, "github.run_attempt": self._attempt, "runner.temp": str(self.folder / "temp")}
        self._is_failing = job.get("needs") in self.failed_jobs
        if not self._is_due(job.get("if", "")):
            return
        was_cancelled = self._is_cancelled  # a job that starts all the same runs its steps as usual
        self._is_failing, self._is_cancelled, self._place = False, False, self.workspace
        if job["runs-on"] == "ubuntu-latest":
            self._place = self.folder / "hosted"
            shutil.rmtree(self._place, ignore_errors=True)
        shutil.rmtree(self.folder / "temp", ignore_errors=True)
        (self.folder / "temp").mkdir()
        self._place.mkdir(exist_ok=True)
        self._path, self._exported = [str(self.folder / "programs"), *self.path], {}
        self._may_write = job.get("permissions", {}).get("contents") == "write"
        self._steps(job["steps"], {**self._workflow.get("env", {}), **job.get("env", {}), **self._environ})
        self._run |= {f"needs.{name}.outputs.{key}": self._value(value) for key, value in job.get("outputs", {}).items()}  # fmt: skip
        self.failed_jobs += [name] if self._is_failing else []
        self._is_cancelled |= was_cancelled
        summary = self.folder / "temp/summary"
        self.summary += summary.read_text() if summary.exists() else ""

    def _steps(self, steps, environ):
        for step in steps:
            if self._is_due(step.get("if", "")):
                succeeded = self._script(step, environ) if "run" in step else self._action(step, environ)
                self._context[f"steps.{step.get('id')}.outcome"] = "success" if succeeded else "failure"
                self._is_failing |= not succeeded
                self._is_cancelled |= (self.folder / "temp/cancel").exists()

    def _is_due(self, condition):
        may_run = re.search(r"always\(|cancelled\(", condition) or not (self._is_failing or self._is_cancelled)
        return may_run and (not condition or self._evaluate(condition.removeprefix("${{").removesuffix("}}")))

    def _evaluate(self, expression):
        """Evaluate one of GitHub's expressions, by spelling it in Python."""
        functions = {"always": lambda: True, "cancelled": lambda: self._is_cancelled, "format": str.format}

        def in_python(found):
            word = found[0]
            is_the_same = word in functions or word.startswith("'")
            return word if is_the_same else OPERATORS.get(word) or repr(self._context.get(word, ""))

        return eval(WORDS.sub(in_python, expression).strip(), dict(functions))

    def _value(self, value):
        def as_text(each):
            return str(each).lower() if isinstance(each, bool) else str(each)

        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: as_text(self._evaluate(found[1])), as_text(value))

    def _action(self, step, environ):
        name, given = step["uses"].partition("@")[0], {k: self._value(v) for k, v in step.get("with", {}).items()}
        if name == "actions/checkout":
            self._check_out(given)
        elif name in ("actions/upload-artifact", "actions/upload-pages-artifact"):
            self.artifacts.append(given.get("name", "github-pages"))
            shutil.copytree(given["path"], self.folder / "artifacts" / self.artifacts[-1], dirs_exist_ok=True)
        elif name == "actions/download-artifact":
            for artifact in self.folder.glob(f"artifacts/{given['pattern']}"):
                shutil.copytree(artifact, given["path"], dirs_exist_ok=True)
        elif name == "actions/deploy-pages":
            artifact = given.get("artifact_name", "github-pages")
            if self.artifacts.count(artifact) != 1:
                return False
            shutil.copytree(self.folder / "artifacts" / artifact, self.folder / "site", dirs_exist_ok=True)
        else:
            folder = self._place / name
            action = yaml.safe_load((folder / "action.yml").read_text())
            inputs = {key: each["default"] for key, each in action["inputs"].items()} | step["with"] | self._inputs
            self._context |= {f"inputs.{key}": self._value(value) for key, value in inputs.items()}
            self._steps(action["runs"]["steps"], {"GITHUB_ACTION_PATH": str(folder), **environ})
            return not self._is_failing
        return True

    def _check_out(self, given):
        """As actions/checkout does, leave the token in .git/config unless told not to. Without one, no push works."""
        if not (self._place / ".git").exists():
            git(self.folder, "clone", "-q", str(self.origin), str(self._place))
        commit = f"origin/{given['ref']}" if given.get("ref") else self._commit
        for command in ("clean -ffdx", "fetch", f"checkout --force --detach {commit}"):
            git(self._place, *command.split())
        persists = given.get("persist-credentials") != "false"
        git(self._place, "config", "stand-in.token", TOKEN if persists else "")
        target = self.origin if persists and self._may_write else self.folder / "forbidden"
        git(self._place, "config", "remote.origin.pushurl", str(target))

    def _script(self, step, environ):
        temp = self.folder / "temp"
        (temp / "script").write_text(step["run"])
        files = {"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output", "GITHUB_PATH": "path", "GITHUB_ENV": "env"}  # fmt: skip
        for name in ("output", "path", "env"):
            (temp / name).write_text("")
        variables = {
            **os.environ,
            **self.repository,
            **{name: str(temp / file) for name, file in files.items()},
            "PATH": ":".join(self._path),
            "RUNNER_TEMP": str(temp),
            "RUNNER_TOOL_CACHE": str(self.folder / "tools"),
            "GITHUB_WORKSPACE": str(self._place),
            "GITHUB_SHA": self._commit,
            "GITHUB_EVENT_NAME": self._run["github.event_name"],
            "GITHUB_REPOSITORY": "ours",
            "GITHUB_RUN_ID": "1",
            "GITHUB_API_URL": self.api,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_WORKFLOW": self._workflow["name"],
            "GITHUB_JOB": "gate",
            "GITHUB_RUN_ATTEMPT": str(self._attempt),
            **environ,
            **self._exported,
            **{name: self._value(value) for name, value in step.get("env", {}).items()},
        }
        command = [shutil.which(step["shell"]), "--noprofile", "--norc", "-eo", "pipefail", temp / "script"]
        done = subprocess.run(command, cwd=self._place, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)  # fmt: skip
        self.log += done.stdout
        self._path[:0] = (temp / "path").read_text().splitlines()
        self._exported.update(line.split("=", 1) for line in (temp / "env").read_text().splitlines())
        outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
        self._context |= {f"steps.{step.get('id')}.outputs.{key}": value for key, value in outputs.items()}
        self.outputs |= outputs
        return done.returncode == 0
