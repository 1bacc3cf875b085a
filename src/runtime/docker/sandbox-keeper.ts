// Runs only if the lab dies before it has removed a sandbox. See sandbox.ts.
import { clientFor } from './endpoint.js';
import { removeSandbox } from './sandbox-removal.js';

const [host = '', id = ''] = process.argv.slice(2);
await removeSandbox({ docker: clientFor({ host, source: 'the lab' }) }, id);
