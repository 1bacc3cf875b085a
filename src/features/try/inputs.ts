// What `try` makes of its options and files, before it starts anything.
import { createHash } from 'node:crypto';
import { basename, relative, resolve } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import { commandLine, listed } from '../../base/formatting.js';
import { concealed, learn } from '../../base/secrets/conceal.js';
import { rememberVariables } from '../../base/secrets/hide.js';
import { statOf } from '../../base/text-file.js';
import { readLike } from '../../definitions/like.js';
import { requireRunnable, resolveVersion } from '../../rabbitmq/versions.js';
import { milliseconds } from '../../scenario/duration.js';
import { explain } from '../../scenario/problems.js';
import { serviceSchema } from '../../scenario/programs.js';
import { duration, MAX_NODES, mapping, name as oneLine, version, wholeNumber } from '../../scenario/values.js';
import { feedingOf, serviceOf, URL_VALUE, URLS_VALUE } from '../../service/step.js';
import { TRY_FAULTS } from './faults.js';
import type { ServiceOptions } from './options.js';
import { SERVICE_HEARTBEAT_SECONDS, type Trial } from './scenario.js';
import { faultsFor, SHIPPING_OPTIONS } from './shipping.js';
import { upgradeOf } from './upgrade.js';

const path = z.string().min(1, 'give a path');

/** The values that go into the `service` step are checked there. */
const OPTIONS = {
  ...SHIPPING_OPTIONS,
  name: oneLine,
  env: z.record(z.string(), z.string().nullable()),
  cwd: path.refine((folder) => statOf(folder)?.isDirectory(), 'there is no such folder'),
  http: z.string(),
  request: path,
  sample: path,
  verify: z.string(),
  warmUp: serviceSchema.shape.warmUp,
  like: z.array(path),
  pick: oneLine,
  vhost: z.string(),
  faults: z.array(z.enum(TRY_FAULTS)).min(1, 'name at least one fault'),
  upgradeTo: version,
  patience: duration.refine((text) => milliseconds(text) >= 1000, 'give at least 1s'),
  failOn: serviceSchema.shape.failOn,
  maxPause: serviceSchema.shape.maxPause,
  varies: serviceSchema.shape.varies,
  expendable: serviceSchema.shape.expendable,
  idempotent: serviceSchema.shape.idempotent,
  nodes: wholeNumber(3, MAX_NODES),
} satisfies { [Key in keyof ServiceOptions]-?: z.ZodType<ServiceOptions[Key]> };

const optionsSchema = mapping({
  ...OPTIONS,
  rabbitmq: version,
  image: path,
  seed: wholeNumber(0, 2 ** 32 - 1),
}).partial();

export function isTrialOption(key: string): boolean {
  return Object.hasOwn(optionsSchema.shape, key);
}

const LONGEST_NAME = 80;
/** Runs of one name are merged and compared, so two services must not share a name that nobody gave them. */
function defaultName(service: Trial['service']): string {
  const { compose = [], services = [], cwd = '.', env = {}, ...rest } = concealed(service);
  const { run = [[compose].flat().map((file) => relative(cwd, String(file))), services].flat() } = rest;
  const given = Object.entries(env).flatMap(([key, value]) =>
    value === URL_VALUE || value === URLS_VALUE ? [] : `${key}=${value}`,
  );
  const name = `${basename(resolve(cwd))}: ${commandLine([...given, ...run.map(String)])}`;
  const shown = name.replace(/[\s\p{C}]+/gu, ' ');
  if (shown === name && name.length <= LONGEST_NAME) return name;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 8);
  return `${[...shown].slice(0, LONGEST_NAME - 12).join('')}... ${digest}`;
}

/** Refuses a bad option or file with a `UsageError`, and learns the secrets in the good ones. */
export function trialOf(command: readonly string[], given: unknown): Trial {
  const parsed = optionsSchema.safeParse(given, { reportInput: true });
  if (!parsed.success) {
    const said = explain(parsed.error.issues).map(({ path: [key], message }) =>
      key === undefined ? message : `${String(key)}: ${message}`,
    );
    throw new UsageError(said.join('\n'));
  }
  const options = parsed.data;
  const { like = [], pick, upgradeTo, patience = '20s', image, seed } = options;
  const rabbitmq = options.rabbitmq && resolveVersion(options.rabbitmq);
  const service = serviceOf(command, options);
  const faults = faultsFor(upgradeTo ? [] : TRY_FAULTS, options);
  const { sample, feed } = feedingOf(options);
  requireRunnable([rabbitmq]);
  const { nodes, config, stated } = readLike(like, { pick, rabbitmq, nodes: options.nodes });
  requireRunnable([rabbitmq ?? stated], listed(like));
  const upgrade = upgradeTo ? upgradeOf(rabbitmq ?? stated, resolveVersion(upgradeTo), image) : undefined;
  const named = upgrade?.from ?? (rabbitmq === undefined ? stated : undefined);
  if (nodes < 3)
    throw new UsageError('these files are for a cluster that has no majority to fail over to: give --nodes 3');
  rememberVariables(process.env);
  learn({ service, sample, feed });
  const cluster = {
    nodes,
    ...(named && { rabbitmq: named }),
    ...(like.length > 0 && { like }),
    ...(pick && { pick }),
    ...(!('heartbeat' in config) && { config: { heartbeat: SERVICE_HEARTBEAT_SECONDS } }),
  };
  const name = options.name ?? defaultName(service);
  const netTicktime = Number(config.net_ticktime) || undefined;
  const patienceMs = milliseconds(patience);
  return { name, service, cluster, netTicktime, sample, feed, faults, upgrade, patienceMs, rabbitmq, image, seed };
}
