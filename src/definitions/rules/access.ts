// The users, permissions and parameters of definitions.
import { basename } from 'node:path';
import type { AuditedCluster } from '../model/queue.js';
import { bootImportOf } from '../model/settings.js';
import type { Definitions } from '../read/definitions.js';
import type { Hit } from './catalogue.js';

export function checkAccess(
  { conf, metadataStore }: AuditedCluster,
  { obstacles = [], users = [], isAtBoot }: Definitions,
): Hit[] {
  const hits = obstacles
    .filter(({ needsBoot }) => isAtBoot || !needsBoot)
    .filter(({ needsMnesia }) => metadataStore === 'mnesia' || !needsMnesia)
    .map(
      ({ isCertain, detail, at }): Hit => ({
        ...{ id: isCertain ? 'malformed-entry' : 'not-audited', kind: 'file', vhost: null },
        ...{ name: basename(at?.file ?? ''), alias: at && `${basename(at.file)}:${at.line}`, detail, at },
      }),
    );
  const hasOthers = [...conf.settings].some(
    ([key, { value }]) =>
      key.startsWith('default_users.') || (key.startsWith('auth_backends.') && !/internal$/.test(value)),
  );
  const [name, source] = bootImportOf(conf) ?? [];
  if (!isAtBoot || users.length > 0 || hasOthers || !name || !source) return hits;
  return [
    ...hits,
    { id: 'no-users', kind: 'setting', vhost: null, name, at: { file: source.file, line: source.line } },
  ];
}
