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
  exclude:
    description: Globs of paths to leave out, one on each line
    default: ""
  try:
    description: Scale sets to start one real pod of after the check, one file on each line. The job needs a kubeconfig.
    default: ""
  try-namespace:
    description: The namespace for those pods, where their files name none
    default: ""
  token:
    description: A token that can read this action's releases, if its repository is private
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # The binary comes from the release of the version that the action was taken at. Later steps can run it too.
    - name: Install runner-gate
      shell: bash
      env:
        SOURCE: ${{ github.server_url }}/${{ github.action_repository || github.repository }}
        API: ${{ github.api_url }}/repos/${{ github.action_repository || github.repository }}
        TOKEN: ${{ inputs.token }}
      run: |
        case $RUNNER_OS/$RUNNER_ARCH in
          Linux/X64) architecture=amd64 ;;
          Linux/ARM64) architecture=arm64 ;;
          *) echo "::error::runner-gate is released for Linux on X64 and ARM64 only" && exit 2 ;;
        esac
        version=$(sed -n '0,/^version = /s/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        archive=runner-gate-$version-linux-$architecture.tar.gz
        cd "$(mktemp -d -p "$RUNNER_TEMP")"
        get() { curl --fail --silent --show-error --location --retry 3 "$@"; }
        # A private repository's files are only served by the API. curl does not pass the token on to where that redirects.
        with_token() { get --header @- "$@" <<<"Authorization: Bearer $TOKEN"; }
        for file in "$archive" SHA256SUMS; do
          get --output "$file" "$SOURCE/releases/download/v$version/$file" 2>public.log && continue
          if [[ -z $TOKEN ]]; then cat public.log && exit 2; fi
          asset=$(with_token "$API/releases/tags/v$version" | jq --exit-status --raw-output --arg name "$file" '.assets[] | select(.name == $name) | .url')
          with_token --header 'Accept: application/octet-stream' --output "$file" "$asset"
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
        EXCLUDE: ${{ inputs.exclude }}
      run: |
        flags=(--output github)
        while read -r glob; do
          if [[ -n $glob ]]; then flags+=("--exclude=$glob"); fi
        done <<<"$EXCLUDE"
        if [[ -n $CONFIG ]]; then flags+=(--config "$CONFIG"); fi
        if [[ ${STRICT,,} == true ]]; then flags+=(--strict); fi
        mapfile -t paths < <(sed 's/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d' <<<"$PATHS")
        runner-gate check "${flags[@]}" -- "${paths[@]}"
    - name: Try
      if: inputs.try != ''
      shell: bash
      env:
        FILES: ${{ inputs.try }}
        NAMESPACE: ${{ inputs.try-namespace }}
        CONFIG: ${{ inputs.config }}
      run: |
        flags=() worst=0
        if [[ -n $CONFIG ]]; then flags+=(--config "$CONFIG"); fi
        if [[ -n $NAMESPACE ]]; then flags+=(--namespace "$NAMESPACE"); fi
        mapfile -t files < <(sed 's/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d' <<<"$FILES")
        # A container's log is shown, and must not be taken for workflow commands.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$resume"
        for file in "${files[@]}"; do
          runner-gate try "${flags[@]}" -- "$file" || worst=$(($? == 1 || worst == 1 ? 1 : 2))
        done
        echo "::$resume::"
        exit "$worst"
