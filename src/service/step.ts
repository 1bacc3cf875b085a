// Makes the `service` step and the feed out of a command's options and files.
import { relative } from 'node:path';
import type { z } from 'zod';
import { UsageError } from '../base/errors.js';
import { readText } from '../base/text-file.js';
import { milliseconds } from '../scenario/duration.js';
import { explain } from '../scenario/problems.js';
import { serviceSchema } from '../scenario/programs.js';
import { text as shortText } from '../scenario/values.js';
import { ID, withId } from '../scenario/variables.js';
import type { Feeding, Sample } from './feed.js';
import type { ServiceSettings, ShippingOptions } from './options.js';

export type ServiceStep = z.input<typeof serviceSchema>;

// biome-ignore lint/suspicious/noTemplateCurlyInString: it is the scenario's placeholder
export const URL_VALUE = '${QUORUM_LAB_URL}';
// biome-ignore lint/suspicious/noTemplateCurlyInString: it is the scenario's placeholder
export const URLS_VALUE = '${QUORUM_LAB_URLS}';
/** The step's own patience, which --patience can only lengthen. */
const START_MS = 30_000;
const FLAG_OF: Readonly<Record<string, string>> = {
  run: 'the command',
  services: 'the services of --compose',
  url: '--http',
  body: '--request',
  env: '--env',
  vhost: '--vhost',
  verify: '--verify',
  varies: '--varies',
  expendable: '--expendable',
  idempotent: '--idempotent',
  patience: '--patience',
};

/** JSON is sent as such. What only begins or is named like it is more likely a slip than meant. */
export function sampleIn(file: string | undefined, id = '0'): Sample {
  const body = file === undefined ? `{"id":"${ID}"}` : readText(file, 1).trim();
  const problem = body === '' ? 'it is empty' : shortText.safeParse(body).error?.issues[0]?.message;
  if (problem !== undefined) throw new UsageError(`${file}: ${problem}`);
  if (!/^[[{]/.test(body) && !/\.json$/i.test(file ?? '')) return { body, contentType: 'text/plain' };
  try {
    JSON.parse(withId(body, id));
  } catch (error) {
    const at = Number(/position (\d+)/.exec(String(error))?.[1] ?? Number.NaN);
    const line = Number.isNaN(at) ? '' : `:${withId(body, id).slice(0, at).split('\n').length}`;
    throw new UsageError(`${file}${line}: this is not valid JSON: check its quotes and commas, and remove any comment`);
  }
  return { body, contentType: 'application/json' };
}

/** The `service` step, but for its queues. */
export function serviceOf(
  run: readonly string[],
  {
    env = {},
    cwd,
    http,
    request,
    verify,
    warmUp,
    vhost,
    failOn,
    maxPause,
    varies,
    expendable,
    idempotent,
    patience = '0s',
    ...shipping
  }: ServiceSettings,
): ServiceStep {
  if (request !== undefined && http === undefined) throw new UsageError('--request needs --http');
  const { body, contentType } = request === undefined ? {} : sampleIn(request, 'a-uuid');
  const values = Object.entries({ AMQP_URL: null, ...env }).map(([name, value]) => [
    name,
    value ?? (shipping.hosts ? URLS_VALUE : URL_VALUE),
  ]);
  const service = {
    ...shippedAs(run, shipping, cwd),
    env: Object.fromEntries(values),
    ...(cwd !== undefined && { cwd }),
    ...(vhost !== undefined && { vhost }),
    ...(verify !== undefined && { verify }),
    ...(warmUp && { warmUp }),
    ...(failOn && { failOn: [...failOn] }),
    ...(maxPause && { maxPause }),
    ...(varies && { varies: [...varies] }),
    ...(expendable && { expendable: [...expendable] }),
    ...(idempotent && { idempotent: [...idempotent] }),
    ...(milliseconds(patience) > START_MS && { patience }),
    ...(http !== undefined && {
      http: {
        url: http,
        ...(body && { body }),
        ...(contentType === 'text/plain' && { headers: { 'content-type': contentType } }),
      },
    }),
  };
  const problems = explain(serviceSchema.safeParse(service, { reportInput: true }).error?.issues ?? []);
  const said = problems.map(
    ({ path, message }) => `${path.map((key) => FLAG_OF[String(key)]).findLast(Boolean)}: ${message}`,
  );
  if (said.length > 0) throw new UsageError(said.join('\n'));
  return service;
}

/** The keys of the `service` step that say what runs, and how it connects. */
export function shippedAs(
  command: readonly string[],
  { compose, restart, tls, hosts }: ShippingOptions,
  cwd = '.',
): Partial<ServiceStep> {
  const [program = '', verb] = command;
  if (/(^|\/)docker-compose$/.test(program) || (/(^|\/)docker$/.test(program) && verb === 'compose'))
    throw new UsageError(
      'that command would run your own project, with its own broker and data: give its file with --compose instead',
    );
  if (!compose && command.length === 0)
    throw new UsageError('give the command that starts the service after "--", or its file with --compose');
  const files = compose?.map((each) => relative(cwd, each));
  return {
    ...(files
      ? { compose: files, ...(command.length > 0 && { services: [...command] }) }
      : { run: command as string[] }),
    ...(restart && { restart }),
    ...(tls && { tls }),
    ...(hosts && { via: 'all' }),
  };
}

export function feedingOf(options: ServiceSettings): Feeding {
  const sample = sampleIn(options.sample);
  const feed = Object.fromEntries(
    Object.entries(options.feed ?? {}).map(([queue, rule]) => [
      queue,
      rule === 'off' ? rule : { ...rule, sample: rule.sample === undefined ? undefined : sampleIn(rule.sample) },
    ]),
  );
  return { sample, feed };
}
