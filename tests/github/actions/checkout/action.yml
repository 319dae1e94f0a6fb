name: checkout
description: Stands in for actions/checkout, with its depth of 1 and its stored credentials
inputs:
  ref: {description: The commit, default: "${{ github.sha }}"}
  persist-credentials: {description: Whether to leave the token behind, default: "true"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref }}
        PERSIST: ${{ inputs.persist-credentials }}
      run: |
        git init --quiet .
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
        git fetch --quiet --depth=1 origin "$REF"
        git checkout --quiet FETCH_HEAD
        [[ $PERSIST == false ]] || git config "http.$GITHUB_SERVER_URL/.extraheader" "X: token"
