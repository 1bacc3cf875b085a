import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { UsageError } from '../errors.js';
import { printable } from '../formatting.js';
import { SOAK_FAULTS, type SoakFault, soakScenario } from '../plan/soak.js';
import { parseScenario } from '../scenario/parse.js';
import { episodesText } from '../scenario/write.js';
import { defaultOut, requireWritable } from '../store/folder.js';
import { createFile } from '../text-file.js';
import { EXIT } from './exit.js';
import type { RunFlags } from './live.js';
import { complain, print, printJson } from './output.js';

interface SoakFlags extends RunFlags {
  readonly for?: number;
  readonly nodes: number;
  readonly faults?: SoakFault[];
  readonly write?: string;
}

export async function soak(flags: SoakFlags): Promise<number> {
  const { seed = randomInt(1_000_000), out = defaultOut(), nodes, faults = SOAK_FAULTS } = flags;
  const { head, episodes } = soakScenario({ seed, ms: flags.for ?? 600_000, nodes, faults });
  if (episodes.flat().length > 10_000)
    throw new UsageError('that takes more than the limit of 10000 steps: give a shorter --for');
  const text = episodesText(head, episodes);
  const file = flags.write ?? join(out, `soak-${seed}.yaml`);
  parseScenario(text, file);
  if (flags.write === undefined) requireWritable(out);
  createFile(file, text);
  const said = printable(`The schedule of seed ${seed} has ${episodes.length - 1} faults, and is in ${file}`);
  if (flags.write === undefined) {
    complain(said);
    return (await import('./live.js')).run([file], { ...flags, seed, out });
  }
  if (flags.json) printJson({ seed, file });
  else print(said);
  return EXIT.pass;
}
