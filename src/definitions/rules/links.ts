import type { AuditedCluster } from '../model/queue.js';
import type { Definitions } from '../read/definitions.js';
import type { Hit } from './catalogue.js';

/** Each is also enabled by those that depend on it, such as its management plugin. */
const PLUGINS = { shovel: 'shovel', upstream: 'federation' } as const;

export function auditLinks({ plugins }: AuditedCluster, { links, isAtBoot }: Definitions): Hit[] {
  return links.flatMap(({ kind, vhost, name, at, unsafeAckMode }): Hit[] => {
    const subject = { kind, vhost, name, at };
    const isMissing = plugins?.every((plugin) => !plugin.includes(`_${PLUGINS[kind]}`));
    const stop = `without rabbitmq_${PLUGINS[kind]} the import at boot stops here, before it makes any queue: enable it`;
    return [
      ...(isMissing && isAtBoot ? [{ id: 'not-audited', ...subject, detail: stop } as const] : []),
      ...(isMissing
        ? [{ id: 'plugin-missing', ...subject, detail: `it needs rabbitmq_${PLUGINS[kind]}` } as const]
        : []),
      ...(unsafeAckMode
        ? [{ id: 'link-ack-mode', ...subject, detail: `its ack mode is ${unsafeAckMode}` } as const]
        : []),
    ];
  });
}
