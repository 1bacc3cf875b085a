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
      - uses: actions/checkout@v7
      - run: npm ci
      - run: >-
          npx --no quorum-lab run failover lab/*.yaml --rabbitmq latest,4.2.5 --repeat 3
          --shard ${{ matrix.shard }}/2 --out runs
      - uses: actions/upload-artifact@v7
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
      - uses: actions/checkout@v7
      - run: npm ci
      - uses: actions/download-artifact@v8
        with: { pattern: shard-*, path: runs }
      - run: npx --no quorum-lab report runs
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
          npx --no quorum-lab trend runs --history history --out trend || [ $? -eq "$excused" ]
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        with: { name: trend-history, path: history, overwrite: true }
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        with: { name: trend, path: trend, overwrite: true }
