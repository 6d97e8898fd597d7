# A self-hosted runner must not run strangers' pull requests: their code would run on your machine.
# A fork gets one of GitHub's runners below, but it can edit this file. So use it in a private repository, or require approval
# for all outside contributors under Settings > Actions.
name: mxbench gate

on: [pull_request, merge_group]

permissions:
  contents: read
  pull-requests: write  # for the comment

concurrency:
  group: mxbench-gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    # Add the label of your GPU runners to the list.
    runs-on: ${{ (github.event_name == 'merge_group' || github.event.pull_request.head.repo.full_name == github.repository) && fromJSON('["self-hosted", "linux"]') || 'ubuntu-latest' }}
    timeout-minutes: 360  # keep it above the action's minutes
    steps:
      - name: Refuse a fork  # GitHub would count a skipped job as a pass
        if: github.event_name != 'merge_group' && github.event.pull_request.head.repo.full_name != github.repository
        shell: bash
        run: |
          echo "## Not gated: this is not a pass. Review the fork, and push its branch here." | tee -a "$GITHUB_STEP_SUMMARY"
          exit 1
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
          lfs: @lfs
          submodules: @submodules
      - uses: ./.github/actions/mxbench
        with:
          directory: @directory
          keep: @keep
          install: @install
          minutes: 30
          flags: |
            --threshold=2
