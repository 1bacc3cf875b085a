# For .github/workflows/ of a repository that has quorum-lab among its devDependencies, and its scenarios in lab/.
name: RabbitMQ nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read

jobs:
  lab:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: >-
          npx --no quorum-lab run failover lab/*.yaml --rabbitmq latest,4.2.5 --repeat 3
          --shard ${{ matrix.shard }}/2 --out runs
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: shard-${{ matrix.shard }}
          path: runs
          overwrite: true

  report:
    needs: lab
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - uses: actions/download-artifact@v4
        with: { pattern: shard-*, path: runs }
      - run: npx --no quorum-lab report runs
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: evidence, path: runs, overwrite: true }
      - name: Fetch the last night's runs, if there are any
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          ids=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" --status completed \
            --limit 5 --json databaseId --jq '.[].databaseId')
          for id in $ids; do
            if gh run download "$id" --name evidence --dir baseline; then break; fi
          done
      - name: Compare
        if: ${{ !cancelled() && hashFiles('baseline/report.html') != '' }}
        run: npx --no quorum-lab compare baseline runs
