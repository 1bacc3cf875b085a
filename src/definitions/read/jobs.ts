// Tells a container that starts the broker from one that only runs its tools, and reads the latter.

import { doubtsOfEncoding } from './broker-files.js';
import type { Container, MountedFile } from './container.js';
import { isHarmlessScript } from './harmless.js';
import { CAUSES, type Part, type ReadContext, unreadable } from './parts.js';
import { changesBroker } from './signs.js';

export const SERVER =
  /^(((\/usr\/local\/bin\/)?docker-entrypoint|\/opt\/bitnami\/scripts\/rabbitmq\/entrypoint)\.sh ?)?(rabbitmq-server|\/opt\/bitnami\/scripts\/rabbitmq\/run\.sh)?$/;

/** A job has the broker's image for its tools, and starts no broker. A script of its own may do either. */
export function roleOf(command: Container['command']): 'broker' | 'job' | 'unknown' {
  const { value = '' } = command ?? {};
  if (SERVER.test(value) || /rabbitmq-server|rabbitmq\/run\.sh|^\S*entrypoint\.sh$/.test(value)) return 'broker';
  return /rabbitmq(admin|ctl|-\w+)\s|\bcurl\s/.test(value) && !/\.(sh|py)\b/.test(value) ? 'job' : 'unknown';
}

/** Of a container with some other image, such as curl's. */
export function changesByOther(command: Container['command']): Part[] {
  return command && changesBroker(command.value) ? [unreadable(command.at, CAUSES.script)] : [];
}

/** Of a container that has the broker's tools and is no broker: the definitions that it may import. */
export function readJob({ command, mounts }: Container, context: ReadContext): Part[] {
  const mounted = mounts.flatMap<MountedFile | Part>(({ isWorthReading, files }) => (isWorthReading ? files() : []));
  const parts = mounted.flatMap((each) => {
    if (!('source' in each)) return each;
    const held = context.held(each.source);
    return held.some((part) => 'definitions' in part) ? [...held, ...doubtsOfEncoding(each.source)] : held;
  });
  const definitions = parts.filter((part) => 'definitions' in part || 'unreadable' in part);
  const isOpen = roleOf(command) === 'unknown' || (/import/.test(command?.value ?? '') && definitions.length === 0);
  const isKnown = !command || (!isOpen && isHarmlessScript(command.value, true));
  return isKnown ? definitions : [...definitions, unreadable(command.at, CAUSES.script)];
}
