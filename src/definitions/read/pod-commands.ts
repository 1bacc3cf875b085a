// The commands of a team's probes and hooks that the lab's pods may run. A script is written anew from known words, so
// nothing else of a user's text reaches a shell: no other node or host, no expression, no password.

const TOOL = /^(?:\/[\w/]{1,60}\/s?bin\/)?(rabbitmqctl|rabbitmq-(?:diagnostics|queues|upgrade))$/;
const SHELL = /^(?:(?:\/usr)?\/bin\/)?(?:ba)?sh$/;

/** Each asks about the node in its own pod, or stops it. */
const SUBCOMMAND = new RegExp(
  `^(?:${[
    'ping|status|cluster_status|node_health_check|is_running|is_booting|alarms|listeners',
    'check_(?:running|alarms|local_alarms|virtual_hosts|port_connectivity|port_listener|protocol_listener)',
    'check_if_(?:node_is_(?:quorum|mirror_sync)_critical|metadata_store_is_initialized(?:_with_data)?)',
    'await_(?:startup|online_nodes|online_quorum_plus_one|online_synchronized_mirror)',
    'drain|stop_app|stop|shutdown',
  ].join('|')})$`,
);
const FLAG = /^(?:-[qst]|--(?:quiet|silent|timeout(?:=\d{1,7})?))$/;
const ARGUMENT = /^(?:\d{1,7}|amqp|http|clustering)$/;

/** The operator's hook is skipped when the whole cluster is being deleted, which no fault does. */
const OPERATORS_MARK = /^if \[ ! -z "\$\(cat \/etc\/pod-info\/skipPreStopChecks\)" \]; then exit 0; fi;/;
const HAS_TARGET_SIZE = `rabbitmqctl eval 'rabbit_nodes:reached_target_cluster_size().'`;
/** The hook of Bitnami's chart, with one space between its words. */
const BITNAMIS_HOOK =
  /^if \[\[ -f (\/opt\/bitnami\/scripts\/rabbitmq\/nodeshutdown\.sh) \]\]; then \1 -t "?(\d{1,7})"? -d "?(?:true|false)"? else rabbitmqctl stop_app fi$/;
/** The user and the password are matched only to be dropped. */
const CURL =
  /^curl (?:-[sS]+ )?(?:-[sS]*f[sS]*|--fail) (?:-[sS]+ )?((?:-u|--user) "?[\w.@$-]+:(?:[\w.@-]+|\$\w+|\$\{\w+\}|\$\(< ?\$\w+\))"? )?(?:http:\/\/)?(?:127\.0\.0\.1|localhost):15672(\/[\w/-]*)$/;
const MAX_CHARACTERS = 4000;

function simpleCommand([program = '', ...words]: readonly string[]): string | undefined {
  const plain = [program, ...words].join(' ');
  if (/^(?:true|false|exit \d{1,3}|sleep \d{1,5}|set -e)$/.test(plain)) return plain;
  const tool = TOOL.exec(program)?.[1];
  const [subcommand = '', ...rest] = words.filter((word) => !FLAG.test(word) && !ARGUMENT.test(word));
  return tool && SUBCOMMAND.test(subcommand) && rest.length === 0 ? [tool, ...words].join(' ') : undefined;
}

/** Bitnami's script waits until the node can be spared, for 10 s less than it is given, and then stops the application. */
function bitnamisHook(seconds: number): string {
  const awaits = ['synchronized_mirror', 'quorum_plus_one'].map(
    (what) => `rabbitmq-upgrade await_online_${what} -t ${seconds}`,
  );
  return `${seconds > 10 ? `timeout ${seconds - 10} sh -c '${awaits.join('; ')}' || true; ` : ''}rabbitmqctl stop_app`;
}

function script(text: string): string | undefined {
  const seconds = BITNAMIS_HOOK.exec(text.trim().replace(/\s+/g, ' '))?.[2];
  if (seconds) return bitnamisHook(Number(seconds));
  if (text === `[[ "true" == "$(${HAS_TARGET_SIZE})" ]]`) return `[ true = "$(${HAS_TARGET_SIZE})" ]`;
  const joined = text
    .replace(OPERATORS_MARK, '')
    .replace(/^[ \t]*#.*$/gm, '')
    .replace(/\\\n/g, ' ')
    .replace(/[\s;]+$/, '');
  // The odd parts are what joins the commands.
  const parts = joined.trim().split(/(&&|\|\||[;\n])\s*/);
  const written = parts.map((part, index) => {
    if (index % 2 === 1) return part === '\n' ? ';' : part;
    const words = part.trim().split(/\s+/);
    return simpleCommand(words.map((word) => word.replace(/^(["'])(.*)\1$/, '$2')));
  });
  return written.includes(undefined) ? undefined : written.join(' ');
}

const SHELL_FLAGS = /^(?:-c|-ec|-ce|-e -c)$/;

/** What a command asks of its own pod's management API, if it is one `curl` that fails with the answer. */
export function requestOf(command: readonly string[]): { path: string; isAuthorized: boolean } | undefined {
  const isScript = SHELL.test(command[0] ?? '') && SHELL_FLAGS.test(command.slice(1, -1).join(' '));
  const text = isScript ? (command.at(-1) ?? '').trim() : '';
  const [, user, path] = (text.length <= MAX_CHARACTERS && CURL.exec(text)) || [];
  return path === undefined ? undefined : { path, isAuthorized: user !== undefined };
}

/** The script for `sh` that does what the command does. Undefined if it is anything but RabbitMQ's own tools and `sleep`. */
export function scriptOf(command: readonly string[]): string | undefined {
  if (command.join(' ').length > MAX_CHARACTERS) return undefined;
  const [program = '', ...words] = command;
  if (!SHELL.test(program)) return simpleCommand(command);
  const flags = words.slice(0, -1).join(' ');
  if (!SHELL_FLAGS.test(flags)) return undefined;
  const body = script(words.at(-1) ?? '');
  return body && `${flags === '-c' ? '' : 'set -e; '}${body}`;
}
