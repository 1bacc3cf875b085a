import { parseConf } from '../../../src/base/conf.js';
import { packagePath } from '../../../src/base/package.js';
import { auditDefinitions } from '../../../src/definitions/audit.js';
import { parseDefinitions } from '../../../src/definitions/read/definitions.js';

export const fixture = (name) => packagePath('tests', 'fixtures', 'definitions', name);

export const QUORUM = { 'x-queue-type': 'quorum' };
export const STREAM = { 'x-queue-type': 'stream' };

export const queue = (name, args = {}, more = {}) => ({ vhost: '/', name, arguments: args, ...more });
export const exchange = (name, type, more = {}) => ({ vhost: '/', name, type, durable: true, ...more });
export const policy = (name, pattern, definition, more = {}) => ({ vhost: '/', name, pattern, definition, ...more });

export function binding(source, destination, key = '', more = {}) {
  return { vhost: '/', source, destination, destination_type: 'queue', routing_key: key, ...more };
}

export function operatorPolicy(name, pattern, definition) {
  return { component: 'operator_policy', vhost: '/', name, value: { pattern, definition } };
}

/** On 4.2.5, which still takes every kind of queue, unless the file or the options decide the version. */
export function audited(file, { conf, ...options } = {}) {
  const definitions = parseDefinitions(JSON.stringify(file), 'definitions.json');
  const rabbitmq = definitions.exportedFrom || options.upgradeTo ? undefined : '4.2.5';
  return auditDefinitions({ definitions, conf: conf && parseConf(conf, 'rabbitmq.conf'), rabbitmq, ...options });
}

export const audit = (file, options) => audited(file, options).audit;

/** What one rule found, as "name: detail". */
export function found(id, file, options) {
  const subjects = audit(file, options).findings.flatMap((finding) => (finding.id === id ? finding.subjects : []));
  return subjects.map(({ name, detail }) => (detail ? `${name}: ${detail}` : name));
}
