name: runner-gate check
description: Finds CI runner templates that can never run, and annotates the pull request
branding: {icon: check-circle, color: green}

inputs:
  paths:
    description: Files or folders to check, one on each line
    default: .
  config:
    description: runner-gate's config file
    default: ""
  strict:
    description: Fail on warnings too
    default: "false"

runs:
  using: composite
  steps:
    # The binary comes from the release of the version that the action was taken at. Later steps can run it too.
    - name: Install runner-gate
      shell: bash
      env:
        SOURCE: ${{ github.server_url }}/${{ github.action_repository || github.repository }}
      run: |
        case $RUNNER_OS/$RUNNER_ARCH in
          Linux/X64) architecture=amd64 ;;
          Linux/ARM64) architecture=arm64 ;;
          *) echo "::error::runner-gate is released for Linux on X64 and ARM64 only" && exit 2 ;;
        esac
        version=$(sed -n '0,/^version = /s/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        archive=runner-gate-$version-linux-$architecture.tar.gz
        cd "$(mktemp -d -p "$RUNNER_TEMP")"
        for file in "$archive" SHA256SUMS; do
          curl --fail --silent --show-error --location --retry 3 --remote-name "$SOURCE/releases/download/v$version/$file"
        done
        grep -F " $archive" SHA256SUMS | sha256sum --check --quiet
        tar -xzf "$archive"
        pwd >>"$GITHUB_PATH"
    - name: Check
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        CONFIG: ${{ inputs.config }}
        STRICT: ${{ inputs.strict }}
      run: |
        flags=(--output github)
        if [[ -n $CONFIG ]]; then flags+=(--config "$CONFIG"); fi
        if [[ ${STRICT,,} == true ]]; then flags+=(--strict); fi
        mapfile -t paths < <(sed 's/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d' <<<"$PATHS")
        runner-gate check "${flags[@]}" -- "${paths[@]}"
