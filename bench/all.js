// `npm run bench [-- speed instrument declaring drivers tap service jobs shrinking judging auditing outage memory]`. docs/performance.md has the method. Leave the machine idle meanwhile.
import { cpus } from 'node:os';
import { columns } from '../dist/report/layout.js';
import { auditing } from './auditing.js';
import { declaring } from './declaring.js';
import { drivers } from './drivers.js';
import { instrument } from './instrument.js';
import { jobs } from './jobs.js';
import { judging } from './judging.js';
import { memory } from './memory.js';
import { outage } from './outage.js';
import { service } from './service.js';
import { shrinking } from './shrinking.js';
import { speed } from './speed.js';
import { tap } from './tap.js';

const PARTS = {
  speed,
  instrument,
  declaring,
  drivers,
  tap,
  service,
  jobs,
  shrinking,
  judging,
  auditing,
  outage,
  memory,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
if (!chosen.every((name) => Object.hasOwn(PARTS, name))) {
  console.error(`Choose from ${Object.keys(PARTS).join(', ')}.`);
  process.exit(2);
}

const rows = [];
for (const name of chosen) {
  console.error(`Measuring ${name}...`);
  // A part that breaks must not take the figures of the others with it.
  try {
    const measured = await PARTS[name]();
    console.error(columns(measured, 1));
    rows.push(...measured);
  } catch (error) {
    console.error(error.shortMessage ? `${error.shortMessage}\n${error.stderr}` : error);
    process.exitCode = 1;
  }
}
console.log(`\nMedians, on ${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}\n`);
console.log(columns([['what / against', 'this', 'that', 'ratio (range)', 'target', ''], ...rows], 1));
