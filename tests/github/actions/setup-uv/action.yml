name: setup-uv
description: Stands in for astral-sh/setup-uv
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "$UV_FOLDER" >>"$GITHUB_PATH"
