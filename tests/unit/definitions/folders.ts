import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { readClusters } from '../../../src/definitions/read/cluster-files.js';
import { scratch } from '../scratch.js';

export function folderOf(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 1),
    );
  }
  return folder;
}

/** The audit of each cluster of these files: of their folder, or of those that are named. */
export function auditsOf(files, { named = ['.'], pick, ...options } = {}) {
  const folder = folderOf(files);
  const paths = named.map((name) => join(folder, name));
  const audits = readClusters(paths, pick, options.nodes).map(
    (each) => auditDefinitions({ ...each, ...options }).audit,
  );
  return JSON.parse(JSON.stringify(audits).replaceAll(`${folder}/`, '').replaceAll(folder, '.'));
}

/** Such as "prod: fail on 3 of 4.2.5, storage-not-kept". It names the errors alone. */
export function answersOf(files, options) {
  return auditsOf(files, options).map(({ cluster, verdict, nodes, rabbitmq, findings }) => {
    const errors = findings.flatMap(({ id, severity }) => (severity === 'error' ? id : []));
    return [`${cluster ? `${cluster}: ` : ''}${verdict} on ${nodes} of ${rabbitmq}`, ...errors].join(', ');
  });
}
