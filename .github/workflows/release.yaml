# A tag such as v0.2.0 publishes the image, the chart, the jar and its SBOM.
# This workflow has never run. Only actionlint has checked it.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests compare the plugin API with an earlier commit.
          fetch-depth: 0
          persist-credentials: false
      - name: Check that the tag names the version
        run: test "v$(yq .version deploy/chart/Chart.yaml)" = "$GITHUB_REF_NAME"
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow user namespaces, and install Debian's keys
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install --yes debian-archive-keyring
      - run: .ci/run
      - run: .ci/reproduce

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # The host of a registry that takes the workflow's token, such as GitHub's own.
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - name: Install the image's build tools
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install --yes bubblewrap debian-archive-keyring mmdebstrap qemu-user-static unzip
      - name: Log in to the registry
        run: |
          docker login "${REGISTRY:?Set the repository variable REGISTRY}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Push an image for each architecture, and one tag for both
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          for arch in amd64 arm64; do
            mvn --batch-mode -Dquick -Dmaven.test.skip "-Dimage.arch=$arch" "-Dimage.push=$image-$arch" package
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64" \
            --annotation "index:org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Push the chart
        run: |
          helm package deploy/chart --destination target
          helm push target/epp-*.tgz "oci://$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Draft the release
        run: |
          cp epp-server/target/{epp.jar,epp.cdx.json} target
          (cd target && sha256sum epp.jar epp.cdx.json epp-*.tgz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes \
            target/{epp.jar,epp.cdx.json,epp-*.tgz,SHA256SUMS}
