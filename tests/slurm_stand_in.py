"""Stand-ins for sbatch, squeue and scancel, which play several nodes and a site's limits. Jobs run here, at once.

It is run as `slurm_stand_in.py FOLDER COMMAND ARGUMENTS`. The folder has a file for each job, and site.json:

    nodes       by name, the variables that a job gets there; a job takes the first node that it does not exclude
    most_jobs   how many may be in the queue
    outages     how many calls of sbatch fail before one works
    reasons     by a job's number, why it stays in the queue; a pair also gives the number of looks until it starts
    megabytes   a job's default memory, and what it needs not to end as OUT_OF_MEMORY
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

IN_THE_QUEUE = ("PENDING", "RUNNING")


def jobs_in(folder):
    """List the jobs in the order of their submission."""
    jobs = sorted((json.loads(path.read_text()) for path in folder.glob("*.job")), key=lambda job: job["number"])
    for job in jobs:
        if (end := folder / f"{job['id']}.end").exists() and (state := end.read_text().strip()):
            job["state"] = state
    return jobs


def save(job):
    (FOLDER / f"{job['id']}.job").write_text(json.dumps(job))


def refuse(reason):
    sys.exit(f"sbatch: error: Batch job submission failed: {reason}")


def sbatch(script):
    text = Path(script).read_text()
    options = dict(shlex.split(line)[0].partition("=")[::2] for line in re.findall(r"^#SBATCH --(.*)", text, re.M))
    count = int(re.match(r"0-(\d+)", options.get("array", "0-0"))[1]) + 1
    earlier = jobs_in(FOLDER)
    if len(outages := list(FOLDER.glob("*.outage"))) < SITE.get("outages", 0):
        (FOLDER / f"{len(outages)}.outage").touch()
        refuse("Unable to contact slurm controller (connect failure)")
    if count + sum(job["state"] in IN_THE_QUEUE for job in earlier) > SITE.get("most_jobs", 1000):
        refuse("Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)")
    nodes = [name for name in SITE["nodes"] if name not in options.get("exclude", "").split(",")]
    if not nodes:
        refuse("Requested node configuration is not available")
    first = 100 + len(earlier)
    for index in range(count):
        number = len(earlier) + index
        reason = SITE.get("reasons", {}).get(str(number), ["None", 0])
        job = {
            "id": f"{first}_{index}" if "array" in options else str(first),
            "number": number,
            "options": options,
            "script": text,
            "node": nodes[0],
            "cluster": os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS"),
            "megabytes": int(re.match(r"\d+", options.get("mem", str(SITE.get("megabytes", [1000])[0])))[0]),
            "state": "PENDING",
            "waits": [reason, -1] if isinstance(reason, str) else reason,
        }
        advance(job)
    print(f"Submitted batch job {first}")


def advance(job):
    """Start a waiting job if its time has come."""
    if job["waits"][1]:
        job["waits"][1] -= 1
        return save(job)
    array, _, index = job["id"].partition("_")
    environ = {**os.environ, **SITE["nodes"][job["node"]], "SLURM_JOB_ID": array, "SLURMD_NODENAME": job["node"]}
    environ |= {"SLURM_ARRAY_JOB_ID": array, "SLURM_ARRAY_TASK_ID": index} if index else {}
    end = "OUT_OF_MEMORY" if job["megabytes"] < SITE.get("megabytes", [0, 0])[1] else "COMPLETED"
    with Path(re.sub("%j|%A_%a", job["id"], job["options"]["output"])).open("a") as log:
        process = subprocess.Popen(
            ["sh", "-c", f'if bash -c "$0"; then end={end}; else end=FAILED; fi; echo $end > "$1"', job["script"], FOLDER / f"{job['id']}.end"],
            cwd=job["options"]["chdir"], env=environ, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
        )  # fmt: skip
    return save({**job, "state": "RUNNING", "pid": process.pid})


def visible():
    return [job for job in jobs_in(FOLDER) if job["cluster"] == os.environ.get("SLURM_CLUSTERS")]


def squeue(*arguments):
    flags = dict(argument.partition("=")[::2] for argument in arguments)
    for job in visible():
        is_pending = job["state"] == "PENDING"
        if "--Format" not in flags:
            fields = {"i": job["id"], "T": job["state"], "N": "" if is_pending else job["node"]}
            fields["r"] = job["waits"][0] if is_pending else "None"
            print(re.sub(r"%(\w)", lambda found, fields=fields: fields[found[1]], flags["--format"]))
        elif flags["--jobs"] == job["id"]:
            print(f"cpu=2,mem={job['megabytes']}M,node=1")
        if is_pending:
            advance(job)


def scancel(*arguments):
    for job in visible():
        if job["state"] in IN_THE_QUEUE and (arguments[0].startswith("--name") or job["id"] in arguments):
            if job["state"] == "RUNNING":
                os.killpg(job["pid"], signal.SIGKILL)
            save({**job, "state": "CANCELLED"})


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    SITE = json.loads((FOLDER / "site.json").read_text())
    {"sbatch": sbatch, "squeue": squeue, "scancel": scancel}[sys.argv[2]](*sys.argv[3:])
