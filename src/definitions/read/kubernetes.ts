// Kubernetes manifests: the operators' resources, and what a rendered chart has in their place.

import { UsageError } from '../../base/errors.js';
import { grouped } from '../../base/grouped.js';
import { Field, parseDocuments } from '../../base/read/yaml.js';
import { doubtsOfAdmission } from './admission.js';
import { ACCESS_KINDS } from './api-access.js';
import { readCluster } from './cluster-operator.js';
import { doubtsOfOperatorsPeers } from './false-peers.js';
import { unknownFieldsOf } from './fields/kubernetes.js';
import { brokersValues, readHelmValues, VALUES } from './helm.js';
import { mayBeBrokerImage, namesBroker } from './images.js';
import { mayBelong } from './kinds.js';
import { podLabelsOf, selects } from './labels.js';
import { nearest } from './nearness.js';
import { doubtsOfNeighbour } from './neighbours.js';
import {
  type KeyedResource,
  type Part,
  partsWith,
  type ReadContext,
  type ResourceName,
  type Unit,
  unreadable,
} from './parts.js';
import { podHabitsOf } from './pod-habits.js';
import { needsHelm, templateAt } from './rendering.js';
import { isSame, nameOf, podOf } from './resource.js';
import { doubtsOfServiceLinks } from './service-links.js';
import { changesBroker } from './signs.js';
import { notesOnClaims, statedSetOf } from './stateful-set.js';
import { filesIn, Stores } from './stores.js';
import { readTopologyResource } from './topology-operator.js';
import { readWorkload } from './workload.js';

const ALLOWED_NAMESPACES = 'rabbitmq.com/topology-allowed-namespaces';

export function isResource(document: Field): boolean {
  return document.has('apiVersion') && document.has('kind');
}

/**
 * Blanks the documents that are plainly other resources. An operator's own manifest is large, and has YAML that
 * Kubernetes reads and the standard does not allow.
 */
export function withoutOtherResources(text: string): string {
  const isOther = (document: string): boolean =>
    /^apiVersion: *["']?(?!rabbitmq\.com\/)\w/m.test(document) &&
    /^kind: *["']?\w/m.test(document) &&
    !mayBelong(document) &&
    (/^kind: *["']?CustomResourceDefinition/m.test(document) || !(namesBroker(document) || changesBroker(document)));
  return text
    .split(/^(?=---)/m)
    .map((document) => (isOther(document) ? document.replace(/.+/g, '') : document))
    .join('');
}

/** A chart that Flux or Argo CD installs. The output of the operator's own chart has no broker. */
function readRelease(release: Field, chart: string, document: Field, context: ReadContext): Part[] {
  const isBrokers = mayBeBrokerImage(chart);
  const values = brokersValues(document, isBrokers);
  const text = JSON.stringify(release.value);
  if (!isBrokers && !values && !namesBroker(text) && !/"rabbitmq":\{[^{}]*"enabled":true/.test(text)) return [];
  return [needsHelm(release.at, VALUES, undefined, ['VALUES']), ...(values ? readHelmValues(values, context) : [])];
}

function readArgoSource(source: Field, context: ReadContext): Part[] {
  if (!source.isSet) return [];
  const helm = source.get('helm');
  const written = parseDocuments(helm.get('values').embedded());
  const values = Field.layered([...('template' in written ? [] : written), helm.get('valuesObject')]);
  if (source.has('chart', 'helm'))
    return readRelease(source, String(source.get('chart').value ?? source.get('path').value ?? ''), values, context);
  return [];
}

function groupOf(resource: Field): string | undefined {
  return String(resource.get('apiVersion').value).split('/')[0];
}

function isStore(resource: Field): boolean {
  return groupOf(resource) === 'v1' && ['ConfigMap', 'Secret'].includes(String(resource.get('kind').value));
}

function readResource(resource: Field, stores: Stores, context: ReadContext): Part[] {
  const [group, kind, spec] = [groupOf(resource), String(resource.get('kind').value), resource.get('spec')];
  if (group === 'rabbitmq.com')
    return kind === 'RabbitmqCluster'
      ? [...readCluster(resource, stores, context)]
      : readTopologyResource(resource, context);
  if (ACCESS_KINDS.test(kind)) return [];
  if (podOf(resource).has('containers')) return readWorkload(resource, stores, context);
  if (group === 'helm.toolkit.fluxcd.io') {
    const chart = spec.get('chart', 'spec', 'chart').value ?? spec.get('chartRef', 'name').value;
    return readRelease(resource, String(chart), spec.get('values'), context);
  }
  if (group === 'argoproj.io' && kind === 'Application')
    return [spec.get('source'), ...spec.get('sources').items()].flatMap((each) => readArgoSource(each, context));
  const isBrokers = /^rabbit/i.test(kind) || namesBroker(JSON.stringify(resource.value));
  return isBrokers ? [unreadable(resource.at, 'the lab does not read this kind of resource: give what it makes')] : [];
}

/** A value of the wrong type is a mistake, unless some tool is yet to fill it in. */
function readUnlessTemplate(resource: Field, stores: Stores, context: ReadContext): Part[] {
  try {
    return readResource(resource, stores, context);
  } catch (error) {
    const text = JSON.stringify(resource.value);
    if (error instanceof UsageError && /\{\{|\$\{/.test(text)) return [templateAt(resource.at, text)];
    throw error;
  }
}

export function flattened(resources: readonly Field[]): Field[] {
  return resources.flatMap((each) => {
    const isList = String(each.get('kind').value).endsWith('List') && Array.isArray(each.get('items').value);
    return isList ? flattened(each.get('items').items()) : each;
  });
}

/** What the operator made for a RabbitmqCluster, and the pods of a workload, say nothing that their owners do not. */
function withoutOwned(resources: readonly Field[]): Field[] {
  const given = new Set(resources.map((each) => `${each.get('kind').value} ${nameOf(each).name}`));
  return resources.filter((each) => {
    const owners = each.get('metadata', 'ownerReferences').items();
    const isMade = owners.some((owner) => given.has(`${owner.get('kind').value} ${owner.get('name').value}`));
    return !isMade || groupOf(each) === 'rabbitmq.com';
  });
}

function clusterOf(resource: Field): ResourceName | undefined {
  if (groupOf(resource) !== 'rabbitmq.com') return undefined;
  if (resource.get('kind').value === 'RabbitmqCluster') return nameOf(resource);
  const reference = resource.get('spec', 'rabbitmqClusterReference');
  const name = reference.get('name').text();
  return name ? { name, namespace: reference.get('namespace').text() ?? nameOf(resource).namespace } : undefined;
}

function connectionOf(resource: Field): ResourceName | undefined {
  const name = resource.get('spec', 'rabbitmqClusterReference', 'connectionSecret', 'name').text();
  return name ? { ...nameOf(resource), name } : undefined;
}

/** The topology operator refuses a resource that names no broker, or names one in both ways. */
function doubtsOfReference(resource: Field, parts: readonly Part[]): Part[] {
  if (partsWith(parts, 'resource').length === 0) return [];
  const hasSecret = resource.get('spec', 'rabbitmqClusterReference', 'connectionSecret').isSet;
  if (clusterOf(resource) ? !hasSecret : connectionOf(resource)) return [];
  const cause =
    'the operator declares this only if "rabbitmqClusterReference" has exactly one of "name" and "connectionSecret": correct that';
  return [unreadable(resource.at, cause)];
}

/** Kubernetes has only one resource of a kind and a name, so a second is of another environment. */
function claimsOf(resource: Field): string[] {
  const { name, namespace = '' } = nameOf(resource);
  const kind = String(resource.get('kind').value);
  return name && /^(Queue|(Operator)?Policy)$/.test(kind) ? [`${kind} ${namespace}/${name}`] : [];
}

/** A resource has a name in Kubernetes, and what it declares has one in the broker. */
function keysOf(resource: Field, parts: readonly Part[]): KeyedResource[] {
  if (groupOf(resource) !== 'rabbitmq.com') return [];
  const { name, namespace = '' } = nameOf(resource);
  const [kind, spec] = [resource.get('kind').value, resource.get('spec')];
  const declared = spec.get('name').value;
  return [
    ...(name ? [[kind, 'in Kubernetes', namespace, name]] : []),
    ...(declared ? [[kind, 'in the broker', spec.get('vhost').value || '/', declared]] : []),
  ].map((key) => ({ key: JSON.stringify(key), at: resource.at, parts: partsWith(parts, 'definitions') }));
}

/** The topology operator declares nothing for a resource of another namespace, unless the cluster allows that one. */
function doubtsOfNamespace(resource: Field, clusters: readonly Field[]): Part[] {
  const [own, wanted] = [nameOf(resource).namespace, clusterOf(resource)];
  if (!own || !wanted || own === wanted.namespace) return [];
  const allows = (cluster: Field): boolean => {
    const allowed = cluster.get('metadata', 'annotations', ALLOWED_NAMESPACES).text() ?? '';
    return allowed.split(',').some((each) => each === own || each === '*');
  };
  const named = clusters.filter((each) => isSame(nameOf(each), wanted));
  if (nearest(resource.at.file, named, ({ at }) => at.file).every(allows)) return [];
  const cause = `the operator declares nothing from this namespace: add it to the cluster's annotation "${ALLOWED_NAMESPACES}"`;
  return [unreadable(resource.at, cause)];
}

/** A budget of other pods is not the broker's concern. */
function mayHold(budget: Field, broker: Field): boolean {
  const selector = budget.get('spec', 'selector');
  return !selector.isSet || selects(selector, podLabelsOf(broker));
}

/** One unit for each deployment, for each store that none mounts, and for what else a file has for one cluster. */
export function readResources(documents: readonly Field[], context: ReadContext): Unit[] {
  const resources = withoutOwned(flattened(documents));
  const stores = new Stores(resources);
  const read = resources
    .filter((each) => !isStore(each))
    .map((resource) => ({ resource, parts: readUnlessTemplate(resource, stores, context) }));
  const isDeployment = ({ parts }: (typeof read)[number]): boolean => parts.some((part) => 'deployment' in part);
  const deployed = read.filter(isDeployment);
  for (const each of read.filter((one) => isDeployment(one) || groupOf(one.resource) === 'rabbitmq.com'))
    each.parts.push(...doubtsOfAdmission(each.resource), ...notesOnClaims(each.resource));
  for (const { resource, parts } of deployed) {
    const version = partsWith(parts, 'deployment')[0]?.deployment.rabbitmq?.value;
    parts.push(...doubtsOfServiceLinks(resource, resources), ...doubtsOfOperatorsPeers(resource, version, resources));
  }
  const clusters = resources.filter((each) => each.get('kind').value === 'RabbitmqCluster');
  const budgets = resources.filter((each) => each.get('kind').value === 'PodDisruptionBudget');
  for (const { resource, parts } of read.filter((each) => each.parts.length === 0)) {
    const isPatch = deployed.some(
      (each) =>
        each.resource.get('kind').value === resource.get('kind').value &&
        isSame(nameOf(each.resource), nameOf(resource)),
    );
    if (isPatch) parts.push(unreadable(resource.at, 'this seems to be a patch of the broker: give what is applied'));
    for (const broker of deployed) {
      const nodes = partsWith(broker.parts, 'deployment')[0]?.deployment.nodes?.value;
      parts.push(...doubtsOfNeighbour(resource, broker.resource, nodes));
    }
  }
  const others = grouped(
    read.filter((each) => !isDeployment(each) && each.parts.length > 0),
    ({ resource }) => JSON.stringify([resource.at.file, clusterOf(resource), connectionOf(resource)]),
  );
  return [
    ...deployed.map(({ resource, parts }): Unit => {
      const { name, namespace } = nameOf(resource);
      const title = context.redact([namespace, name].filter(Boolean).join('/'));
      const own = budgets.filter(({ at }) =>
        nearest(at.file, deployed, (each) => each.resource.at.file).some((each) => each.resource === resource),
      );
      const withPods = parts.map((part) =>
        'deployment' in part
          ? {
              deployment: {
                ...part.deployment,
                pods: podHabitsOf(resource, part.deployment.nodes?.value ?? 1, own, part.deployment.peerPorts),
                statefulSet: statedSetOf(resource),
              },
            }
          : part,
      );
      return {
        files: [...own.map(({ at }) => at.file), resource.at.file],
        name: title,
        cluster: clusterOf(resource),
        parts: [...withPods, ...own.filter((each) => mayHold(each, resource)).flatMap(unknownFieldsOf)],
      };
    }),
    ...[...others.values()].map((alike): Unit => {
      const { resource } = alike[0] as (typeof read)[number];
      const claims = alike.flatMap((each) => claimsOf(each.resource));
      return {
        files: [resource.at.file],
        cluster: clusterOf(resource),
        connection: connectionOf(resource),
        claims,
        resources: alike.flatMap((each) => keysOf(each.resource, each.parts)),
        parts: alike.flatMap((each) => [
          ...each.parts,
          ...doubtsOfReference(each.resource, each.parts),
          ...doubtsOfNamespace(each.resource, clusters),
        ]),
      };
    }),
    ...[...stores.used].map(
      (each): Unit => ({ files: [each.at.file], parts: [...doubtsOfAdmission(each), ...unknownFieldsOf(each)] }),
    ),
    ...resources.filter(isStore).flatMap((store): Unit[] => {
      const files = [store.at.file];
      if (stores.used.has(store)) return [];
      const parts = [...filesIn(store).values()].flatMap((text) => context.held(text));
      return parts.length > 0 ? [{ files, name: context.redact(nameOf(store).name), parts }] : [];
    }),
  ];
}
