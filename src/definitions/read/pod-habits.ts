// How Kubernetes starts, probes, places and stops the pods of a RabbitmqCluster or a StatefulSet.

import type { Place } from '../../base/place.js';
import { Field } from '../../base/read/yaml.js';
import { flawOf, wordsOf } from './exec.js';
import { type Labels, podLabelsOf, selects } from './labels.js';
import { EPMD_PORT, peerPortsOf } from './network-policies.js';
import type { PodHabits } from './parts.js';
import { isSame, nameOf } from './resource.js';

/** Kubernetes' own, and the operator's. */
const USUAL_GRACE = { workload: 30, operator: 604_800 };
const OPERATORS_PORTS = new Map<unknown, number>([['epmd', EPMD_PORT]]);
/** The tools' commands that need the running application, and the ways to ask its listeners. */
const NEEDS_APPLICATION =
  /check_(running|port|protocol|virtual|local|alarms|if_)|health|await_|is_running|reached_target|curl|wget|rabbitmqadmin|\b1?567[12]\b|rabbitmq(ctl|-\w+)\s[^;&|\n]*\b((cluster_)?status|list_\w+)\b/;

/** A node that waits for its peers answers a ping, and has no listener but that of its tools. */
function needsPeers(probe: Field, container: Field, peerPorts: readonly number[]): boolean {
  const port = probe.get('tcpSocket', 'port');
  const named = container
    .get('ports')
    .items()
    .find((each) => each.get('name').value === port.value);
  if (port.isSet)
    return !peerPorts.includes(
      Number(named?.get('containerPort').value ?? OPERATORS_PORTS.get(port.value) ?? port.value),
    );
  return probe.get('httpGet').isSet || NEEDS_APPLICATION.test(wordsOf(probe).join(' '));
}

/** How many of so many pods it lets go at once. Kubernetes rounds a percentage up. */
function allowedBy(budget: Field, replicas: number): number {
  const amount = (field: Field): number => {
    const text = field.text() ?? '';
    return text.endsWith('%') ? Math.ceil((Number.parseFloat(text) * replicas) / 100) : Number(text);
  };
  const spec = budget.get('spec');
  return spec.get('maxUnavailable').isSet
    ? amount(spec.get('maxUnavailable'))
    : replicas - amount(spec.get('minAvailable'));
}

/** Why Kubernetes does not take it, if it does not. */
function refusalOf(budget: Field): string | undefined {
  if (budget.get('apiVersion').value !== 'policy/v1') return 'Kubernetes takes this budget only as policy/v1';
  const amounts = ['maxUnavailable', 'minAvailable'].flatMap((key) => budget.get('spec', key).text() ?? []);
  const isValid = amounts.length < 2 && amounts.every((each) => /^\d+%?$/.test(each));
  return isValid ? undefined : 'Kubernetes takes a budget only with one number or percentage';
}

/** Any other label may be the same on each machine. */
const SPREADING_KEY = /^(kubernetes\.io\/hostname|topology\.kubernetes\.io\/zone)$/;

/** Whether the pods can get only one machine, or one zone, by the label for that. */
function isPinnedBy(key: string, pod: Field, labels: Labels): boolean {
  const required = (kind: string): Field => pod.get('affinity', kind, 'requiredDuringSchedulingIgnoredDuringExecution');
  const onlyValueOf = (term: Field): string | undefined =>
    ['matchExpressions', 'matchFields']
      .flatMap((list) => term.get(list).items())
      .filter((each) => [key, 'metadata.name'].includes(String(each.get('key').value)))
      .find((each) => each.get('operator').value === 'In' && each.get('values').items().length === 1)
      ?.get('values')
      .items()[0]
      ?.text();
  const values = new Set(required('nodeAffinity').get('nodeSelectorTerms').items().map(onlyValueOf));
  const gathers = (term: Field): boolean =>
    term.get('topologyKey').value === key && selects(term.get('labelSelector'), labels);
  return (
    pod.get('nodeSelector', key).isSet ||
    (values.size === 1 && !values.has(undefined)) ||
    required('podAffinity').items().some(gathers)
  );
}

function isSpread(pod: Field, labels: Labels, namespace: string | undefined, replicas: number): boolean {
  const parts = (term: Field): boolean =>
    SPREADING_KEY.test(term.get('topologyKey').text() ?? '') &&
    !isPinnedBy(term.get('topologyKey').text() ?? '', pod, labels) &&
    selects(term.get('labelSelector'), labels) &&
    term.get('mismatchLabelKeys').items().length === 0;
  const looksHere = (term: Field): boolean => {
    const [names, selector] = [term.get('namespaces').items(), term.get('namespaceSelector')];
    const isByDefault = selector.isSet ? selector.entries().length === 0 : names.length === 0;
    return isByDefault || names.some((each) => each.text() === namespace);
  };
  const isEven = (constraint: Field): boolean => {
    const skew = Number(constraint.get('maxSkew').value);
    return skew === 1 || (skew > 1 && skew < replicas / 2);
  };
  const against = pod.get('affinity', 'podAntiAffinity');
  const terms = [
    ...against.get('requiredDuringSchedulingIgnoredDuringExecution').items(),
    ...against
      .get('preferredDuringSchedulingIgnoredDuringExecution')
      .items()
      .map((each) => each.get('podAffinityTerm')),
  ];
  const isPinned = Boolean(pod.get('nodeName').value) || isPinnedBy('kubernetes.io/hostname', pod, labels);
  return (
    !isPinned &&
    [...terms.filter(looksHere), ...pod.get('topologySpreadConstraints').items().filter(isEven)].some(parts)
  );
}

/** A hook that only sleeps or stops the node does nothing for its queues. */
function sparesQueues(hook: Field): boolean {
  const words = wordsOf(hook);
  if (flawOf(words)) return false;
  const [script = ''] = words
    .join(' ')
    .replace(/(^|\s)(#.*|echo\s[^;&|\n]*)/g, '')
    // After a stop that no condition guards, nothing is left to wait for or to drain.
    .split(/(?:^|-\w*c\s)\s*rabbitmqctl (?:stop_app|stop|shutdown)\b/);
  return /rabbitmq-upgrade\s[^;&|\n]*\b(await_online_quorum_plus_one|drain)\b|\/nodeshutdown\.sh/.test(script);
}

/** `budgets` are the disruption budgets that lie no nearer to another broker. */
export function podHabitsOf(
  resource: Field,
  replicas: number,
  budgets: readonly Field[],
  peerPorts: readonly number[] = peerPortsOf(new Map()),
): PodHabits | undefined {
  const isOperators = resource.get('kind').value === 'RabbitmqCluster';
  if (!isOperators && resource.get('kind').value !== 'StatefulSet') return undefined;
  const spec = resource.get('spec');
  const set = isOperators ? spec.get('override', 'statefulSet', 'spec') : spec;
  const pod = Field.layered([...(isOperators ? [spec] : []), set.get('template', 'spec')]);
  const containers = pod.get('containers').items();
  const isBroker = (each: Field): boolean =>
    isOperators ? each.get('name').value === 'rabbitmq' : /rabbit(?!.*exporter)/.test(String(each.get('image').value));
  const own = containers.find(isBroker) ?? (isOperators ? undefined : containers[0]);
  // A RabbitmqCluster has the resources of its container in its own spec.
  const container = isOperators ? Field.layered([spec, ...(own ? [own] : [])]) : (own ?? pod);
  const placeIf = (holds: boolean, field: Field): Place | undefined => (holds ? field.at : undefined);

  const [policy, readiness, liveness] = [
    set.get('podManagementPolicy'),
    container.get('readinessProbe'),
    container.get('livenessProbe'),
  ];
  const isOrdered = policy.isSet ? policy.value === 'OrderedReady' : !isOperators;
  const forcing = container
    .get('env')
    .items()
    .find(
      (each) =>
        each.get('name').value === 'RABBITMQ_FORCE_BOOT' && /^(yes|true|1)$/i.test(each.get('value').text() ?? ''),
    );
  const script = [...containers, ...pod.get('initContainers').items()]
    .flatMap((each) => ['command', 'args', 'lifecycle'].map((key) => each.get(key)))
    .find(({ value }) => /force_(boot|load)/.test(JSON.stringify(value ?? '')));
  // An override with no handler only changes the timing of the operator's probe.
  const waitsForPeers =
    (isOperators && !readiness.has('exec', 'tcpSocket', 'httpGet')) ||
    [readiness, container.get('startupProbe'), container.get('lifecycle', 'postStart')].some((each) =>
      needsPeers(each, container, peerPorts),
    );
  const grace = pod.get('terminationGracePeriodSeconds');
  const labels = podLabelsOf(resource);
  const beside = budgets.filter((each) => isSame({ ...nameOf(each), name: '' }, { ...nameOf(resource), name: '' }));
  const [budget, second] = beside.filter((each) => !refusalOf(each) && selects(each.get('spec', 'selector'), labels));
  const stray = budget ? undefined : beside[0];
  const hook = container.get('lifecycle', 'preStop');
  return {
    graceSeconds: { value: Number(grace.value ?? USUAL_GRACE[isOperators ? 'operator' : 'workload']), at: grace.at },
    lacksHook: hook.isSet ? placeIf(!sparesQueues(hook), hook) : placeIf(!isOperators, container),
    startsInOrder: placeIf(isOrdered && waitsForPeers, policy),
    killsWaitingNode: placeIf(needsPeers(liveness, container, peerPorts), liveness),
    forcesBoot: (forcing ?? script)?.at,
    budget: budget && { value: allowedBy(budget, replicas), at: budget.at },
    secondBudget: second?.at,
    strayBudget: stray && { value: refusalOf(stray) ?? 'this budget does not select its pods', at: stray.at },
    isSpread: isSpread(pod, labels, nameOf(resource).namespace, replicas),
  };
}
