name: download-artifact
description: Stands in for actions/download-artifact
inputs:
  name: {description: The artifact}
  path: {description: The folder}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: |
        curl -fsS -o "$RUNNER_TEMP/download.zip" "$GITHUB_API_URL/runtime/$GITHUB_RUN_ID/$NAME"
        python3 -m zipfile -e "$RUNNER_TEMP/download.zip" "$FOLDER"
