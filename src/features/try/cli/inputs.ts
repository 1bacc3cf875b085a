// What `try` makes of its flags and files, before it starts anything.
import { UsageError } from '../../../base/errors.js';
import { readText } from '../../../base/text-file.js';
import { explain } from '../../../scenario/problems.js';
import { serviceSchema } from '../../../scenario/programs.js';
import { text as shortText } from '../../../scenario/values.js';
import { ID, withId } from '../../../scenario/variables.js';
import type { Sample, TryOptions } from '../scenario.js';

export interface ServiceFlags {
  readonly env?: Record<string, string | null>;
  readonly http?: string;
  readonly request?: string;
  readonly vhost?: string;
  readonly patience?: number;
}

// biome-ignore lint/suspicious/noTemplateCurlyInString: it is the scenario's placeholder
const URL_VALUE = '${QUORUM_LAB_URL}';
/** The step's own patience, which --patience can only lengthen. */
const START_MS = 30_000;
const FLAG_OF: Readonly<Record<string, string>> = {
  run: 'the command',
  url: '--http',
  body: '--request',
  env: '--env',
  vhost: '--vhost',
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

/** The `service` step, but for its queues and its folder. */
export function serviceOf(
  run: string[],
  { env = {}, http, request, vhost, patience = 0 }: ServiceFlags,
): TryOptions['service'] {
  if (request !== undefined && http === undefined) throw new UsageError('--request needs --http');
  const { body, contentType } = request === undefined ? {} : sampleIn(request, 'a-uuid');
  const values = Object.entries({ AMQP_URL: null, ...env }).map(([name, value]) => [name, value ?? URL_VALUE]);
  const service = {
    run,
    env: Object.fromEntries(values),
    ...(vhost !== undefined && { vhost }),
    ...(patience > START_MS && { patience: `${Math.ceil(patience / 1000)}s` }),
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
