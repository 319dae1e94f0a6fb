# Posts Dr. PTE's comment, labels and check. This holds a write token, so it must never check out
# or run a PR's code.
name: Dr. PTE publish

on: # zizmor: ignore[dangerous-triggers] a PR's artifacts are only parsed, as data
  workflow_run:
    workflows: ["Dr. PTE"]
    types: [requested, in_progress, completed]
  issue_comment:
    types: [created]
  schedule:
    - cron: "7,22,37,52 * * * *"
  workflow_dispatch:

permissions: {}

jobs:
  publish:
    name: publish
    if: >-
      (github.event_name != 'issue_comment'
      || (github.event.issue.pull_request && github.event.comment.user.type != 'Bot'))
      && !endsWith(github.event.workflow_run.display_title, ' (ignored)')
    # One publisher at a time. Each does all the work that is due, so a dropped one loses nothing.
    concurrency:
      group: drpte-publish
      cancel-in-progress: false
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: write # read artifacts, and rerun
      checks: write # the verdict
      contents: read # the settings and the merge base
      issues: write # create labels
      pull-requests: write # the comment, labels and reactions
    steps:
      - uses: example/drpte@1111111111111111111111111111111111111111
        with:
          mode: publish
