// What a runbook says before its stages to a team on Kubernetes.
import { listed } from '../../../base/formatting.js';
import { podOf } from '../migration/kubernetes/site.js';
import type { Migration } from '../migration/plan.js';

export function kubernetesNotes({ site, audited: { deployment, resources, broker } }: Migration): string[] {
  if (!site) {
    const isOnKubernetes = deployment?.pods !== undefined || resources.length > 0;
    return isOnKubernetes
      ? [
          'The files show no StatefulSet in which each pod has its data on one claim of its own, or a RabbitmqCluster with its image in "spec.image". So the steps below are those for machines: run each command with "kubectl exec", and pause whatever would declare the old queues and policies again.',
        ]
      : [];
  }
  const pods = Array.from({ length: broker.nodes }, (_, index) => podOf(site, index + 1));
  const owner = site.cluster ? `the RabbitmqCluster ${site.cluster}` : `the StatefulSet ${site.statefulSet}`;
  return [
    `The nodes are the pods ${listed(pods)}. The commands use your current context${site.namespace ? '' : ' and its namespace, since the files name none'}: check that first. "kubectl cp" needs tar in the image.`,
    `The commands change ${owner} in place. Suspend Argo CD, Flux or whatever else would apply the old one, and put the new image and settings into your own ${site.cluster ? 'manifest' : 'values'} before you resume it.`,
    site.cluster
      ? 'Turn "autoEnableAllFeatureFlags" off if it is on, since the runbook says when the flags are enabled.'
      : 'If the chart enables every feature flag after a rollout, turn that off, since the runbook says when.',
    deployment?.statefulSet?.image === undefined &&
      'The RabbitmqCluster names no image, so the commands name the official one. If your operator has another default, change them and the Jobs.',
    site.hasTopologyOperator &&
      'The topology operator is taken to be installed as its own manifest does, in rabbitmq-system. Change the commands that name it if yours is elsewhere.',
  ].filter((each) => each !== false);
}
