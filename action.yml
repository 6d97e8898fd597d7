# Every input reaches the scripts as a variable, and none as code. Builds and benchmarks inherit those variables, so they
# have names that no other program reads.
name: mxbench gate
description: Gates a pull request against its merge base on a self-hosted GPU runner, and writes the verdict to the job's summary and the pull request.

inputs:
  minutes:
    description: The total time, with installing and building.
    default: "30"
  flags:
    description: Further flags of `mxbench gate`, one a line, such as --bench=^mlp or --threshold=5.
    default: ""
  device:
    description: As for --device. The default is an error on a runner that has no card.
    default: gpu:all
  base:
    description: The commit whose merge base with the head is the base.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  head:
    description: The commit to judge.
    default: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
  directory:
    description: The folder of asv.conf.json.
    default: .
  keep:
    description: Folders in that one which are kept between runs, one a line. Add your env_dir if it is not in .asv.
    default: .asv
  install:
    description: mxbench, as pip takes it. By default it is the one that this action came with, or else the runner's own.
    default: ""
  comment:
    description: With "false" it leaves no comment on the pull request. Otherwise it keeps one up to date, if it may.
    default: "true"
  gate:
    description: With "false" it only sets mxbench up, for later steps.
    default: "true"

outputs:
  verdict:
    description: passed, failed, undecided or error. All but the first fail the step.
    value: ${{ steps.summary.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Set up mxbench
      shell: bash
      env:
        MXBENCH_CI_DIRECTORY: ${{ inputs.directory }}
        MXBENCH_CI_KEEP: ${{ inputs.keep }}
        MXBENCH_CI_INSTALL: ${{ inputs.install }}
        MXBENCH_CI_MINUTES: ${{ inputs.minutes }}
        MXBENCH_CI_GATE: ${{ inputs.gate }}
        MXBENCH_CI_COMMENT: ${{ inputs.comment }}
      run: |
        work=$RUNNER_TEMP/mxbench
        rm -rf "$work"
        mkdir -p "$work"
        date +%s > "$work/started"
        set_up() {
          [[ $MXBENCH_CI_MINUTES =~ ^[1-9][0-9]{0,3}$ ]] || { echo "\"minutes\" must be a whole number from 1 to 9999."; exit 2; }
          [[ $MXBENCH_CI_GATE =~ ^(true|false)$ ]] || { echo "\"gate\" must be true or false."; exit 2; }
          [[ $MXBENCH_CI_COMMENT =~ ^(true|false)$ ]] || { echo "\"comment\" must be true or false."; exit 2; }
          cd -- "$MXBENCH_CI_DIRECTORY"
          kept=$RUNNER_TOOL_CACHE/mxbench/$(pwd | sha256sum | cut -c1-12)
          # What a pull request builds or installs must not reach the runs that add to the history. uv links the files of
          # its cache into environments, so that cache is theirs alone too, unless the runner names one.
          if [[ $MXBENCH_CI_GATE == false && $GITHUB_EVENT_NAME =~ ^(schedule|workflow_dispatch|push)$ ]]; then
            kept=$kept-history
            export UV_CACHE_DIR=${UV_CACHE_DIR:-$kept/uv} PIP_CACHE_DIR=${PIP_CACHE_DIR:-$kept/pip}
            printf '%s\n' "UV_CACHE_DIR=$UV_CACHE_DIR" "PIP_CACHE_DIR=$PIP_CACHE_DIR" >> "$GITHUB_ENV"
          fi

          # A checkout removes all that git does not track, but of a link only the link.
          while IFS= read -r folder; do
            folder=${folder%/}
            [ -n "$folder" ] || continue
            if [[ $folder == .asv && -d $folder && ! -L $folder ]]; then
              folder=.asv/env  # the repository has files of its own in .asv, such as results
            fi
            if [[ -e $folder && ! -L $folder ]]; then
              echo "$folder cannot be kept between runs, since the checkout has files there. Give \"keep\" a folder that git does not track."
              exit 2
            fi
            mkdir -p -- "$kept/folders/$folder" "$(dirname -- "$folder")"
            ln -sfnT -- "$kept/folders/$folder" "$folder"
            exclude=$(git rev-parse --git-path info/exclude)
            line=/$(git rev-parse --show-prefix)$folder
            mkdir -p "$(dirname "$exclude")"
            grep -qsxF -- "$line" "$exclude" || printf '%s\n' "$line" >> "$exclude"
          done <<< "$MXBENCH_CI_KEEP"

          if [ -z "$MXBENCH_CI_INSTALL" ] && [ -d "$GITHUB_ACTION_PATH/mxbench" ]; then
            MXBENCH_CI_INSTALL=$GITHUB_ACTION_PATH
          fi
          if [ -n "$MXBENCH_CI_INSTALL" ]; then
            "$kept/venv/bin/python" -m pip --version > /dev/null 2>&1 || python3 -m venv --clear "$kept/venv"
            # pip would take another commit of the same version for installed.
            "$kept/venv/bin/python" -m pip install --quiet --force-reinstall --no-deps -- "$MXBENCH_CI_INSTALL"
            "$kept/venv/bin/python" -m pip install --quiet -- "$MXBENCH_CI_INSTALL"
            mkdir -p "$kept/bin"
            ln -sf "$kept/venv/bin/mxbench" "$kept/bin/mxbench"
            echo "$kept/bin" >> "$GITHUB_PATH"
          elif ! command -v mxbench > /dev/null; then
            echo "mxbench is not on the runner's PATH. Install it there, or give this action's \"install\"."
            exit 2
          fi
        }
        set_up 2>&1 | tee "$work/log"

    - name: Gate
      if: inputs.gate == 'true'
      shell: bash
      env:
        MXBENCH_CI_DIRECTORY: ${{ inputs.directory }}
        MXBENCH_CI_MINUTES: ${{ inputs.minutes }}
        MXBENCH_CI_FLAGS: ${{ inputs.flags }}
        MXBENCH_CI_DEVICE: ${{ inputs.device }}
        MXBENCH_CI_BASE: ${{ inputs.base }}
        MXBENCH_CI_HEAD: ${{ inputs.head }}
      run: |
        work=$RUNNER_TEMP/mxbench
        gate() {
          cd -- "$MXBENCH_CI_DIRECTORY" || exit 2
          if [ -z "$MXBENCH_CI_BASE" ] || [ -z "$MXBENCH_CI_HEAD" ]; then
            echo "This is no pull request, so give the action a \"base\" and a \"head\"."
            exit 2
          fi
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
            echo "The merge base cannot be found. Check out the whole history, with fetch-depth: 0."
            exit 2
          fi
          if ! head=$(git rev-parse --verify --quiet --end-of-options "$MXBENCH_CI_HEAD^{commit}") || ! base=$(git merge-base -- "$MXBENCH_CI_BASE" "$head"); then
            echo "The checkout lacks the base or the head, or they have nothing in common: $MXBENCH_CI_BASE and $MXBENCH_CI_HEAD."
            exit 2
          fi
          if [ "$base" = "$head" ]; then
            echo "The base holds the head already, so there is nothing to compare. Give an older \"base\"."
            exit 2
          fi
          has_configuration() {
            git cat-file -e "$1:./asv.conf.json" || git cat-file -e "$1:./asv.conf.jsonc"
          } 2> /dev/null
          if [[ $MXBENCH_CI_FLAGS != *--config* ]] && has_configuration HEAD && ! has_configuration "$head"; then
            echo "The head has no asv.conf.json, since it branched before that was added. Merge the base into it, or rebase it."
            exit 2
          fi
          # Benchmarks come from the working tree. GitHub checks out a merge with the target, which may have newer ones.
          before=$(git symbolic-ref --quiet --short HEAD || git rev-parse HEAD)
          trap 'git checkout --quiet "$before" --' EXIT
          git checkout --quiet --detach "$head" || exit 2
          arguments=()
          while read -r flag; do
            if [[ $flag =~ ^(-[a-z-]+)\ +(.*)$ ]]; then
              arguments+=("${BASH_REMATCH[1]}=${BASH_REMATCH[2]}")
            elif [ -n "$flag" ]; then
              arguments+=("$flag")
            fi
          done <<< "$MXBENCH_CI_FLAGS"
          seconds=$((MXBENCH_CI_MINUTES * 60 - ($(date +%s) - $(cat "$work/started"))))
          [ $seconds -gt 0 ] || exit 124
          # --max-time cuts no build or step short, so it gets nine tenths and `timeout` has the last word.
          timeout --kill-after=30 $seconds mxbench gate --explain --device="$MXBENCH_CI_DEVICE" --max-time="$((seconds * 15))e-3" \
            --markdown="$work/gate.md" "${arguments[@]}" -- "$base" "$head"
        }
        # The log quotes commits' subjects, which the runner must not take for its commands.
        token=$(head -c 32 /dev/urandom | sha256sum | cut -c1-32)
        echo "::stop-commands::$token"
        status=0
        gate 2>&1 | tee -a "$work/log" || status=$?
        echo "::$token::"
        echo $status > "$work/status"

    - name: Write the summary
      id: summary
      if: always() && inputs.gate == 'true'
      shell: bash
      run: |
        work=$RUNNER_TEMP/mxbench
        status=$(cat "$work/status" 2> /dev/null || echo none)
        [ -s "$work/gate.md" ] || [ "$status" = 124 ] || [ "$status" = 137 ] || status=none
        case $status in
          0) verdict=passed title="Passed: nothing got slower or hungrier than is allowed" ;;
          1) verdict=failed title="Failed: something got slower, hungrier or wrong" ;;
          3) verdict=undecided title="Undecided: this is not a pass" ;;
          124 | 137) verdict=error title="The gate was ended at its time limit: this is not a pass" ;;
          *) verdict=error title="The gate could not run: this is not a pass" ;;
        esac
        {
          printf '## %s\n\n' "$title"
          if [ $verdict != error ]; then
            head -c 1000000 "$work/gate.md"  # GitHub drops a summary of over 1 MiB; the worst cases come first
          elif [ -s "$work/log" ]; then
            # Indented, so that it stays text.
            tail -n 40 "$work/log" | cut -c1-1000 | tr -d '\000-\011\013-\037' | sed 's/^/    /'
          fi
        } >> "$GITHUB_STEP_SUMMARY"
        # GitHub hides no secret in a comment, so that gets none of the log.
        mkdir -p "$work"
        { printf '## %s\n\n' "$title"; [ $verdict = error ] || cat "$work/gate.md"; } > "$work/comment.md"
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
        if [ $verdict != passed ]; then
          echo "::error title=mxbench::$title"
          exit 1
        fi

    - name: Comment on the pull request
      if: "!cancelled() && inputs.gate == 'true' && inputs.comment == 'true' && github.event_name == 'pull_request'"
      shell: bash
      env:
        MXBENCH_CI_TOKEN: ${{ github.token }}
        MXBENCH_CI_PULL: ${{ github.event.pull_request.number }}
        MXBENCH_CI_HEAD: ${{ inputs.head }}
        MXBENCH_CI_WHICH: ${{ inputs.directory }} ${{ inputs.device }} ${{ inputs.flags }}
      run: |
        python3 -I - <<'PYTHON' || echo "::notice title=mxbench::No comment was left. It needs python3, and the permission pull-requests: write."
        import hashlib, itertools, json, os, pathlib, sys, urllib.request

        LONGEST, PAGE = 60000, 100  # a comment may have 65,536 characters
        given = os.environ
        issues = f"{given['GITHUB_API_URL']}/repos/{given['GITHUB_REPOSITORY']}/issues"
        comments = f"{issues}/{given['MXBENCH_CI_PULL']}/comments"
        gate = " ".join(given[name] for name in ("GITHUB_WORKFLOW", "GITHUB_JOB", "MXBENCH_CI_WHICH"))
        mark = f"<!-- mxbench gate {hashlib.sha256(gate.encode()).hexdigest()[:12]} -->"

        def call(method, url, body=None):
            headers = {"Authorization": f"Bearer {given['MXBENCH_CI_TOKEN']}", "Content-Type": "application/json"}
            request = urllib.request.Request(url, body and json.dumps({"body": body}).encode(), headers, method=method)
            try:
                with urllib.request.urlopen(request, timeout=30) as answer:
                    return json.load(answer)
            except OSError as error:
                sys.exit(f"GitHub answered: {error}")

        def find_ours():
            for page in itertools.count(1):
                found = call("GET", f"{comments}?per_page={PAGE}&page={page}")
                for comment in found:
                    if (comment["user"] or {}).get("type") == "Bot" and comment["body"].startswith(mark):
                        return comment["id"]
                if len(found) < PAGE:
                    return None

        text = pathlib.Path(given["RUNNER_TEMP"], "mxbench", "comment.md").read_text("utf-8")
        if len(text) > LONGEST:
            text = text[:LONGEST].partition("\n<details>")[0].rpartition("\n")[0] + "\n\nThe rest is in the job's summary.\n"
        run = f"{given['GITHUB_SERVER_URL']}/{given['GITHUB_REPOSITORY']}/actions/runs/{given['GITHUB_RUN_ID']}"
        body = f"{mark}\n{text}\nAt {given['MXBENCH_CI_HEAD'][:8]}, from [this run]({run}).\n"
        ours = find_ours()
        call(*(("PATCH", f"{issues}/comments/{ours}") if ours else ("POST", comments)), body)
        PYTHON
