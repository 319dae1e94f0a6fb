name: save
description: Stands in for actions/cache/save
inputs:
  key: {description: The entry}
  path: {description: The folder}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        FOLDER: ${{ inputs.path }}
      run: mkdir -p "$ACTION_CACHES" && cp -a "$FOLDER" "$ACTION_CACHES/$KEY"
