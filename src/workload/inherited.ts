// What a user's program gets of the lab's own environment: everything but the address of another broker.
import { dockerRunArguments } from '../scenario/programs.js';
import { VARIABLES } from '../scenario/variables.js';
import { type FileVariable, fileVariables } from './env-files.js';

const SCHEME = /(?:amqp|mqtt|stomp|rabbit)[\w+.-]{0,20}(?::|%3A)(?:\\*\/|%2F){2}/i;
/** Those of AMQP, management, streams, MQTT and STOMP, with and without TLS. */
const PORT = /[\w\]]:(?:1?567[12]|555[12]|[18]883|6161[34])(?![\w.-])/;
/** Inside a longer value: `-Dspring.rabbitmq.host=`, `--broker-url x`, or `"AmqpHost":`. */
const SETTING = /(?<![\w.:/-])(?:--([\w.-]{1,200}) |([\w.:-]{1,200}?)\\?["']? ?(?:=|:\s|(?<=["']):))/g;
const WORD = /[^\s"']+/;

/** A name with one of these means a broker, whatever its value is. */
const BROKER = /rabbit|amqp|mqtt|stomp|broker|(?:^|_)r?mq(?:_|$|host|addr|ur[il]|server|port)/;
/** A name with one of these, or with a client library's, means a broker unless it or its value shows something else. */
const MESSAGING =
  /queue|messag|(?:^|_|event|service)bus(?!i|y)|mass_?transit|easy_?net_?q|rebus|wolverine|pika|kombu|celery|bunny|hutch|sneakers|rascal|lapin/;
const NOT_MESSAGING = /redis|valkey|mongo|postgres|sql|database|http|(?:^|_)(?:db|pg|api|dbus)(?:_|$)/;
const DATABASE_OR_HTTP =
  /^jdbc:|^(?:http|postgres|mysql|mariadb|mssql|sqlite|sqlserver|mongodb|redis|valkey)[\w+]*:\/\/|(?:^|;) ?(?:database|initial catalog)=/i;
/** A connection string of the .NET clients. */
const VIRTUAL_HOST = /^(?=(?:.*;)? ?host=)(?:.*;)? ?virtualHost=/i;
/** The lab does not stand in for these, any more than for a database. */
const OTHER_SYSTEM = /kafka|pulsar|(?:^|_)pact_/;
const ADDRESS =
  /(?:ur[il]|(?<!v|virtual_?)host(?:_?name)?|addr(?:ess(?:e)?)?|server|fqdn|endpoint|node(?:name)?|dsn|conn(?:ection)?(?:_?str(?:ing)?)?|(?:^|_)(?:ip|port))s?(?:_|$)/;
const ONLY_A_BROKER = /(?:^|_)(?:rabbit(?:_?mq)?|amqps?|mqtts?|r?mq|brokers?)$/;
/** A name that ends so only says something about a connection. Laravel's QUEUE_CONNECTION names a driver. */
const ABOUT_AN_ADDRESS =
  /^queue_connection$|_(?:(?<!host_|node_)name|timeout|ms|seconds|retry|retries|attempts|delay|interval|count|size|limit|max|enabled|startup|heartbeat|user(?:name)?|pass(?:word)?|args)$/;
/** What a broker's variable can be about, other than where the broker is. */
const ORDINARY =
  /(?:^|_)(?:queue|exchange|topic|stream|dl[qx]|key|v(?:irtual_?)?host|user(?:name)?|login|pass(?:word|wd)?|pwd|secret|token|cookie|prefix|suffix|tag|group|id|type|mode|level|version|protocol|scheme|mechanism|serializer|(?:connection|client|consumer|app)_name)s?(?:_|$)/;
/** A number with its unit, or a path. */
const NO_HOST = /^(?:-?\d+(?:\.\d+)? ?[a-z]{0,3}|[.~]{0,2}\/(?!\/).*)$/i;
const IP_ADDRESS = /(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.])/;
/** A variable of any other name, such as JOBS_HOST, can show by its value what it points to. */
const OTHER_HOST = /_(?:host(?:name)?|addr(?:ess)?|server)s?$/i;
const BROKER_HOST = /^[\w.,-]*(?:rabbit|amqp)[\w.,:-]*$/i;
const SWITCH = /^(?:|true|false|yes|no|on|off|[01])$/i;

type Setting = readonly [name: string, value: string];

function isBrokerSetting([name, value]: Setting): boolean {
  const words = name
    .replace(/(?<=[a-z])(?=[A-Z])/g, '_')
    .replace(/[^a-z]+/gi, '_')
    .replace(/_$/, '')
    .toLowerCase();
  const isMessaging = MESSAGING.test(words) && !NOT_MESSAGING.test(words) && !DATABASE_OR_HTTP.test(value);
  if (!(BROKER.test(words) || isMessaging) || OTHER_SYSTEM.test(words)) return false;
  if (!ABOUT_AN_ADDRESS.test(words) && (ADDRESS.test(words) || ONLY_A_BROKER.test(words))) return true;
  // No list has every word for an address, so a broker's variable is one unless it shows that it is not.
  if (!BROKER.test(words) || SWITCH.test(value) || NO_HOST.test(value)) return false;
  return IP_ADDRESS.test(value) || !ORDINARY.test(words);
}

/** Each value, with its path, of a JSON document, such as Spring's SPRING_APPLICATION_JSON. */
function settingsInJson(text: string): Setting[] {
  const walk = (value: unknown, path: string): Setting[] =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).flatMap(([key, item]) => walk(item, `${path}.${key}`))
      : [[path, String(value)]];
  try {
    return walk(JSON.parse(text), '');
  } catch {
    return [];
  }
}

export function isAddress(name: string, value: string): boolean {
  if (SWITCH.test(value)) return false;
  if (OTHER_HOST.test(name) && BROKER_HOST.test(value)) return true;
  if ([SCHEME, PORT, VIRTUAL_HOST].some((pattern) => pattern.test(value))) return true;
  const inside = [...value.matchAll(SETTING)].map(
    ({ 0: whole, 1: flag, 2: key, index }): Setting => [
      flag ?? key ?? '',
      WORD.exec(value.slice(index + whole.length))?.[0] ?? '',
    ],
  );
  return [[name, value] as const, ...inside, ...settingsInJson(value)].some(isBrokerSetting);
}

export function inherited(environment: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(environment).filter(([name, value = '']) => !isAddress(name, value)));
}

interface Command {
  readonly run?: readonly string[] | undefined;
  readonly cwd?: string | undefined;
  /** What it is given on purpose. */
  readonly env?: object | undefined;
}

/** A container has none of this machine's files, and what it is given is looked at once its engine has resolved that. */
function addressesInFiles({ run, cwd = '.' }: Command): FileVariable[] {
  if (!run || dockerRunArguments(run)) return [];
  return fileVariables(run, cwd).filter(({ name, value }) => isAddress(name, value));
}

/** Some loaders take an empty variable for one that is not set, so this has the address's form, and leads nowhere. */
export function deadEnd(address: string): string {
  return /^\d+$/.test(address) ? '0' : `${/^[\w+.-]+:\/\//.exec(address)?.[0] ?? ''}held-back.invalid`;
}

/** A loader leaves a variable that is set alone, so an address in a file is held back by setting its name. */
export function environmentOf(command: Command): NodeJS.ProcessEnv {
  const masks = addressesInFiles(command).map(({ name, value }) => [name, deadEnd(value)]);
  return { ...Object.fromEntries(masks), ...inherited() };
}

/** Names the variables that a program does not get, if there are any. */
export function heldBackNote(command: Command, remedy: string): string | undefined {
  const passed = new Set([...Object.keys(inherited()), ...Object.keys(command.env ?? {}), ...VARIABLES]);
  const places = new Map([
    ...Object.keys(process.env).map((name) => [name, ''] as const),
    ...addressesInFiles(command).map(({ name, file }) => [name, ` (in ${file})`] as const),
  ]);
  const names = [...places].flatMap(([name, place]) => (passed.has(name) ? [] : name + place));
  if (names.length === 0) return undefined;
  return `Held back from ${command.run?.[0] ?? 'Compose'}, as addresses of another broker: ${names.sort().join(', ')}. ${remedy}`;
}
