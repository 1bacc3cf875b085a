name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read

jobs:
  catalogue:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 22, cache: npm }
      # The versions are one plan, so that the report misses a version whose runners all failed.
      - run: npm start -s -- run all --rabbitmq latest,4.2.5,4.1.3,3.13.7 --shard ${{ matrix.shard }}/16 --out runs
      - uses: actions/upload-artifact@v7
        if: ${{ always() }}
        with:
          name: shard-${{ matrix.shard }}
          path: runs
          retention-days: 3
          overwrite: true

  # Each night draws another schedule, so there is nothing to compare it with.
  soak:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 22, cache: npm }
      - run: npm start -s -- soak --rabbitmq latest --hunt 40m --for 5m --actions all --tiny-logs --out soak
      - uses: actions/upload-artifact@v7
        if: ${{ always() }}
        with: { name: soak, path: soak, overwrite: true }

  # The runners pull the official images, which change by themselves.
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 22, cache: npm }
      - run: npm test

  report:
    needs: catalogue
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 22, cache: npm }
      - uses: actions/download-artifact@v8
        with: { pattern: shard-*, path: runs }
      - name: Merge the shards
        run: npm start -s -- report runs
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: { name: evidence, path: runs, overwrite: true }
      # If there is a history and it cannot be fetched, this fails, so that a new one does not take its place.
      - name: Fetch the figures of the earlier nights
        id: history
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          id=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=trend-history&per_page=100" --jq '
            .artifacts | map(select(.expired | not)) | sort_by(.created_at) | map(.workflow_run)
            | map(select(.head_branch == env.GITHUB_REF_NAME and .head_repository_id == .repository_id))
            | last | .id // empty')
          if [ -n "$id" ]; then gh run download "$id" --name trend-history --dir history; fi
      - name: Compare with the earlier nights on a like machine
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        run: |
          # The first night has nothing to be compared with, and exits with 3.
          if [ -d history ]; then excused=0; else excused=3; fi
          npm start -s -- trend runs --history history --out trend || [ $? -eq "$excused" ]
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        with: { name: trend-history, path: history, overwrite: true }
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        with: { name: trend, path: trend, overwrite: true }
