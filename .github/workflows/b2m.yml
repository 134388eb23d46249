# Make this job a required check of the main branch.
name: b2m

on:
  pull_request:
    # `edited` is what a change of the base branch sends.
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  b2m:
    # Give this job no `if`: GitHub counts a skipped check as passed.
    name: b2m
    runs-on: ubuntu-latest
    env:
      # A pull request is checked out merged into its base branch, whose tip is then the first parent.
      BASE: ${{ github.event_name == 'pull_request' && 'HEAD^1' || github.event.merge_group.base_sha || github.event.before }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      # This comes before any of the change's own code runs, as that code could hide what it changed.
      # On a pull request, amendments pass only in the run that adding the label `amendment` starts. After a push,
      # a re-run or any other event, remove the label and add it again. Elsewhere they are already decided.
      - name: Guard the map
        id: guard
        env:
          ACTION: ${{ github.event.action }}
          LABEL: ${{ github.event.label.name }}
          LABELLED_COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          approved() {
            [ "$ACTION" = labeled ] && [ "$LABEL" = amendment ] && [ "$GITHUB_RUN_ATTEMPT" = 1 ] &&
              [ "$LABELLED_COMMIT" = "$(git rev-parse HEAD^2)" ]
          }
          if [ "$GITHUB_EVENT_NAME" = push ] || [ "$GITHUB_EVENT_NAME" = merge_group ] || approved; then
            echo consent=--allow-amendments >> "$GITHUB_OUTPUT"
            tools/b2m check-immutability "$BASE" --allow-amendments
          else
            tools/b2m check-immutability "$BASE"
          fi

      # Ubuntu's AppArmor would keep bubblewrap from making its user namespaces.
      - name: Install what the gates need
        run: |
          .ci/install
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

      - name: Unit tests
        run: tools/test -n auto -rs

      - name: Check the change
        env:
          CONSENT: ${{ steps.guard.outputs.consent }}
        run: tools/b2m check "$BASE" --no-cache ${CONSENT:+"$CONSENT"}
