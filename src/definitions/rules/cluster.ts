// Settings that are sound by themselves, and not with these queues.
import { basename } from 'node:path';
import type { Setting } from '../../base/conf.js';
import type { Broker } from '../model/broker.js';
import { isMirrored } from '../model/queue.js';
import { bootImportOf } from '../model/settings.js';
import type { StatedDeployment } from '../read/parts.js';
import type { FindingId, Hit } from './catalogue.js';

const HINT = 'cluster_formation.target_cluster_size_hint';
const PARTITIONS = 'cluster_partition_handling';

function hit(id: FindingId, name: string, setting: Setting | undefined, detail: string): Hit[] {
  return [
    { id, kind: 'setting', vhost: null, name, detail, at: setting && { file: setting.file, line: setting.line } },
  ];
}

function checkBootImport({ conf, queues, nodes }: Broker): Hit[] {
  const [key, source] = bootImportOf(conf) ?? [];
  // If the definitions were not given, they may hold a quorum queue of the usual size.
  const sizes =
    queues.size === 0
      ? [Math.min(nodes, 3)]
      : [...queues.values()].flatMap((each) => (each.type === 'classic' ? [] : each.members));
  const needed = sizes.reduce((most, size) => Math.max(most, size), 1);
  const hint = conf.settings.get(HINT);
  // A hint that is no number is a variable, or has a finding of its own.
  const size = Number(hint?.value ?? 1);
  if (key === undefined || Number.isNaN(size) || size >= needed) return [];
  return hit('import-before-peers', key, source, hint ? `the size hint is below ${needed}` : 'there is no size hint');
}

function checkPartitions({ conf, queues }: Broker): Hit[] {
  const setting = conf.settings.get(PARTITIONS);
  const { value = 'ignore' } = setting ?? {};
  if (!['ignore', 'autoheal'].includes(value) || ![...queues.values()].some(isMirrored)) return [];
  return hit(
    'mirrors-split',
    PARTITIONS,
    setting,
    setting ? `${value} is in force` : 'no file sets it, and the default is ignore',
  );
}

export function checkDeployment(deployment: StatedDeployment | undefined): Hit[] {
  const { volatile, renamed } = deployment ?? {};
  const losses = [volatile ?? [], (volatile?.loses === 'storage' && renamed) || []].flat();
  return losses.map(({ loses, at, detail }) => {
    const id = loses === 'storage' ? 'storage-not-kept' : 'hostname-not-kept';
    return { id, kind: 'file', vhost: null, name: basename(at.file), detail, at };
  });
}

export function checkCluster(broker: Broker): Hit[] {
  return [...checkBootImport(broker), ...checkPartitions(broker)];
}
