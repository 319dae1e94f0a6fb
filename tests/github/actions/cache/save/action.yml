name: save
description: Stands in for actions/cache/save, as a cache that is always empty
runs:
  using: composite
  steps:
    - shell: bash
      run: "true"
