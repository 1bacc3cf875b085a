# For .github/workflows/ of a repository that has quorum-lab among its devDependencies. Make the job "verdict" a
# required check.
name: RabbitMQ failover

# With no filter of paths, since a required check that never starts blocks the merge.
on: pull_request

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  try:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: orders, command: node orders/server.js }
          - { name: billing, command: node billing/worker.js }
    steps:
      - uses: actions/checkout@v7
      - run: npm ci
      # It exits with 3 if it cannot tell, which fails the job too. The job's page gets the summary.
      - run: >-
          npx --no quorum-lab try --name ${{ matrix.name }} --fail-on no-confirms,auto-ack --max-pause 45s
          --verify ${{ matrix.name }}/list-ids.sh --out runs -- ${{ matrix.command }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: try-${{ matrix.name }}
          path: runs
          overwrite: true

  # GitHub counts a skipped job as a pass, so this one always runs.
  verdict:
    needs: try
    if: ${{ always() }}
    runs-on: ubuntu-latest
    steps:
      - run: test "${{ needs.try.result }}" = success
