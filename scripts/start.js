// `npm start -s -- ARGS` is `quorum-lab ARGS`, and a bare `npm start` is `quorum-lab run`.
// package.json runs this with `exec`: a shell in between would swallow the signals that npm passes on.
await import('./set-up.js');

// npm runs scripts in the package's folder; paths on the command line are relative to the user's.
if (process.env.npm_lifecycle_event === 'start' && process.env.INIT_CWD) process.chdir(process.env.INIT_CWD);
if (process.argv.length === 2) process.argv.push('run');

await import('../dist/cli/bin.js');
