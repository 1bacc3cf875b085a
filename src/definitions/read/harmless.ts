import type { Field } from '../../base/read/yaml.js';
import { flawOf, wordsOf } from './exec.js';
import { CAUSES, type Part, unreadable } from './parts.js';

export const anyOf = (...patterns: string[]): RegExp => new RegExp(`^(?:${patterns.join('|')})$`);

const MAX_SCRIPT_CHARACTERS = 20_000;
const SHELL = /^(?:CMD(?:-SHELL)? +)?(?:(?:\S*\/)?(?:ba|da|a)?sh(?: +-[a-z]+)* +-[a-z]*c[a-z]*\s+)?/;
const KEYWORD = anyOf('if|then|elif|else|fi|while|until|do|done|exec|!|[{}]');
const PROGRAM = anyOf(
  'NONE|true|false|:|exit|break|set|sleep|echo|printf|test|\\[\\[?|date|seq|id|whoami|hostname|sysctl|ulimit',
  '<|cat|ls|stat|df|du|head|tail|cut|grep|wc|jq|chown|chgrp|chmod|mkdir|nc|nslookup|getent|ping|rabbitmq-diagnostics',
);
const SUBCOMMAND = anyOf(
  'ping|status|cluster_status|node_health_check|quorum_status|version|wait|(?:list|check|await)_\\w+',
  'drain|revive|rebalance|stop|stop_app|start_app|shutdown|force_boot|enable_feature_flag|export_definitions',
  'add_user|delete_user|change_password|authenticate_user|set_user_tags|set_(?:topic_)?permissions|set_log_level',
);
const OPTION_WITH_VALUE = anyOf('-[ntp]|--(?:node|timeout|vhost|erlang-cookie|formatter)');
/** A file that holds no data and no settings. */
const SPARE_FILE = /^(?!.*\.\.)(?:\/dev\/(?:null|std\w+)|\/proc\/1\/fd\/\d|.*\.erlang\.cookie|.*\/force_load)$/;
const HTTP_WRITE = /^(?:-[a-zA-Z]*[XdTFoOK]|--(?:request|method|data|json|form|upload|post|body|output|remote|config))/;

function isHarmlessCommand(words: readonly string[], mayImport: boolean): boolean {
  const [path, ...rest] = words;
  if (path === undefined) return true;
  if (KEYWORD.test(path)) return isHarmlessCommand(rest, mayImport);
  if (path === '/opt/bitnami/scripts/rabbitmq/nodeshutdown.sh') return true;
  const program = path.replace(/^(?:\/usr(?:\/local)?|\/opt(?:\/bitnami)?\/rabbitmq)?\/s?bin\//, '');
  const operands = rest.filter(
    (word, index) => !word.startsWith('-') && !OPTION_WITH_VALUE.test(rest[index - 1] ?? ''),
  );
  const [first = '', second] = operands;
  switch (program) {
    case 'rabbitmqctl':
    case 'rabbitmq-queues':
    case 'rabbitmq-upgrade':
      if (first === 'eval') return second === 'rabbit_nodes:reached_target_cluster_size.' && operands.length === 2;
      return SUBCOMMAND.test(first) || (mayImport && first === 'import_definitions');
    case 'rabbitmqadmin':
      return (
        !rest.some((word) => /^(declare|delete|purge|close|publish|get)$/.test(word)) &&
        rest.some((word) => /^(list|show|export)$/.test(word) || (mayImport && word === 'import'))
      );
    case 'curl':
    case 'wget':
      return !rest.some((word, index) => HTTP_WRITE.test(word) && !/^(-|\/dev\/null)$/.test(rest[index + 1] ?? ''));
    case 'find':
      return rest.every(
        (word, index) => !/^-(delete|exec|ok|fp|fls)/.test(word) || /^ch(own|mod|grp)$/.test(rest[index + 1] ?? ''),
      );
    case 'xargs':
    case 'timeout':
      return isHarmlessCommand(rest.slice(rest.findIndex((word) => !/^[-\d]/.test(word))), mayImport);
    case 'cp':
      return !rest.some((word) => /^-(-target|\w*t)/.test(word)) && SPARE_FILE.test(rest.at(-1) ?? '');
    case 'rm':
    case 'touch':
      // With no file of its own, it gets them from xargs.
      return operands.length > 0 && rest.every((word) => word.startsWith('-') || SPARE_FILE.test(word));
    default:
      return PROGRAM.test(program);
  }
}

/** Quotes are dropped, so a text in them that looks like a command counts as one. That errs towards a doubt. */
export function isHarmlessScript(script: string, mayImport = false): boolean {
  if (script.length > MAX_SCRIPT_CHARACTERS) return false;
  const inner: string[] = [];
  const outer = script
    .trim()
    .replace(SHELL, '')
    .replace(/^[ \t]*#.*/gm, '')
    .replace(/\\\n/g, ' ')
    .replace(/["']|(?<=reached_target_cluster_size)\(\)|\d?>&\d/g, '')
    .replace(/\$\(([^()`]*)\)|`([^`()]*)`/g, (_, modern?: string, old?: string) => {
      inner.push(modern ?? old ?? '');
      return '$X';
    });
  return [outer, ...inner]
    .flatMap((text) => text.split(/[;|\n()`]|&(?!>)/))
    .every((command) => {
      const plain = command.replace(/[\d&]?>>? *([^\s>]+)/g, (whole, file: string) =>
        SPARE_FILE.test(file) ? '' : whole,
      );
      const words = plain.trim().replace(SHELL, '').split(/\s+/).filter(Boolean);
      return !plain.includes('>') && words.length < 200 && isHarmlessCommand(words, mayImport);
    });
}

/** A command as a text or as a list of words. */
export function doubtsOfCommand(command: Field): Part[] {
  const script = [command.value ?? ''].flat().join(' ');
  return isHarmlessScript(script) ? [] : [unreadable(command.at, CAUSES.script)];
}

/** The hooks and probes of a pod's container. */
export function doubtsOfHooks(container: Field): Part[] {
  const hooks = ['postStart', 'preStop'].map((key) => container.get('lifecycle', key));
  const probes = ['startupProbe', 'readinessProbe', 'livenessProbe'].map((key) => container.get(key));
  // A pre-stop hook that fails keeps no pod from serving, and is a finding.
  const flaws = [container.get('lifecycle', 'postStart'), ...probes].flatMap((each) => {
    const flaw = flawOf(wordsOf(each));
    const cause = `this command does not run as it reads, since ${flaw}: write it as [sh, -c, "the whole command"]`;
    return flaw ? unreadable(each.get('exec', 'command').at, cause) : [];
  });
  return [...flaws, ...[...hooks, ...probes].flatMap((each) => doubtsOfCommand(each.get('exec', 'command')))];
}

/** Folders of a machine that are in memory, or that it empties when it starts. */
export function doubtOfPath(path: string): string | undefined {
  return /^(\/private)?\/(dev|run|tmp|proc|sys|var\/(run|lock|tmp))(\/|$)|\b(ramdisk|tmpfs|ramfs)\b/.test(path)
    ? 'the machine may empty this folder, or keep it in memory: if it is on a disk that is kept, waive this'
    : undefined;
}

export const SHARED_FOLDER = 'several nodes have this one data folder: give each its own';
export const READ_ONLY = 'the broker cannot write its data to a mount that is read-only: make it writable';
export const OTHER_WRITER =
  "this can write to the broker's data, and the lab does not know what it does: if it leaves the data alone, waive this";
