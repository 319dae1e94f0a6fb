name: restore
description: Stands in for actions/cache/restore, with exact keys only
inputs:
  key: {description: The entry}
  path: {description: The folder}
  lookup-only: {description: Whether to restore nothing, default: "false"}
outputs:
  cache-hit: {description: Whether the entry exists, value: "${{ steps.restore.outputs.hit }}"}
runs:
  using: composite
  steps:
    - id: restore
      shell: bash
      env:
        KEY: ${{ inputs.key }}
        LOOKUP: ${{ inputs.lookup-only }}
        FOLDER: ${{ inputs.path }}
      run: |
        [[ -d $ACTION_CACHES/$KEY ]] || exit 0
        mkdir -p "$FOLDER"
        [[ $LOOKUP == true ]] || cp -a "$ACTION_CACHES/$KEY/." "$FOLDER"
        echo hit=true >>"$GITHUB_OUTPUT"
