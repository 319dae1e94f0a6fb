# Measures a PR and its merge base. This runs the PR's code, so it gets no write token and no
# secret. drpte-publish.yml posts the result.
name: Dr. PTE

# The publisher reads this title. Most labels and edits change nothing, and their runs are ignored.
run-name: >-
  ${{ github.event_name == 'push' && 'Dr. PTE baseline'
  || format('Dr. PTE #{0}{1}', github.event.number,
  !(contains(fromJSON('["opened", "synchronize", "reopened"]'), github.event.action)
  || github.event.changes.base
  || (startsWith(github.event.label.name, 'drpte: ')
  && !contains('drpte: new-failures,drpte: delegation-lost,drpte: size-regression,drpte: improved,drpte: inconclusive,drpte: accepted,', format('{0},', github.event.label.name))
  && (github.event.action == 'labeled' || github.event.label.name != 'drpte: rerun')))
  && ' (ignored)' || '') }}

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  push:
    branches: ["main"]

permissions: {}

# An ignored run gets a group of its own, so that it cancels nothing.
concurrency:
  group: >-
    drpte-${{ (contains(fromJSON('["opened", "synchronize", "reopened"]'), github.event.action)
    || github.event.changes.base
    || (startsWith(github.event.label.name, 'drpte: ')
    && !contains('drpte: new-failures,drpte: delegation-lost,drpte: size-regression,drpte: improved,drpte: inconclusive,drpte: accepted,', format('{0},', github.event.label.name))
    && (github.event.action == 'labeled' || github.event.label.name != 'drpte: rerun')))
    && format('pr-{0}', github.event.number) || github.run_id }}
  cancel-in-progress: true

jobs:
  plan:
    name: plan
    if: >-
      github.event_name == 'push' ||
      (contains(fromJSON('["opened", "synchronize", "reopened"]'), github.event.action)
      || github.event.changes.base
      || (startsWith(github.event.label.name, 'drpte: ')
      && !contains('drpte: new-failures,drpte: delegation-lost,drpte: size-regression,drpte: improved,drpte: inconclusive,drpte: accepted,', format('{0},', github.event.label.name))
      && (github.event.action == 'labeled' || github.event.label.name != 'drpte: rerun')))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # the baseline
      contents: read # the settings and the merge base
      pull-requests: read # labels and paths
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - id: plan
        uses: example/drpte@1111111111111111111111111111111111111111
        with:
          mode: plan

  measure:
    name: measure ${{ matrix.name }}
    needs: plan
    if: needs.plan.outputs.matrix != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
          persist-credentials: false
      - uses: example/drpte@1111111111111111111111111111111111111111
        with:
          mode: measure
          plan: ${{ matrix.plan }}
          job: ${{ matrix.job }}
          # For a runner that has torch and executorch already. If unset, they are installed.
          python: ${{ vars.DRPTE_PYTHON }}
