#!/usr/bin/env bash
# Makes a release from the packaged crate and checks its files, and that the crate works once installed without its source.
# It builds without optimisation, and reuses the dependencies in target/. Needs helm, kubectl, jq and curl; no cluster.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
root=$PWD work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null || true; rm -rf "$work"' EXIT
fail() { echo "FAILED: $*" >&2 && exit 1; }

# At a fixed place and with the checkout's modification times, the crate is compiled only when it has changed.
crate=$root/target/crate
export CARGO_TARGET_DIR=$root/target
cargo package --locked --no-verify --allow-dirty --quiet --target-dir "$work/packaged"
rm -rf "$crate" && mkdir -p "$crate/.cargo"
tar -xf "$work"/packaged/package/runner-gate-*.crate --strip-components 1 -C "$crate"
cp -r .ci "$crate/"
cd "$crate"
find src -type f -exec touch --reference "$root/{}" {} \;
# With a setting of its own, this build and the checkout's do not overwrite each other. It is also quicker to compress.
echo 'profile.dev.package.runner-gate.strip = true' >.cargo/config.toml

RELEASE_PROFILE=dev RELEASE_REGISTRY=oci://registry.invalid/Acme/ .ci/release "$work/dist" >/dev/null
# cargo lists every file that the binary was built from. The Dockerfile is given only some folders.
sources=$(tr ' ' '\n' <"$root/target/debug/runner-gate.d" | sed -n "2,\$s,^$crate/,,p" | xargs realpath --relative-to=.)
! grep -vE '^(src/|Cargo\.)' <<<"$sources" || fail ".dockerignore leaves these out"
cargo install --locked --debug --quiet --path . --root "$work/installed"
cd "$work"
rm -r "$crate"
(cd dist && sha256sum --check --quiet SHA256SUMS)

mkdir bin image files
tar -xf dist/*-linux-*.tar.gz -C bin
version=$(PATH=$work/bin:$PATH kubectl runner-gate --version | cut -d' ' -f2)
grep -q '^==== rustls ' bin/THIRD-PARTY-LICENSES.txt || fail "the licences of the crates are missing"
jq -e '[.components[].name] | index("rustls") and (index("clap_derive") | not)' dist/*.cdx.json >/dev/null ||
  fail "the SBOM does not list what is linked"

# blob FILTER: the file in the image that the descriptor on standard input names.
blob() { cat "image/blobs/$(jq -r "$1.digest" | tr : /)"; }
tar -xf "dist/runner-gate-$version-image.tar" -C image
manifest=$(blob '.manifests[0]' <image/index.json | blob '.manifests[0]')
blob '.layers[0]' <<<"$manifest" | tar -xz -C files
config=$(blob .config <<<"$manifest")
cmp "files$(jq -r '.config.Entrypoint[0]' <<<"$config")" bin/runner-gate
jq -e '.config | .User == "65532:65532" and .Labels["org.opencontainers.image.licenses"] == "Apache-2.0"' <<<"$config" >/dev/null ||
  fail "the image's user or licence is wrong"
helm template gate "dist/runner-gate-$version.tgz" --kube-version 1.30.0 >rendered.yaml
for file in rendered.yaml dist/*-install.yaml; do
  grep -qF "image: \"registry.invalid/acme/runner-gate:$version\"" "$file" || fail "$file names another image"
done

# action_step NUMBER: runs that script of action.yml, with the release in a folder in place of GitHub.
action_step() {
  SOURCE=file://$work/github RUNNER_OS=Linux RUNNER_ARCH=$(uname -m | sed 's/x86_64/X64/; s/aarch64/ARM64/') RUNNER_TEMP=$work \
    GITHUB_ACTION_PATH=$root GITHUB_PATH=$work/github/path CONFIG='' STRICT=false \
    bash -eo pipefail <(awk -v wanted="$1" '/^      run: /{step++} step == wanted && /^        /; /^    - /{if (step == wanted) exit}' "$root/action.yml")
}
mkdir -p github/releases/download && ln -s "$work/dist" "github/releases/download/v$version"
action_step 1
example=$root/docs/examples/broken-scale-set.yaml
if PATH=$(cat github/path):$PATH PATHS=" $example"$'\n\n' action_step 2 >action.log || ! grep -q '^::error .*api/volume-mount' action.log; then
  fail "the action: $(cat action.log)"
fi

status=0
installed/bin/runner-gate check "$example" >check.log || status=$?
if ((status != 1)) || ! grep -qF api/volume-mount check.log; then fail "check: $(cat check.log)"; fi
exec 3< <(exec installed/bin/runner-gate dev --listen 127.0.0.1:0 2>dev.log)
server=$!
# `dev` prints a curl command to try.
{ read -r -t 30 _ && read -r -t 30 command; } <&3 || fail "dev: $(cat dev.log)"
[[ $(NO_PROXY=127.0.0.1 no_proxy=127.0.0.1 bash -c "$command --silent") == *node/image-reference* ]] || fail "dev does not refuse a broken pod"
echo "The release $version and its crate are in order."
