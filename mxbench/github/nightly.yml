# Measures the default branch, keeps the results on the branch mxbench-results, and builds the dashboard.
# The dashboard is an artifact of each run. It also goes to Pages, unless that would show a private repository to everyone.
# Under Settings > Pages, choose GitHub Actions as the source. The dashboard replaces any site that is there.
name: mxbench nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency: mxbench-nightly

# Builds and benchmarks inherit these variables, so they have names that no other program reads.
env:
  MXBENCH_DEVICE: gpu:all
  MXBENCH_CI_DIRECTORY: @directory
  MXBENCH_CI_RESULTS: @results
  MXBENCH_CI_BRANCH: mxbench-results
  MXBENCH_CI_PUBLISH_TO_EVERYONE: "false"  # "true" also puts a private repository's dashboard on a public site

jobs:
  # This job runs builds and benchmarks, so it has no token that can write.
  measure:
    runs-on: [self-hosted, linux]  # add the label of your GPU runners
    timeout-minutes: 840  # keep it above the two time limits below; the default is 360 on any runner
    permissions:
      contents: read
    outputs:
      dashboard: ${{ steps.upload.outcome == 'success' && format('dashboard-{0}', github.run_attempt) || '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          # A run that is started by hand may name any branch. One that is scheduled has the default branch already.
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
          lfs: @lfs
          submodules: @submodules
      - uses: ./.github/actions/mxbench
        with:
          directory: @directory
          keep: @keep
          install: @install
          gate: false

      - name: Fetch the results of earlier nights
        id: fetch
        run: |
          cd -- "$MXBENCH_CI_DIRECTORY"
          mkdir -p -- "$MXBENCH_CI_RESULTS"
          if git rev-parse --quiet --verify "refs/remotes/origin/$MXBENCH_CI_BRANCH" > /dev/null; then
            git -C "$GITHUB_WORKSPACE" archive "refs/remotes/origin/$MXBENCH_CI_BRANCH" | tar -x -C "$MXBENCH_CI_RESULTS"
          fi
        shell: bash

      - name: Measure
        run: |
          cd -- "$MXBENCH_CI_DIRECTORY"
          # --max-time cuts no build short, so `timeout` has the last word. Status 3 means that cases were left for
          # the next night, which begins with them.
          timeout --kill-after=1m 8h mxbench run --skip-existing --max-time 240 || [[ $? == 3 ]]
        shell: bash

      - name: Confirm the suspected steps
        if: ${{ !cancelled() && steps.fetch.outcome == 'success' }}
        run: |
          cd -- "$MXBENCH_CI_DIRECTORY"
          # A regression or an undecided step is for the dashboard to show.
          timeout --kill-after=1m 5h mxbench confirm --max-time 60 || [[ $? == [13] ]]
        shell: bash

      # A job that is cancelled or out of time still runs the steps that say always() (StepsRunner.cs in actions/runner).
      - name: Pack what this night has changed
        id: pack
        if: ${{ always() && steps.fetch.outcome == 'success' }}
        run: |
          cd -- "$MXBENCH_CI_DIRECTORY"
          GIT_DIR=$(git rev-parse --absolute-git-dir)
          cd -- "$MXBENCH_CI_RESULTS"
          export GIT_DIR GIT_WORK_TREE=. GIT_INDEX_FILE=$RUNNER_TEMP/results-index
          before=$(git rev-parse --quiet --verify "refs/remotes/origin/$MXBENCH_CI_BRANCH" || git mktree < /dev/null)
          git add --all --force -- . ':!*.partial'
          mkdir "$RUNNER_TEMP/night"
          git diff-index --cached -z --name-only --diff-filter=D "$before" > "$RUNNER_TEMP/night/$GITHUB_RUN_ATTEMPT.removed"
          git diff-index --cached -z --name-only --diff-filter=d "$before" |
            tar -c -f "$RUNNER_TEMP/night/$GITHUB_RUN_ATTEMPT.tar" --null --files-from=-
        shell: bash
      - uses: actions/upload-artifact@v4
        if: ${{ always() && steps.pack.outcome == 'success' }}
        with:
          name: results-${{ github.run_attempt }}
          path: ${{ runner.temp }}/night

      - name: Build the dashboard
        id: report
        if: ${{ !cancelled() && steps.fetch.outcome == 'success' }}
        run: |
          cd -- "$MXBENCH_CI_DIRECTORY"
          mxbench report --out "$RUNNER_TEMP/dashboard"
        shell: bash
      - uses: actions/upload-pages-artifact@v4
        id: upload
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          name: dashboard-${{ github.run_attempt }}  # a re-run keeps earlier artifacts, and deploy-pages refuses two of one name
          path: ${{ runner.temp }}/dashboard
          retention-days: 7

  # This job runs none of the repository's code. If it fails, the results stay in their artifact, so re-run it.
  store:
    needs: measure
    if: ${{ always() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          merge-multiple: true
          path: ${{ runner.temp }}/night
      - name: Add the results to their branch
        run: |
          GIT_DIR=$(git rev-parse --absolute-git-dir)
          mkdir "$RUNNER_TEMP/results"
          cd "$RUNNER_TEMP/results"
          export GIT_DIR GIT_WORK_TREE=. GIT_INDEX_FILE=$RUNNER_TEMP/results-index
          touch ../removed
          for attempt in $(seq "$GITHUB_RUN_ATTEMPT"); do
            if [ -e "../night/$attempt.tar" ]; then
              tar -x -f "../night/$attempt.tar"
              cat "../night/$attempt.removed" >> ../removed
            fi
          done
          # Each try begins from the branch as it is now, since another run may have moved it.
          for pause in 0 10 120; do
            sleep $pause
            parent=$(git fetch --quiet --depth=1 origin "refs/heads/$MXBENCH_CI_BRANCH" && git rev-parse FETCH_HEAD) || parent=""
            git read-tree "${parent:---empty}"
            before=$(git write-tree)
            git update-index -z --force-remove --stdin < ../removed
            find . -type f -printf '%P\0' | git update-index -z --add --stdin
            tree=$(git write-tree)
            [ "$tree" != "$before" ] || exit 0
            commit=$(git -c user.name=mxbench -c user.email=mxbench@example.invalid \
              commit-tree "$tree" ${parent:+-p "$parent"} -m "Add the results of run $GITHUB_RUN_ID")
            git push origin "$commit:refs/heads/$MXBENCH_CI_BRANCH" && exit 0
          done
          echo "The push to $MXBENCH_CI_BRANCH was refused. The results are in this run's artifacts. Allow the push, and re-run the job \"store\"." |
            tee -a "$GITHUB_STEP_SUMMARY"
          exit 1
        shell: bash

  # A Pages site is open to everyone, even that of a private repository, unless its "public" is false (GET /repos/OWNER/REPO/pages).
  # The API is asked, since a scheduled run's event need not describe the repository.
  audience:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.dashboard != '' }}
    runs-on: ubuntu-latest
    permissions:
      pages: read
    outputs:
      may-publish: ${{ steps.check.outputs.may-publish }}
    steps:
      - name: Check who could read the site
        id: check
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ "$MXBENCH_CI_PUBLISH_TO_EVERYONE" = true ] ||
            [ "$(gh api "repos/$GITHUB_REPOSITORY" --jq .private)" = false ] ||
            [ "$(gh api "repos/$GITHUB_REPOSITORY/pages" --jq .public)" = false ]; then
            echo "may-publish=true" >> "$GITHUB_OUTPUT"
          else
            echo "The dashboard is not published, since GitHub reports neither a public repository nor a private Pages site. It is in this run's artifacts." |
              tee -a "$GITHUB_STEP_SUMMARY"
          fi
        shell: bash

  publish:
    needs: [measure, audience]
    if: ${{ !cancelled() && needs.audience.outputs.may-publish == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v4
        id: deploy
        with:
          artifact_name: ${{ needs.measure.outputs.dashboard }}
