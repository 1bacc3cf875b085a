import { dirname, join, relative, resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { listed, printable } from '../../../base/formatting.js';
import { concealed, learn, standInsOf } from '../../../base/secrets/conceal.js';
import { rememberVariables } from '../../../base/secrets/hide.js';
import { createFile, statOf } from '../../../base/text-file.js';
import type { Result } from '../../../check/result.js';
import { Display } from '../../../cli/display.js';
import { EXIT, interruptible } from '../../../cli/exit.js';
import { execute, type RunFlags } from '../../../cli/live.js';
import { addToJobSummary, complain, conclude, PROGRAM, print, printJson, styleOf } from '../../../cli/output.js';
import { readLike } from '../../../definitions/like.js';
import { requireRunnable } from '../../../rabbitmq/versions.js';
import { troublesOf } from '../../../report/findings.js';
import { serviceTables } from '../../../report/services.js';
import { renderSummary } from '../../../report/summary.js';
import { renderResult } from '../../../report/terminal.js';
import { parseScenario } from '../../../scenario/parse.js';
import { serviceSchema } from '../../../scenario/programs.js';
import { episodesText } from '../../../scenario/write.js';
import { defaultOut, requireWritable } from '../../../store/folder.js';
import { TRY_FAULTS, type TryFault } from '../faults.js';
import { discover } from '../run/discover.js';
import { SERVICE_HEARTBEAT_SECONDS, tryScenario } from '../scenario.js';
import { type ServiceFlags, sampleIn, serviceOf } from './inputs.js';

interface TryFlags extends Omit<RunFlags, 'rabbitmq'>, ServiceFlags {
  readonly sample?: string;
  readonly like?: string[];
  readonly pick?: string;
  readonly faults?: TryFault[];
  readonly nodes?: number;
  readonly rabbitmq?: string;
  readonly write?: string;
}

function freeName(out: string): string {
  for (let count = 1; ; count++) {
    const file = join(out, count === 1 ? 'try.yaml' : `try-${count}.yaml`);
    if (!statOf(file)) return file;
  }
}

/** What went wrong, the table and the causes. The report has all the rest. */
function show(result: Result): void {
  print(
    `\n${renderResult(result, styleOf(process.stdout), { checks: troublesOf(result), tables: serviceTables(result) })}\n`,
  );
}

export function tryService(command: string[], flags: TryFlags): Promise<number> {
  const { out = defaultOut(), like = [], pick, faults = TRY_FAULTS, patience = 20_000, write, image, json } = flags;
  const service = serviceOf(command, flags);
  const sample = sampleIn(flags.sample);
  requireRunnable([flags.rabbitmq]);
  const { nodes, config: own, stated } = readLike(like, { pick, rabbitmq: flags.rabbitmq, nodes: flags.nodes });
  const named = flags.rabbitmq === undefined ? stated : undefined;
  requireRunnable([named], listed(like));
  if (nodes < 3)
    throw new UsageError('these files are for a cluster that has no majority to fail over to: give --nodes 3');
  if (write === undefined) requireWritable(out);
  else if (statOf(write)) throw new UsageError(`${write} exists already: remove it, or choose another name`);
  const config = 'heartbeat' in own ? undefined : { heartbeat: SERVICE_HEARTBEAT_SECONDS };
  rememberVariables(process.env);
  learn({ service, sample });

  return interruptible(async (signal) => {
    const step = { number: 1, verb: 'service', as: undefined, args: serviceSchema.parse(service) } as const;
    const seen = await discover(
      step,
      { sample, image, like, pick, config, rabbitmq: flags.rabbitmq },
      new Display(signal, flags),
    );
    // A file that the team keeps must work in another checkout.
    const pathTo = (path: string): string =>
      write === undefined ? resolve(path) : relative(dirname(write), path) || '.';
    const cluster = {
      nodes,
      ...(named && { rabbitmq: named }),
      ...(like.length > 0 && { like: like.map(pathTo) }),
      ...(pick && { pick }),
      ...(config && { config }),
    };
    const { head, episodes, notes } = tryScenario(seen, {
      service: { ...service, cwd: pathTo('.') },
      cluster,
      sample,
      faults,
      patienceMs: patience,
    });
    const file = write ?? freeName(out);
    const scenario = parseScenario(episodesText(head, episodes), 'the scenario of the service');
    const saved = concealed({ head, episodes });
    createFile(file, episodesText(saved.head, saved.episodes));
    for (const note of notes) complain(note);
    if (standInsOf(saved).length > 0)
      complain(
        `${file} has <redacted> in place of each secret. Write them in, or export a variable in place of its entry, before you run it again.`,
      );
    if (write !== undefined) {
      const version = flags.rabbitmq === undefined ? '' : ` --rabbitmq ${flags.rabbitmq}`;
      if (json) printJson({ file });
      else print(printable(`Wrote ${file}. Run it with: ${PROGRAM} run ${file}${version}`));
      return EXIT.pass;
    }
    const rabbitmq = flags.rabbitmq === undefined ? undefined : [flags.rabbitmq];
    const results = await execute([{ scenario, source: file }], { ...flags, out, rabbitmq }, signal, show);
    addToJobSummary(() => renderSummary(results));
    return conclude(results, json);
  });
}
