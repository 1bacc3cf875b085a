// Reads a requirements file, and refuses what no run could answer.
import { dirname } from 'node:path';
import { NO_CONF } from '../../base/conf.js';
import { figure, timeSpan } from '../../base/formatting.js';
import { readText } from '../../base/text-file.js';
import { isMirroring, keyOf } from '../../definitions/model/keys.js';
import { policyProblem } from '../../definitions/model/policies.js';
import { isFrom } from '../../rabbitmq/versions.js';
import { milliseconds } from '../../scenario/duration.js';
import type { Problem } from '../../scenario/problems.js';
import { nodeNames } from '../../scenario/schema.js';
import { MAX_YAML_MEGABYTES, parseYaml } from '../../scenario/yaml.js';
import { releaseOf } from './design.js';
import { loadOf } from './load.js';
import { type Option, type Requirements, requirementsSchema } from './requirements-schema.js';
import { resolveRequirements } from './resolve.js';
import { upgradePath } from './upgrade.js';

const MAX_BACKLOG_BYTES = 2e9;
/** Each is a connection. */
const MAX_CONSUMERS = 2000;

type Flaws = readonly (readonly [field: string, message: string | false | undefined])[];

function problemsAt(path: readonly (string | number)[], flaws: Flaws): Problem[] {
  return flaws.flatMap(([field, message]) => (message ? [{ path: [...path, field], message }] : []));
}

/** A policy that the broker took and passed over would leave the record describing a design that never ran. */
function policyFlaw({ type, policy }: Option, rabbitmq: string): string | undefined {
  if (!policy) return undefined;
  const keys = Object.keys(policy);
  if (keys.some(isMirroring) && isFrom(rabbitmq, '4.0'))
    return `RabbitMQ ${rabbitmq} has no mirroring: give this option "rabbitmq: 3.13.7"`;
  const written = { vhost: '/', name: '', isOperator: false, pattern: '', applyTo: 'queues', priority: 0 };
  const refusal = policyProblem({ ...written, definition: policy }, rabbitmq, NO_CONF);
  if (refusal) return `RabbitMQ ${rabbitmq} would refuse this policy: ${refusal}`;
  const unfit = keys.find((key) => !keyOf(key, rabbitmq)?.policy?.includes(type));
  if (unfit) return `a policy with "${unfit}" does not apply to the type ${type}: change "type", or remove the key`;
  if (policy['ha-mode'] === 'nodes')
    return 'the lab has other nodes than yours: use "ha-mode: exactly" with their number';
  const foreign = keys.find((key) => keyOf(key, rabbitmq)?.plugin);
  if (foreign) return `the lab runs no federation or sharding: remove "${foreign}"`;
  return keys.includes('initial-cluster-size') ? 'say how many members there are with "members"' : undefined;
}

function workloadProblems({ workload }: Requirements): Problem[] {
  const { rate, size, queues, consumers, backlog } = workload;
  return problemsAt(
    ['workload'],
    [
      [
        'queues',
        queues > 10 * rate && `each queue needs a message every 10 s: raise "rate" to ${Math.ceil(queues / 10)}`,
      ],
      [
        'consumers',
        queues * consumers > MAX_CONSUMERS &&
          `this makes ${figure(queues * consumers)} consumers: the limit is ${figure(MAX_CONSUMERS)} for all queues`,
      ],
      [
        'backlog',
        backlog * size > MAX_BACKLOG_BYTES && `this is too large: the limit is ${MAX_BACKLOG_BYTES / 1e9} GB`,
      ],
    ],
  );
}

function requirementProblems(file: Requirements): Problem[] {
  const { others, otherRate } = loadOf(file.workload);
  const everyMs = others > 0 ? 1000 / otherRate : 0;
  return file.requirements.flatMap(({ survive, to, maxStall }, index) => {
    const isUpgrade = survive === 'rollingUpgrade';
    const [stuck] = Object.entries(file.options).find(([, each]) => !upgradePath(releaseOf(file, each), to)) ?? [];
    return problemsAt(
      ['requirements', index],
      [
        ['to', to !== undefined && !isUpgrade && '"to" goes with "survive: rollingUpgrade": remove it'],
        ['to', isUpgrade && stuck && `this is no upgrade for "${stuck}": name a later version`],
        [
          'maxStall',
          maxStall !== undefined &&
            milliseconds(maxStall) <= everyMs &&
            `each queue gets a message only every ${timeSpan(everyMs)}, so no run could show this: raise "workload.rate"`,
        ],
      ],
    );
  });
}

function optionProblems(file: Requirements): Problem[] {
  const { requirements, options } = file;
  const [current] = Object.entries(options).find(([, option]) => option.current) ?? [];
  const losesZone = requirements.some(({ survive }) => survive === 'zoneLoss');
  return Object.entries(options).flatMap(([key, option]) => {
    const nodes = nodeNames(option.nodes);
    const placed = Object.values(option.zones ?? {}).flat();
    const named = Array.isArray(option.members) ? option.members : [];
    return problemsAt(
      ['options', key],
      [
        ['current', option.current && key !== current && `"${current}" is already the current option: mark only one`],
        ['policy', policyFlaw(option, releaseOf(file, option))],
        [
          'members',
          option.type === 'classic' &&
            option.members !== undefined &&
            'a classic queue lives on one node, unless a "policy" mirrors it: remove this',
        ],
        [
          'members',
          typeof option.members === 'number' &&
            option.members > option.nodes &&
            `${option.members} members need as many nodes: raise "nodes"`,
        ],
        ['members', new Set(named).size < named.length && 'name each member once'],
        ['members', named.some((node) => !nodes.includes(node)) && `the members must be among ${nodes.join(', ')}`],
        [
          'zones',
          option.zones &&
            placed.toSorted().join() !== nodes.join() &&
            `put each of ${nodes.join(', ')} in exactly one zone`,
        ],
        [
          'zones',
          losesZone &&
            !option.zones &&
            `"zoneLoss" needs the zones of "${key}": add them, such as zones: { a: n1, b: n2, c: n3 }`,
        ],
      ],
    );
  });
}

/** `like` replaces the file's own. `usual` is the version of the options that have none. */
export function parseRequirements(
  text: string,
  file: string,
  like?: readonly string[],
  usual?: string,
  pick?: string,
): Requirements {
  return parseYaml(text, file, {
    schema: requirementsSchema.transform((written) =>
      resolveRequirements(
        { ...(usual && { rabbitmq: usual }), ...written, ...(pick && { pick }) },
        dirname(file),
        like,
      ),
    ),
    needs: 'a title, requirements and options',
    inconsistencies: (file) => [...workloadProblems(file), ...requirementProblems(file), ...optionProblems(file)],
  });
}

export function loadRequirements(file: string, like?: readonly string[], usual?: string, pick?: string): Requirements {
  return parseRequirements(readText(file, MAX_YAML_MEGABYTES), file, like, usual, pick);
}
