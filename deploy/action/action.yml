name: Set up Tercet
description: Puts a released `tercet` on PATH, where the test fixtures find it.
inputs:
  version:
    description: A release's tag. The default is the tag of this action, or else the latest release.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/install"
      env:
        VERSION: ${{ inputs.version }}
        ACTION_REF: ${{ github.action_ref }}
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases
