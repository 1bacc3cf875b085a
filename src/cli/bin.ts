#!/usr/bin/env node
import { main } from './main.js';

// A reader that has gone away, as `| head` does, must not stop the lab before it has cleaned up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

process.exitCode = await main(process.argv);
