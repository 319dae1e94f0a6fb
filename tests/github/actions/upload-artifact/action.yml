name: upload-artifact
description: Stands in for actions/upload-artifact
inputs:
  name: {description: The artifact}
  path: {description: The folder}
  archive: {description: Whether to zip it, default: "true"}
  if-no-files-found: {description: What then, default: error}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        ARCHIVE: ${{ inputs.archive }}
        IF_EMPTY: ${{ inputs.if-no-files-found }}
      run: |
        if [[ $ARCHIVE == false ]]; then
          exec curl -fsS --data-binary "@$FOLDER" "$GITHUB_API_URL/runtime/$GITHUB_RUN_ID/${FOLDER##*/}"
        fi
        [[ -d $FOLDER || $IF_EMPTY != ignore ]] || exit 0
        cd "$FOLDER"
        python3 -m zipfile -c "$RUNNER_TEMP/upload.zip" *
        curl -fsS --data-binary "@$RUNNER_TEMP/upload.zip" "$GITHUB_API_URL/runtime/$GITHUB_RUN_ID/$NAME"
