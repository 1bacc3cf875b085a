#!/usr/bin/env node
// A reader that has gone away, as `| head` does, must not stop the lab before it has cleaned up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  const { main } = await import('../main.js');
  process.exitCode = await main(process.argv);
} catch (error) {
  // Left alone, Node would exit with 1, which means that a check failed.
  console.error(
    `quorum-lab cannot load on Node ${process.versions.node} (it needs 20.19, or 22.12 or later): ${error}`,
  );
  process.exitCode = 3;
}
