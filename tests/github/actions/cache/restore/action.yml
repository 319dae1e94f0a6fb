name: restore
description: Stands in for actions/cache/restore, with exact keys only
inputs:
  key: {description: The entry}
  path: {description: The folder}
outputs:
  cache-hit: {description: Whether the entry exists, value: "${{ steps.restore.outputs.hit }}"}
runs:
  using: composite
  steps:
    - id: restore
      shell: bash
      env:
        KEY: ${{ inputs.key }}
        FOLDER: ${{ inputs.path }}
      run: |
        [[ -d $ACTION_CACHES/$KEY ]] || exit 0
        mkdir -p "$FOLDER"
        cp -a "$ACTION_CACHES/$KEY/." "$FOLDER"
        echo hit=true >>"$GITHUB_OUTPUT"
