name: restore
description: Stands in for actions/cache/restore, as a cache that is always empty
runs:
  using: composite
  steps:
    - shell: bash
      run: "true"
