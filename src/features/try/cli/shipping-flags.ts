// The flags of `try` that say how a team ships its service, and how its traffic comes in.
import { type CommandUnknownOpts, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import type { ShippingOptions } from '../options.js';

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

export function addShippingFlags(command: CommandUnknownOpts): void {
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
