// What a user's program gets of the lab's own environment: everything but the address of another broker.
import { VARIABLES } from '../scenario/variables.js';

const SCHEME = /(?:amqp|mqtt|stomp|rabbit)[\w+.-]{0,20}(?::|%3A)(?:\\*\/|%2F){2}/i;
/** Those of AMQP, management, streams, MQTT and STOMP, with and without TLS. */
const PORT = /[\w\]]:(?:1?567[12]|555[12]|[18]883|6161[34])(?![\w.-])/;
/** Inside a longer value: `-Dspring.rabbitmq.host=`, `--broker-url x`, or `"AmqpHost":`. */
const SETTING = /(?<![\w.:/-])(?:--([\w.-]{1,200}) |([\w.:-]{1,200}?)\\?["']? ?(?:=|:\s|(?<=["']):))/g;

const BROKER = /rabbit|amqp|mqtt|stomp|broker|masstransit|message_?(?:bus|queue)|(?:^|_)r?mq(?:_|$)/;
/** The lab does not stand in for these, any more than for a database. */
const OTHER_SYSTEM = /kafka|pulsar|(?:^|_)pact_/;
const ADDRESS =
  /(?:ur[il]|(?<!v|virtual_?)host(?:_?name)?|addr(?:ess(?:e)?)?|server|endpoint|node(?:name)?|dsn|conn(?:ection)?(?:_?str(?:ing)?)?|(?:^|_)(?:ip|port))s?(?:_|$)/;
const ONLY_A_BROKER = /(?:^|_)(?:rabbit(?:_?mq)?|amqps?|mqtts?|r?mq|brokers?)$/;
/** A name that ends so only says something about a connection. */
const ABOUT_AN_ADDRESS =
  /_(?:(?<!host_|node_)name|timeout|ms|seconds|retry|retries|attempts|delay|interval|count|size|limit|max|enabled|startup|heartbeat|user(?:name)?|pass(?:word)?|args)$/;
const SWITCH = /^(?:|true|false|yes|no|on|off|[01])$/i;

function isAddressName(name: string): boolean {
  const words = name
    .replace(/(?<=[a-z])(?=[A-Z])/g, '_')
    .replace(/[^a-z]+/gi, '_')
    .replace(/_$/, '')
    .toLowerCase();
  if (!BROKER.test(words) || OTHER_SYSTEM.test(words) || ABOUT_AN_ADDRESS.test(words)) return false;
  return ADDRESS.test(words) || ONLY_A_BROKER.test(words);
}

/** The path to each value of a JSON document, such as Spring's SPRING_APPLICATION_JSON. */
function pathsIn(text: string): string[] {
  const walk = (value: unknown, path: string): string[] =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).flatMap(([key, item]) => walk(item, `${path}.${key}`))
      : [path];
  try {
    return walk(JSON.parse(text), '');
  } catch {
    return [];
  }
}

function isAddress(name: string, value: string): boolean {
  if (SWITCH.test(value)) return false;
  const settings = [...value.matchAll(SETTING)].map(([, flag, key]) => flag ?? key ?? '');
  return SCHEME.test(value) || PORT.test(value) || [name, ...settings, ...pathsIn(value)].some(isAddressName);
}

export function inherited(environment: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(environment).filter(([name, value = '']) => !isAddress(name, value)));
}

/** Names the variables that a program does not get, if there are any. It gets those that it is `given` all the same. */
export function heldBackNote(program: string, given: object, remedy: string): string | undefined {
  const passed = new Set([...Object.keys(inherited()), ...Object.keys(given), ...VARIABLES]);
  const names = Object.keys(process.env).filter((name) => !passed.has(name));
  if (names.length === 0) return undefined;
  return `Held back from ${program}, as addresses of another broker: ${names.sort().join(', ')}. ${remedy}`;
}
