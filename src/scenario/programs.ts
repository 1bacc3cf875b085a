// The steps that run a team's own program.
import { z } from 'zod';
import { unknownName } from '../base/formatting.js';
import { milliseconds } from './duration.js';
import { SERVICE_FINDINGS } from './service-findings.js';
import { duration, line, mapping, name, names, oneOrMore, target, text, word } from './values.js';
import { ID, VARIABLES, variablesIn, withId } from './variables.js';

export const commandWords = z
  .array(
    word.refine((text) => !text.includes('\0'), 'a word cannot hold a NUL'),
    'expected a program and its arguments as a list, such as [node, publisher.js]',
  )
  .refine(([program]) => Boolean(program), 'name the program');

const value = word.superRefine((text, context) => {
  for (const used of variablesIn(text).filter((each) => !(VARIABLES as readonly string[]).includes(each)))
    context.addIssue({ code: 'custom', message: unknownName('value', used, VARIABLES) });
});

const program = {
  run: commandWords,
  via: target.optional(),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/, 'expected the name of a variable'), value).optional(),
  cwd: z.string().optional(),
  patience: duration.default('30s'),
};

export const clientSchema = mapping({
  ...program,
  to: names.optional(),
  from: name.optional(),
  should: z.enum(['work', 'crash', 'stall', 'any']).default('work'),
}).refine(
  (step) => (step.to === undefined) !== (step.from === undefined),
  'give either "to", for a publisher, or "from", for a consumer',
);

function isOnLoopback(url: string): boolean {
  const { protocol, hostname = '', username } = URL.parse(withId(url, '0')) ?? {};
  const isOneHost = URL.parse(withId(url, '1'))?.host === URL.parse(withId(url, '0'))?.host;
  return protocol === 'http:' && !username && isOneHost && /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/.test(hostname);
}

const requestsHint = 'expected requests per second, from 0.1 to 1000';

const http = mapping({
  url: text.refine(
    isOnLoopback,
    "expected an http URL on this machine's loopback, such as http://127.0.0.1:3000/orders",
  ),
  method: z.enum(['POST', 'PUT', 'PATCH', 'GET', 'DELETE']).default('POST'),
  headers: z
    .record(
      z.string().regex(/^[\w-]+$/, 'expected the name of a header'),
      word.pipe(z.string().regex(/^[ -~]*$/, 'a header is one line of ASCII')),
    )
    .optional(),
  body: text.optional(),
  rate: z.number(requestsHint).min(0.1, requestsHint).max(1000, requestsHint).default(20),
  timeout: duration.default('10s'),
  slow: duration.default('1s'),
}).refine(
  ({ url, headers = {}, body }) =>
    body === undefined || [url, body, ...Object.values(headers)].some((each) => each.includes(ID)),
  {
    path: ['body'],
    error: `write ${ID} where the request's id goes, in a field that your service puts into its message`,
  },
);

/** What follows `docker run`, if that is the command. */
export function dockerRunArguments([program = '', ...rest]: readonly string[]): string[] | undefined {
  const [verb, ...words] = rest[0] === 'container' ? rest.slice(1) : rest;
  return /(^|\/)docker$/.test(program) && verb === 'run' ? words : undefined;
}

export const serviceSchema = mapping({
  ...program,
  run: commandWords.optional(),
  compose: oneOrMore(z.string().min(1, 'give a path')).optional(),
  services: names.optional(),
  restart: z.enum(['always', 'on-failure', 'never']).optional(),
  tls: z.boolean().optional(),
  to: names.optional(),
  from: names.optional(),
  vhost: name.optional(),
  http: http.optional(),
  ignore: z.array(line).optional(),
  varies: z.array(line).optional(),
  expendable: z.array(line).optional(),
  idempotent: z.array(line).optional(),
  verify: text
    .refine((command) => command.trim() !== '' && !command.includes('\0'), 'expected a shell command that prints ids')
    .optional(),
  failOn: z
    .array(z.enum(['all', ...SERVICE_FINDINGS]))
    .min(1, 'name a finding, or "all"')
    .optional(),
  maxPause: duration.refine((text) => milliseconds(text) >= 1000, 'give at least 1s').optional(),
  warmUp: duration.optional(),
  restartOnFailure: z.boolean().optional(),
})
  .refine((step) => (step.run === undefined) !== (step.compose === undefined), 'give either "run" or "compose"')
  .refine((step) => step.compose !== undefined || step.services === undefined, {
    error: '"services" are those of a Compose project: give its file in "compose"',
    path: ['services'],
  });
