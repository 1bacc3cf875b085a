// The brokers and jobs of a StatefulSet, a Deployment or another workload.

import type { Place } from '../../base/place.js';
import type { Field } from '../../base/read/yaml.js';
import { readBroker } from './broker-node.js';
import { unknownFieldsOf } from './fields/kubernetes.js';
import { ALONE, NOT_JOINED } from './formation.js';
import { isBrokerImage, isPlainlyBroker, isProxyImage, mayBeBrokerImage } from './images.js';
import { readJob, roleOf } from './jobs.js';
import { memoryOfContainer } from './memory.js';
import { peerPortsOf } from './network-policies.js';
import { CAUSES, MAX_AUDITED_NODES, type Part, type ReadContext, unreadable } from './parts.js';
import { Pod, WRITER } from './pod.js';
import { absentClaims, boundToMachine, doubtsOfData, readAbsentClaim } from './pod-data.js';
import {
  apiClientOf,
  changesByContainer,
  commandOf,
  containersIn,
  doubtOfNames,
  doubtsOfHost,
  doubtsOfPod,
  doubtsOfServiceType,
  doubtsOfTemplates,
} from './pod-surroundings.js';
import { nameOf } from './resource.js';
import type { Stores } from './stores.js';
import { NODE_VARIABLE } from './variables.js';

const WORKLOADS = ['StatefulSet', 'Deployment', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Pod'];
const BY_COPIES = 'not shown: it rests on files that another container writes';
const MISCOUNTED = 'the settings list another number of peers than it has replicas';
function hasOwnSign(container: Field): boolean {
  const text = JSON.stringify(container.value);
  return (
    container.get('name').value === 'rabbitmq' ||
    NODE_VARIABLE.test(text) ||
    /\/(var\/lib|etc|bitnami)\/rabbitmq/.test(text)
  );
}

function listens(container: Field): boolean {
  return container
    .get('ports')
    .items()
    .some((port) => port.get('containerPort').value === 5672);
}

export function readWorkload(resource: Field, stores: Stores, context: ReadContext): Part[] {
  const pod = new Pod(resource, stores);
  const kind = String(resource.get('kind').value);
  const imageOf = (container: Field): string => container.get('image').text() ?? '';
  const isServing = (each: Field): boolean =>
    listens(each) && /rabbit|rmq/i.test(JSON.stringify([each.value, nameOf(resource).name]));
  const containers = pod.spec
    .get('containers')
    .items()
    .filter((each) => mayBeBrokerImage(imageOf(each)) || (isServing(each) && !isProxyImage(imageOf(each))));
  const field = containers.find((each) => {
    const role = roleOf(commandOf(each));
    if (kind.endsWith('Job') || role === 'job' || isProxyImage(imageOf(each))) return false;
    // A balancer has the broker's port too, and may be named after it.
    if (!isPlainlyBroker(imageOf(each)) && kind !== 'StatefulSet' && !hasOwnSign(each)) return false;
    return listens(each) || (isBrokerImage(imageOf(each)) && (role === 'broker' || kind === 'StatefulSet'));
  });
  const jobs = containers.flatMap((each) => {
    if (each === field) return [];
    const isSecond = field !== undefined && roleOf(commandOf(each)) === 'broker';
    const isTool = roleOf(commandOf(each)) !== 'broker' || isPlainlyBroker(imageOf(each));
    if (isBrokerImage(imageOf(each)) && isTool && !isSecond) return readJob(pod.container(each), context);
    return unreadable(each.at, 'the lab cannot tell whether this container is a broker: if it is none, waive this');
  });
  const others = containersIn(pod.spec).filter((each) => !containers.some(({ value }) => value === each.value));
  if (!field) return [...jobs, ...others.flatMap(changesByContainer)];
  // How long a pod's name lasts is up to what makes the pod.
  if (!WORKLOADS.includes(kind))
    return [unreadable(resource.at, 'the lab does not know this kind of workload: check its "kind"')];

  const node = readBroker(pod.container(field), context);
  // This reads the init containers, and so comes before the pod's doubts are taken.
  const sharesCookie = pod.sharesCookie(field, node);
  const ofData = doubtsOfData(resource, field, node, stores);
  const ofClaims = absentClaims(resource, node, stores).map((name) => readAbsentClaim(name, resource, stores));
  const ofMachine = boundToMachine(pod.spec, node);
  const parts = [
    ...node.parts,
    ...pod.open,
    ...ofMachine,
    ...jobs,
    ...ofData,
    ...unknownFieldsOf(resource),
    ...doubtsOfPod({ kind, pod: pod.spec, brokers: [field], others }),
  ];
  const replicas = resource.get('spec', 'replicas');
  const count = replicas.count(MAX_AUDITED_NODES) ?? 1;
  parts.push(
    ...doubtsOfTemplates(resource.get('spec', 'volumeClaimTemplates').items(), count),
    ...stores.notesOnAccount(pod.spec, resource),
  );
  const joining = node.discovery ?? node.peers;
  const isExact = !parts.some((part) => 'unreadable' in part && !part.unreadable.lacks);
  const isApart = !joining && isExact;
  const services = stores.named('Service', resource.get('spec', 'serviceName'), resource);
  const names = Array.from({ length: count }, (_, ordinal) =>
    node.nameIn(new Pod(resource, stores, ordinal).container(field)),
  );
  const peerPorts = peerPortsOf(node.settings, pod.container(field).environment);
  const client = apiClientOf(resource, pod.spec, node);
  const doubt =
    (count === 0 && 'this is scaled to nothing') ||
    (kind === 'DaemonSet' && 'a DaemonSet has a pod on each machine') ||
    (count === 1 && node.peers && node.peers.value.length !== 1 && MISCOUNTED) ||
    (!joining && !isExact && count > 1 && CAUSES.unjoined);
  const apart = joining
    ? (node.peers && node.peers.value.length !== count && MISCOUNTED) ||
      (node.discovery && node.discovery.value !== 'k8s' && 'the lab cannot tell which peers this discovery finds') ||
      (!sharesCookie && 'nothing shows that the pods share an Erlang cookie, without which they do not join') ||
      doubtOfNames(resource, pod.spec, node, services, names) ||
      (client && stores.doubtOfAccess(client, resource)) ||
      stores.doubtOfNetwork(resource, peerPorts, client !== undefined)
    : NOT_JOINED;
  const isCopied = pod.open.some((part) => 'unreadable' in part && part.unreadable.cause === WRITER);
  const way = node.discovery ? 'by peer discovery' : 'by a list of peers';
  const how = joining ? (isCopied ? BY_COPIES : way) : ALONE;
  const { rabbitmq, volatile, renamed } = node;
  const isBound = (at: Place | undefined): boolean =>
    ofMachine.some((part) => 'unreadable' in part && part.unreadable.at === at);
  const keeps = {
    storage:
      ofData.length > 0 || ofClaims.some((part) => 'unreadable' in part) || isBound(node.keeps?.storage)
        ? undefined
        : node.keeps?.storage,
    hostname: isBound(node.keeps?.hostname) ? undefined : node.keeps?.hostname,
  };
  return [
    {
      deployment: {
        ...{ at: resource.at, kind: `a ${kind}`, rabbitmq, keeps, volatile, renamed, peerPorts },
        memory: memoryOfContainer(field),
        forcesBoot: node.forcesBoot,
        isClaimAssumed: ofClaims.length > 0,
        isScaledToNothing: count === 0,
        nodes: count === 0 ? undefined : { value: isApart ? 1 : count, at: replicas.at },
        doubtOfJoining: apart ? { value: apart, at: replicas.at } : undefined,
        clustering: joining || isApart ? { value: how, at: (joining ?? resource).at } : undefined,
      },
    },
    ...parts,
    ...ofClaims,
    ...services.flatMap(doubtsOfServiceType),
    ...(client ? stores.doubtsOfEndpoints(node.lookup.service.value, resource) : []),
    ...(count === 1 ? doubtsOfHost(resource, pod.spec, node, services) : []),
    ...(doubt ? [unreadable(replicas.at, `${doubt}: give --nodes`, { lacks: 'nodes' })] : []),
    ...(isApart && count > 1 ? [unreadable(replicas.at, CAUSES.lone, { lacks: 'nodes' })] : []),
  ];
}
