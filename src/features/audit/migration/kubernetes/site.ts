// Where on Kubernetes a plan's cluster is. The plan keeps that in a file, by which a rehearsal checks each kubectl line.
import { z } from 'zod';
import { UsageError } from '../../../../base/errors.js';
import type { Audited } from '../../../../definitions/audit.js';
import { type Command, command } from '../runbook.js';

const name = z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/);
const path = z.string().regex(/^\/[\w./-]{1,500}$/);

const siteSchema = z.object({
  namespace: name.optional(),
  statefulSet: name,
  /** The RabbitmqCluster, if the operator runs the brokers. */
  cluster: name.optional(),
  container: name,
  /** The other containers that have the broker's image. */
  alike: z.array(name),
  claim: name,
  dataFolder: path,
  /** A pod is made only when the one before is ready, and that takes its peers. */
  startsInOrder: z.boolean(),
  hasTopologyOperator: z.boolean(),
});
export type Site = z.output<typeof siteSchema>;

export const PAUSE_LABEL = 'rabbitmq.com/pauseReconciliation';
export const SKIP_LABEL = 'skipPreStopChecks=true';
export const TOPOLOGY_OPERATOR = 'deployment/messaging-topology-operator';

/** Undefined if the files show no StatefulSet whose pods, claims and names a runbook can rely on. */
export function siteOf({ deployment, resources, broker }: Audited): Site | undefined {
  const set = deployment?.statefulSet;
  if (!set || deployment.volatile || (deployment.nodes?.value ?? broker.nodes) !== broker.nodes) return undefined;
  const { namespace, cluster, container, alike, data } = set;
  return siteSchema.safeParse({
    ...{ namespace, statefulSet: set.name, cluster, container, alike, claim: data.claim, dataFolder: data.mountPath },
    startsInOrder: deployment.pods?.startsInOrder !== undefined && broker.nodes > 1,
    hasTopologyOperator: resources.length > 0,
  }).data;
}

/** A full stop scales the StatefulSet to nothing, and deletes it if its pods start in order. */
export function requireKeptClaims({ deployment }: Audited): void {
  const { name, deletesClaims = [] } = deployment?.statefulSet ?? {};
  const fatal = deletesClaims.filter((key) => key === 'whenScaled' || deployment?.pods?.startsInOrder !== undefined);
  if (fatal.length > 0)
    throw new UsageError(
      `a runbook stops every pod of the StatefulSet ${name}, and Kubernetes would then delete all their data: set ${fatal.join(' and ')} to Retain in its persistentVolumeClaimRetentionPolicy, apply that, and write the plan again`,
    );
}

export function siteIn(text: string, file: string): Site {
  try {
    return siteSchema.parse(JSON.parse(text));
  } catch {
    throw new UsageError(`${file}: this is not as "audit --plan" writes it: write the plan again`);
  }
}

/** Nodes count from 1, and pods from 0. */
export function podOf({ statefulSet }: Site, node: number): string {
  return `${statefulSet}-${node - 1}`;
}

export function claimOf(site: Site, node: number): string {
  return `${site.claim}-${podOf(site, node)}`;
}

/** The root of a pod is often read-only. The operator gives it a home that is not, and which it loses with the pod. */
export function pathInPod({ cluster, dataFolder }: Site, file: string): string {
  return `${cluster ? '/var/lib/rabbitmq' : dataFolder}/${file}`;
}

export function kubectl(namespace: string | undefined, ...words: string[]): Command {
  return command(['kubectl', ...(namespace ? ['-n', namespace] : []), ...words]);
}

/** What Kubernetes is told of a rollout: only the pods from this ordinal up get the new template. */
export function partitionPatch({ cluster }: Site, partition: number): object {
  const spec = { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition } } };
  return { spec: cluster ? { override: { statefulSet: { spec } } } : spec };
}
