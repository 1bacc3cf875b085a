// The flags that say how a team's service is started, called and fed.
import { type CommandUnknownOpts, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { SERVICE_FINDINGS } from '../scenario/service-findings.js';
import type { ServiceSettings, ShippingOptions } from '../service/options.js';
import * as flags from './flags.js';

type Feeds = NonNullable<ShippingOptions['feed']>;

const FEED_HINT =
  'Give a queue, and after commas either "off" or some of exchange=NAME, key=KEY, header.NAME=VALUE, sample=FILE and reply=true or false.';

function feed(text: string, earlier: Feeds = {}): Feeds {
  const [queue = '', ...settings] = text.split(',');
  if (queue === '' || queue === 'off') throw new InvalidArgumentError(`${FEED_HINT} "*" stands for every other queue.`);
  if (Object.hasOwn(earlier, queue)) throw new InvalidArgumentError('That queue has a --feed already.');
  if (settings.join() === 'off') return { ...earlier, [queue]: 'off' };
  const [keys, headers] = [new Map<string, string | boolean>(), new Map<string, string>()];
  for (const setting of settings) {
    const [, key = '', value = ''] =
      /^(exchange|key|sample|header\.[^=]+|reply(?==(?:true|false)$))=(.*)$/s.exec(setting) ?? [];
    if (key === '') throw new InvalidArgumentError(FEED_HINT);
    if (key.startsWith('header.')) headers.set(key.slice('header.'.length), value);
    else keys.set(key, key === 'reply' ? value === 'true' : value);
  }
  const withHeaders = headers.size > 0 && { headers: Object.fromEntries(headers) };
  return { ...earlier, [queue]: { ...Object.fromEntries(keys), ...withHeaders } };
}

/** With no value, the variable gets the URL. */
function variable(text: string, earlier: Record<string, string | null> | undefined): Record<string, string | null> {
  const [, name, value = null] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Give the name of a variable, or NAME=VALUE.');
  return { ...earlier, [name]: value };
}

function duration(text: string): string {
  flags.duration(text);
  return text;
}

/** Adds to those of an earlier use of the flag. */
function findings(text: string, earlier: ServiceSettings['failOn']): NonNullable<ServiceSettings['failOn']> {
  return [...(earlier ?? []), ...flags.choices('finding', ['all', ...SERVICE_FINDINGS])(text)];
}

function parts(text: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), ...text.split(',').map((name) => name.trim())];
}

export function addServiceFlags(command: CommandUnknownOpts): void {
  command
    .option('--cwd <dir>', 'start the service in this folder', flags.folder)
    .option('--env <name[=value]>', 'another variable for the URL, or one with a value; may be given again', variable)
    .option('--http <url>', 'call this endpoint of the service, on loopback, with an id in each request')
    .option('--request <file>', 'the body of those requests', flags.file)
    .option('--sample <file>', 'the message to feed it, if it consumes', flags.file)
    .option('--verify <command>', 'a shell command that prints the id of each request or message in its store')
    .option('--warm-up <duration>', 'how long it takes to use all its queues, if it joins some late', duration)
    .option('--vhost <name>', 'the vhost in its URL (default: /)')
    .option('--patience <duration>', 'how long it may take to work again after a repair (default: 20s)', duration)
    .option('--fail-on <list>', 'findings that fail the run, such as no-confirms,auto-ack, or all', findings)
    .option('--max-pause <duration>', 'the longest that its work may pause while the cluster can serve it', duration)
    .option('--varies <list>', 'parts of its messages that may change after a fault, such as body.region', parts)
    .option('--expendable <list>', 'queues whose messages it may leave out during a fault, such as heartbeats', parts)
    .option('--idempotent <list>', 'queues whose consumers know a repeat by its content, whatever its id', parts);
  const options: Option<string, unknown, unknown, unknown, false, unknown>[] = [
    new Option(
      '--compose <file>',
      'run this Compose project; the words after "--" name the services to judge',
    ).argParser((file, earlier: string[] = []) => [...earlier, file]),
    new Option('--restart <policy>', 'restart it when it exits, with a back-off, as Kubernetes does').choices([
      'always',
      'on-failure',
      'never',
    ]),
    new Option('--tls', 'give it an amqps URL, and a throw-away authority to trust'),
    new Option('--hosts', 'give it the URL of each node, with commas, in place of the balancer'),
    new Option(
      '--feed <queue,...>',
      'how to feed a queue: off, or exchange=, key=, header.NAME=, sample=, reply=; may be given again',
    ).argParser(feed),
  ];
  for (const option of options) command.addOption(option);
}
