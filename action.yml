name: Dr. PTE
description: Tells a reviewer what a PR did to ExecuTorch's failures, op delegation and PTE sizes
branding:
  icon: activity
  color: red

inputs:
  mode:
    description: >-
      `plan` splits the work into a matrix. `build` and `measure` run the PR's code, and their jobs must have no
      write token. `publish` posts the result, and must be in another job. `wait` starts the next publisher.
      `record` adds a push's results to the branch drpte-history.
    required: true
  token:
    description: The token for GitHub's API. The step that runs the PR's code does not get it.
    default: ${{ github.token }}
  python:
    description: For `measure`, a Python with torch and executorch. By default, the setting `github.python`.
    default: ""
  plan:
    description: For `build` and `measure`, the matrix's `plan`. If empty, this job measures everything.
    default: ""
  job:
    description: For `build` and `measure`, the matrix's `job`.
    default: ""
  awaited:
    description: For `wait`, the output of that name from `publish`.
    default: ""
  fail-on-regression:
    description: For `publish` on `pull_request`, whether the job fails when the check does.
    default: "true"

outputs:
  matrix:
    description: From `plan`, the jobs as a JSON list for `strategy.matrix.include`.
    value: ${{ steps.with-token.outputs.matrix }}
  builds:
    description: From `plan`, the `build` jobs in the same form.
    value: ${{ steps.with-token.outputs.builds }}
  verdict:
    description: >-
      From `publish`: clean, uncovered, changed, regressed, inconclusive or accepted, or else the state that
      explains why there is no result.
    value: ${{ steps.with-token.outputs.verdict }}
  labels:
    description: From `publish`, the result's labels as a JSON list.
    value: ${{ steps.with-token.outputs.labels }}
  awaited:
    description: From `publish`, what a `wait` job is to wait for. Empty if none is needed.
    value: ${{ steps.with-token.outputs.awaited }}
  report:
    description: From `publish`, the folder that holds pr-NUMBER/report.html and report.json.
    value: ${{ runner.temp }}/drpte/report

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        # setup-uv checks a download only if it holds that version's checksums, so move both together.
        version: "0.12.4"
        enable-cache: false
        ignore-empty-workdir: true

    - name: Install Dr. PTE from the action's own folder
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        uv --no-config venv --quiet --allow-existing --python ">=3.10,<3.14" "$RUNNER_TEMP/drpte-venv"
        # This job may hold a write token, so it runs nothing that has not been checked by its hash.
        install=(uv --no-config pip install --quiet --python "$RUNNER_TEMP/drpte-venv" --no-deps)
        "${install[@]}" --require-hashes --only-binary :all: -r action-requirements.txt
        "${install[@]}" --no-index --no-build-isolation .

    - if: inputs.plan != ''
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ inputs.plan }}
        path: ${{ runner.temp }}/drpte/plan

    - id: with-token
      name: Plan, fetch, publish, wait or record
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        DRPTE_MODE: ${{ inputs.mode == 'measure' && 'fetch' || inputs.mode == 'build' && 'fetch-build' || inputs.mode }}
        DRPTE_JOB: ${{ inputs.job }}
        DRPTE_AWAITED: ${{ inputs.awaited }}
        DRPTE_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
      run: exec "$RUNNER_TEMP/drpte-venv/bin/drpte" action

    # A workflow with no build job has no such artifact, and this job then builds for itself.
    - id: built
      if: inputs.mode == 'measure' && steps.with-token.outputs.built != ''
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ steps.with-token.outputs.built }}
        path: ${{ runner.temp }}/drpte/built

    - id: cache
      if: steps.with-token.outputs.cache-key != '' && steps.built.outcome != 'success'
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/drpte/builds
        key: ${{ steps.with-token.outputs.cache-key }}
        restore-keys: ${{ steps.with-token.outputs.cache-prefix }}

    # The builds, from either place, come without their packages and name the cache that has those.
    - id: named
      if: steps.with-token.outputs.cache-key != ''
      shell: bash
      run: |
        echo "key=$(cat "$RUNNER_TEMP"/drpte/buil{t,ds}/packages-key 2>/dev/null | tr -cd 'a-z0-9-')" >>"$GITHUB_OUTPUT"

    - if: steps.named.outputs.key != ''
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/drpte/packages
        key: ${{ steps.named.outputs.key }}

    # A self-hosted runner keeps its environments, and a PR's job may have changed them.
    - id: environments
      if: >-
        steps.with-token.outputs.environments-key != '' && inputs.python == ''
        && runner.environment != 'self-hosted'
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.with-token.outputs.environments }}
        key: ${{ steps.with-token.outputs.environments-key }}

    - name: Install ccache
      if: steps.cache.outcome == 'success'
      continue-on-error: true
      shell: bash
      run: |
        command -v ccache || brew install ccache || { sudo -n apt-get update -qq && sudo -n apt-get install -qq ccache; }

    - id: measure
      name: Build or measure
      if: inputs.mode == 'build' || inputs.mode == 'measure'
      shell: bash
      env:
        DRPTE_MODE: ${{ inputs.mode }}
        DRPTE_JOB: ${{ inputs.job }}
        DRPTE_PYTHON: ${{ inputs.python }}
      run: exec "$RUNNER_TEMP/drpte-venv/bin/drpte" action

    - if: >-
        steps.with-token.outputs.fills-caches == 'true'
        && steps.environments.outcome == 'success' && steps.environments.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.with-token.outputs.environments }}
        key: ${{ steps.with-token.outputs.environments-key }}

    - if: >-
        steps.with-token.outputs.fills-caches == 'true'
        && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/drpte/builds
        key: ${{ steps.with-token.outputs.cache-key }}

    # A PR saves packages only if they are new, and GitHub then keeps them to that PR.
    - id: saved
      if: steps.measure.outputs.packages-key != ''
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/drpte/packages
        key: ${{ steps.measure.outputs.packages-key }}
        lookup-only: true

    - if: steps.saved.outcome == 'success' && steps.saved.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/drpte/packages
        key: ${{ steps.measure.outputs.packages-key }}

    - if: inputs.mode == 'build'
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.with-token.outputs.built }}
        path: ${{ runner.temp }}/drpte/built
        compression-level: 1
        overwrite: true
        retention-days: 1

    - if: inputs.mode == 'plan'
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.with-token.outputs.artifact }}
        path: ${{ runner.temp }}/drpte/plan
        retention-days: ${{ contains(github.workflow_ref, '/drpte-baselines.yml@') && 1 || 30 }}

    # The plan uploads the Runs for which the baseline is enough.
    - if: ${{ !cancelled() && (steps.measure.outputs.artifact || steps.with-token.outputs.answers) }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.measure.outputs.artifact || steps.with-token.outputs.answers }}
        path: ${{ runner.temp }}/drpte/upload
        overwrite: true # A kept baseline is found by its name, which no attempt changes.
        # Such a baseline is renewed each week.
        retention-days: ${{ contains(github.workflow_ref, '/drpte-baselines.yml@') && 10 || 30 }}

    # A browser shows a file that is uploaded by itself. An action cannot loop, so each has a step.
    - if: ${{ !cancelled() && steps.with-token.outputs.page-1 != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with: {path: "${{ steps.with-token.outputs.page-1 }}", archive: false, retention-days: 30}
    - if: ${{ !cancelled() && steps.with-token.outputs.page-2 != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with: {path: "${{ steps.with-token.outputs.page-2 }}", archive: false, retention-days: 30}
    - if: ${{ !cancelled() && steps.with-token.outputs.page-3 != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with: {path: "${{ steps.with-token.outputs.page-3 }}", archive: false, retention-days: 30}
    - if: ${{ !cancelled() && steps.with-token.outputs.page-4 != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with: {path: "${{ steps.with-token.outputs.page-4 }}", archive: false, retention-days: 30}
    - if: ${{ !cancelled() && steps.with-token.outputs.page-5 != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with: {path: "${{ steps.with-token.outputs.page-5 }}", archive: false, retention-days: 30}

    - name: Link the comments to their reports
      if: ${{ !cancelled() && steps.with-token.outputs.page-1 != '' }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        DRPTE_MODE: link
      run: exec "$RUNNER_TEMP/drpte-venv/bin/drpte" action

    - if: ${{ always() && inputs.mode == 'publish' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: drpte-report-${{ github.run_attempt }}
        path: ${{ runner.temp }}/drpte/report
        if-no-files-found: ignore
        retention-days: 30

    - if: ${{ always() && inputs.mode == 'publish' && github.event_name != 'pull_request' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: drpte-cursor
        path: ${{ runner.temp }}/drpte/cursor
        if-no-files-found: ignore
        overwrite: true
        retention-days: 7
