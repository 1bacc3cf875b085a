// The Jobs that copy or restore the claims of a StatefulSet which is scaled to nothing.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { StatedSet } from '../../../../definitions/read/parts.js';
import type { Refuse } from '../admit.js';
import { DATA_SCRIPT, type DataCall, dataCallIn } from '../data-folder.js';
import { isKnownProgram } from '../programs.js';
import { FILES } from '../runbook.js';
import { claimOf, type Site } from './site.js';

/** One for each node. Each has the broker's own image and user, so it needs nothing new and keeps the files' owner. */
export function jobsFor(site: Site, set: StatedSet, nodes: number, { verb, name }: DataCall, image: string): object {
  const { mountPath, subPath } = set.data;
  const container = {
    ...{ name: 'data', image, securityContext: set.securityContext },
    command: ['sh', '-c', DATA_SCRIPT.replaceAll('$', '$$$$'), FILES.dataScript, verb, name, mountPath],
    volumeMounts: [{ name: 'data', mountPath, subPath }],
  };
  const job = (node: number): object => ({
    ...{ apiVersion: 'batch/v1', kind: 'Job' },
    // A Job's name becomes a label, which has at most 63 characters.
    metadata: { name: `${site.statefulSet.slice(0, 40)}-${node - 1}-${verb}` },
    spec: {
      backoffLimit: 0,
      template: {
        spec: {
          ...{ ...set.pod, restartPolicy: 'Never', automountServiceAccountToken: false, containers: [container] },
          volumes: [{ name: 'data', persistentVolumeClaim: { claimName: claimOf(site, node) } }],
        },
      },
    },
  });
  return { apiVersion: 'v1', kind: 'List', items: Array.from({ length: nodes }, (_, index) => job(index + 1)) };
}

const podSchema = z.object({
  containers: z.tuple([
    z.object({ command: z.array(z.string()), volumeMounts: z.tuple([z.object({ mountPath: z.string() })]) }),
  ]),
  volumes: z.tuple([z.object({ persistentVolumeClaim: z.object({ claimName: z.string() }) })]),
});
const jobsSchema = z.object({
  items: z.array(z.object({ spec: z.object({ template: z.object({ spec: podSchema }) }) })).min(1),
});

function podsIn(text: string): z.output<typeof podSchema>[] {
  try {
    return jobsSchema.parse(JSON.parse(text)).items.map(({ spec }) => spec.template.spec);
  } catch {
    return [];
  }
}

/** What the Jobs of a file do, if they do the same to the claim of every node. */
export function callInJobs(text: string, site: Site, nodes: number, refuse: Refuse): DataCall {
  const pods = podsIn(text);
  const [shell, flag, script, ...words] = pods[0]?.containers[0].command ?? [];
  // Kubernetes reads "$$" in a command as "$", and "$(NAME)" as a variable.
  const asRun = script?.replaceAll('$$', '$') ?? '';
  const isEscaped = script === asRun.replaceAll('$', '$$$$');
  const isScript = shell === 'sh' && flag === '-c' && isEscaped && isKnownProgram(FILES.dataScript, asRun);
  const call = isScript ? dataCallIn(['sh', ...words]) : undefined;
  const isAlike = pods.every(
    ({ containers: [{ command, volumeMounts }] }) =>
      isDeepStrictEqual(command, pods[0]?.containers[0].command) && volumeMounts[0].mountPath === call?.folder,
  );
  const claims = pods.map(({ volumes }) => volumes[0].persistentVolumeClaim.claimName).sort();
  const wanted = Array.from({ length: nodes }, (_, index) => claimOf(site, index + 1)).sort();
  return call && isAlike && isDeepStrictEqual(claims, wanted)
    ? call
    : refuse(
        `this file must have a Job for each of the claims ${wanted.join(', ')}, with the command that the plan wrote`,
      );
}
