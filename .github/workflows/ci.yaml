name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # To push them, set the variable REGISTRY, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
  images:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - {target: cpu, torch: cpu, name: foxhunt-cpu}
          - {target: gpu, torch: cu126, name: foxhunt}
    env:
      NAME: ${{ matrix.name }}
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - run: >
          docker build -f images/Dockerfile --target ${{ matrix.target }} -t "$NAME"
          --build-arg TORCH_BUILD=${{ matrix.torch }} --build-arg COMMIT="$GITHUB_SHA" .
      - run: docker run --rm --user 54321 "$NAME" foxhunt doctor --device cpu
      - if: github.event_name == 'push' && vars.REGISTRY != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
          docker tag "$NAME" "$REGISTRY/$NAME:$GITHUB_REF_NAME"
          docker push "$REGISTRY/$NAME:$GITHUB_REF_NAME"
